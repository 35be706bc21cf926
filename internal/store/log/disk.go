package log

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A Disk makes the changes to the log's files, and decides when they are safe.
// The files are read directly.
type Disk interface {
	// OpenFile opens a file for writing. flag may have os.O_CREATE and os.O_TRUNC.
	OpenFile(path string, flag int) (File, error)
	Remove(path string) error
	// SyncDir makes the creations and removals in a directory safe.
	SyncDir(path string) error
	// Reserve makes a file take up size bytes of the disk.
	Reserve(path string, size int64) error
	// Free returns how many more bytes the files in a directory can take up.
	Free(dir string) (int64, error)
}

// A File is an open file of a [Disk].
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// OS is the operating system's [Disk].
type OS struct{}

// OpenFile implements [Disk].
func (OS) OpenFile(path string, flag int) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|flag, 0o600)
}

// Remove implements [Disk].
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [Disk].
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); errors.Is(err, syscall.EIO) || isFull(err) {
		return err
	}
	return nil // not every system can sync a directory
}

// Reserve implements [Disk]. Where space cannot be allocated, it is written, once.
func (OS) Reserve(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = allocate(file, size); errors.Is(err, errors.ErrUnsupported) {
		err = fill(file, size)
	}
	return errors.Join(err, file.Close())
}

// fill grows a file with random bytes, since file systems for flash compress zeros.
func fill(file *os.File, size int64) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil && end < size {
		_, err = io.CopyN(file, rand.Reader, size-end)
	}
	return err
}

var mounts sync.Map // from a directory to its Disk

// Mount has logs that are opened in dir use disk, until unmount is called.
// It lets a test put a slow, full or failing disk under a whole service.
func Mount(dir string, disk Disk) (unmount func()) {
	dir = filepath.Clean(dir)
	mounts.Store(dir, disk)
	return func() { mounts.Delete(dir) }
}

func diskOf(dir string) Disk {
	if disk, mounted := mounts.Load(filepath.Clean(dir)); mounted {
		return disk.(Disk)
	}
	return OS{}
}

func isOneOf(err error, kinds []error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func isUnreadable(err error) bool { return isOneOf(err, unreadableErrors) }

func isFull(err error) bool { return isOneOf(err, fullErrors) }

// IsUnwritable tells a disk that may mend from a data_dir that is set up wrongly.
func IsUnwritable(err error) bool { return isFull(err) || isOneOf(err, readOnlyErrors) }

// withoutPath keeps an error's last part, as in "no space left on device".
func withoutPath(err error) error {
	if err == nil {
		return nil
	}
	parts := strings.Split(err.Error(), ": ")
	return errors.New(parts[len(parts)-1])
}
