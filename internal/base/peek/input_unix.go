//go:build unix

package peek

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Unread returns how many bytes a socket holds.
func Unread(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), countInput) // a socket that fails has none to give
	return n
}

// HasNews reports whether a read would find bytes or the end, without waiting.
func HasNews(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
