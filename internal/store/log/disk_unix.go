//go:build unix

package log

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Free implements [Disk].
func (OS) Free(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, err
	}
	if stat.Blocks == 0 { // as on ramfs
		return 0, errors.ErrUnsupported
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // their types differ between systems
}

// What the system says of a disk that is full, takes no writes, or cannot give a page.
var (
	fullErrors       = []error{syscall.ENOSPC, syscall.EDQUOT}
	readOnlyErrors   = []error{syscall.EROFS, syscall.EFBIG}
	unreadableErrors = []error{syscall.EIO}
)
