package store

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// ErrNoStore says that a directory has nothing to back up.
var ErrNoStore = errors.New("has no " + markerName + ", so it is no data_dir")

// Backup writes the store in dir as a .tar.gz, whether or not a service runs on it.
// That has all that was acknowledged before the call, and is a store as soon as it is
// unpacked. One that is opened from it knows so: see [Store.Rewound].
func Backup(dir string, to io.Writer) error {
	d := log.DirAt(dir)
	version, _, err := readMarker(d.Path(markerName))
	if err != nil {
		return err
	}
	if version == 0 {
		return fmt.Errorf("%s %w", dir, ErrNoStore)
	}
	// The fastest level, since the snapshot keeps removed files on the disk while it lasts.
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	a := archive{tar.NewWriter(zipped), time.Now()}
	if err := a.add(restoredName, fmt.Appendf(nil, "backed up at %s\n",
		a.taken.UTC().Format(time.RFC3339))); err != nil {
		return err
	}
	if version < firstLogFormat {
		err = a.addFormat1(d)
	} else {
		err = a.addLog(d)
	}
	if err != nil {
		return err
	}
	return errors.Join(a.files.Close(), zipped.Close())
}

type archive struct {
	files *tar.Writer
	taken time.Time
}

func (a archive) add(name string, content []byte) error {
	header := tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: a.taken.Truncate(time.Second)}
	header.Uid, header.Gid = max(0, os.Getuid()), max(0, os.Getgid())
	if err := a.files.WriteHeader(&header); err != nil {
		return err
	}
	_, err := a.files.Write(content)
	return err
}

func (a archive) addFormat1(d *log.Dir) error {
	content, err := os.ReadFile(d.Path(markerName))
	if err != nil {
		return err
	}
	return a.add(markerName, content)
}

func (a archive) addLog(d *log.Dir) error {
	snapshot, err := log.TakeSnapshot(d)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	marker, err := os.ReadFile(d.Path(markerName)) // only now, since the service may have just migrated
	if err != nil {
		return err
	}
	if err := a.add(markerName, marker); err != nil {
		return err
	}
	return snapshot.Each(a.add)
}

// Owns reports whether a file at path could be mistaken for one of the store in dir.
func Owns(dir, path string) bool {
	home, err := os.Stat(dir)
	parent, parentErr := os.Stat(filepath.Dir(path))
	name := filepath.Base(path)
	return err == nil && parentErr == nil && os.SameFile(home, parent) &&
		strings.HasPrefix(name, "attesa.") && !strings.HasSuffix(name, "gz")
}

// SyncDir makes the names in a directory outlast a power cut.
func SyncDir(dir string) error { return log.DirAt(dir).Sync() }
