// Package peek looks at what has reached a socket, and takes none of it.
package peek

import (
	"runtime"
	"syscall"
)

// AwaitNews returns once a read would not wait, or with the error that a read would give.
func AwaitNews(c syscall.RawConn) error {
	woken := false
	return c.Read(func(fd uintptr) bool {
		ready := HasNews(fd) || woken
		woken = runtime.GOOS == "windows" // which never wakes in vain, and where HasNews misses a hang-up
		return ready
	})
}
