package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// maxKeptRunning is how many damaged files a running store copies aside, so
	// that a dying disk does not fill up with them.
	maxKeptRunning = 16
	// maxNamed is how many lost keys of one file the log names.
	maxNamed = 20
)

// A witness keeps the damaged files, and logs and counts what they lost.
type witness struct {
	dir    *log.Dir
	wall   func() time.Time
	logger *slog.Logger

	keeping sync.Mutex
	left    int // how many more files it keeps

	mu        sync.Mutex
	aside     string
	damage    *wire.Damage
	saveAgain func(wire.Key) bool // may be nil
}

// OnLostWait has the store call saveAgain when damage takes a wait's record while
// it runs. That reports whether the wait will be saved again, and must not wait for the store.
func (s *Store) OnLostWait(saveAgain func(wire.Key) bool) {
	s.witness.mu.Lock()
	defer s.witness.mu.Unlock()
	s.witness.saveAgain = saveAgain
}

func (w *witness) isSavedAgain(k log.Key) bool {
	w.mu.Lock()
	saveAgain := w.saveAgain
	w.mu.Unlock()
	return k.Space == waitSpace && saveAgain != nil && saveAgain(waitNamed(k))
}

// Damage returns what damage has cost since the store was opened, or nil if none was found.
func (s *Store) Damage() *wire.Damage {
	s.witness.mu.Lock()
	defer s.witness.mu.Unlock()
	if s.witness.damage == nil {
		return nil
	}
	return new(*s.witness.damage)
}

// SetAside returns where damaged files were kept since the store was opened, or "".
func (s *Store) SetAside() string { return s.witness.keptIn() }

func (w *witness) keptIn() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.aside
}

func (w *witness) keepIn(aside string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.aside = aside
}

func (w *witness) count(change func(*wire.Damage)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.damage == nil {
		w.damage = &wire.Damage{}
	}
	change(w.damage)
}

// Keep implements [log.Witness]. A disk without room for the copy is no reason to stay down.
func (w *witness) Keep(name string, content []byte) {
	w.keeping.Lock()
	defer w.keeping.Unlock()
	if w.left == 0 {
		return
	}
	w.left--
	if err := w.keep(name, content); err != nil {
		w.logger.Warn("a damaged file of data_dir is mended without a copy", "file", name, "error", err)
	}
}

func (w *witness) keep(name string, content []byte) error {
	if w.keptIn() == "" {
		aside, err := w.dir.MakeAside("damaged", w.wall())
		if err != nil {
			return err
		}
		w.keepIn(aside)
	}
	aside := log.DirAt(w.keptIn())
	for aside.Has(name) {
		name += ".again"
	}
	if err := aside.WriteFile(name, content); err != nil {
		return errors.Join(err, os.Remove(aside.Path(name)))
	}
	return aside.Sync()
}

// Lost implements [log.Witness].
func (w *witness) Lost(loss log.Loss) {
	loss.Keys = slices.DeleteFunc(loss.Keys, w.isSavedAgain)
	var names []string
	w.count(func(d *wire.Damage) {
		d.Files++
		d.Messages += loss.Entries
		d.Unknown = d.Unknown || loss.Unknown
		for _, k := range loss.Keys {
			names = append(names, countKey(d, k))
		}
	})
	w.logger.Error("data_dir was damaged; the service goes on with all that can be read",
		"file", filepath.Base(loss.Path), "set_aside", w.keptIn(), "lost_messages", loss.Entries,
		"lost_records", len(names), "lost", strings.Join(names[:min(len(names), maxNamed)], ", "),
		"more_unknown", loss.Unknown)
}

// countKey counts a lost key, and returns its name for people.
func countKey(d *wire.Damage, k log.Key) string {
	switch k.Space {
	case retainedSpace:
		d.Retained++
		return fmt.Sprintf("the retained message of %q", k.Name)
	case waitSpace:
		d.Waits++
		wait := waitNamed(k)
		return fmt.Sprintf("the wait %q of %q", wait.ID, wait.ReplyTo)
	default:
		d.Records++
		return fmt.Sprintf("the record %.80q of space %d", k.Name, k.Space)
	}
}
