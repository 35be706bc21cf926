package log

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate leaves the file's length 0, so a copy of the directory has nothing of it.
func allocate(file *os.File, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
}
