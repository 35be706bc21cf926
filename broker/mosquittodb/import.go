// Package mosquittodb carries what Mosquitto saved over into a data_dir: retained
// messages, sessions, subscriptions and queues. It is for this module's own use.
package mosquittodb

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A Summary counts what was carried over. Its notes say what was not, or needs the
// user's attention. They quote client ids, and never a user's name or a payload.
type Summary struct {
	Saved                                     time.Time // when Mosquitto wrote the file
	Retained, Sessions, Subscriptions, Queued int
	Notes                                     []string
}

// Import fills dir, which must hold no data yet. It writes all or nothing, even through a crash.
func Import(from *mosquitto.Persistence, dir string) (Summary, error) {
	db, saved, err := load(from.File)
	if err != nil {
		return Summary{}, fmt.Errorf("%s: %w", from.File, err)
	}
	st, contents, err := store.Open(dir, store.Options{})
	if err != nil {
		return Summary{}, err
	}
	if len(contents.Waits)+len(contents.Retained)+len(contents.Records) > 0 {
		err := fmt.Errorf("%s already holds data, and was left as it is; name a new directory", dir)
		return Summary{}, errors.Join(err, st.Close())
	}
	m := &move{db: db, site: from, store: st, now: time.Now(), summary: Summary{Saved: saved}}
	m.batch.Sync = true
	m.carry()
	err = st.Apply(&m.batch).Wait()
	return m.summary, errors.Join(err, st.Close())
}

func load(path string) (db *database, saved time.Time, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, saved, errors.Unwrap(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, saved, errors.Unwrap(err)
	}
	db, err = readDatabase(file)
	return db, info.ModTime(), err
}
