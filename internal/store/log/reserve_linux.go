package log

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Reserve implements [Disk]. The file's length stays 0, so a backup copies nothing of it.
func (OS) Reserve(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size), file.Close())
}
