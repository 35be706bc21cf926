package log

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// Free implements [Disk].
func (OS) Free(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// What the system says of a disk that is full, takes no writes, or cannot give a
// page. Package syscall's errors come only from a [Disk] that is mounted.
var (
	fullErrors = []error{
		windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED, syscall.ENOSPC,
	}
	readOnlyErrors   = []error{windows.ERROR_WRITE_PROTECT, windows.ERROR_FILE_TOO_LARGE, syscall.EROFS}
	unreadableErrors = []error{windows.ERROR_CRC, windows.ERROR_IO_DEVICE, syscall.EIO}
)
