//go:build unix

package terminal

import (
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// WhenReaderLeaves calls gone if stdout is a pipe that loses its reader. A write
// would show that too, but the next message may be days away.
func WhenReaderLeaves(stdout io.Writer, gone func()) (stop func()) {
	file, ok := stdout.(*os.File)
	if !ok {
		return func() {}
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			fds := []unix.PollFd{{Fd: int32(file.Fd())}}
			if _, err := unix.Poll(fds, 0); err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
				gone()
				return
			}
		}
	})
	return func() { close(done); watcher.Wait() }
}

// InBackground reports whether another job has the terminal.
func InBackground(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != syscall.Getpgrp()
}
