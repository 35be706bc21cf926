package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// fileName is the store's one file in data_dir.
const fileName = "attesa.db"

// lockTimeout lets a predecessor that is just stopping let go of the file.
const lockTimeout = 500 * time.Millisecond

// Why a file does not open. It is left as it was.
var (
	ErrLocked  = errors.New("is in use by another process; stop that one, or choose another data_dir")
	ErrDamaged = errors.New("is damaged, and was left untouched; restore it from a backup, or move it away to start empty")
	ErrNewer   = errors.New("was written by a newer attesa, and was left untouched; upgrade, or choose another data_dir")
)

// Contents are what the file held when it was opened.
type Contents struct {
	Waits    []*wire.DurableWait
	Retained []*Retained
	clock    *clockRecord // nil in a new file
}

// openFile reads all of the file before it opens it for writing. On a full or
// read-only disk it returns no database, and the reason as unwritable.
func openFile(dir string) (db *bolt.DB, contents Contents, unwritable, err error) {
	path := filepath.Join(dir, fileName)
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = create(path)
	}
	if err == nil {
		db, contents, err = openChecked(path)
	}
	switch {
	case errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return nil, contents, err, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		err = fmt.Errorf("%s %w", path, ErrLocked)
	}
	return db, contents, nil, err
}

func openChecked(path string) (*bolt.DB, Contents, error) {
	contents, err := read(path)
	if err == nil {
		err = os.Chmod(path, 0o600) // a copy from a backup may be open to all
	}
	if err != nil {
		return nil, contents, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType})
	return db, contents, err
}

// create makes the file under another name first, so that a crash cannot leave
// half of one, and anything short of a whole one is damage.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bolt.Open(draft, 0o600, &bolt.Options{Timeout: lockTimeout})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, waitsBucket, retainedBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(versionKey, strconv.AppendInt(nil, formatVersion, 10))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = d.Sync() // not every system can sync a directory
	return d.Close()
}
