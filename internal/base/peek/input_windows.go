package transport

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// unread returns how many bytes a socket holds.
func unread(fd uintptr) int {
	var n, size uint32
	out := (*byte)(unsafe.Pointer(&n))
	_ = windows.WSAIoctl(windows.Handle(fd), countInput, nil, 0, out, 4, &size, nil, 0) // a socket that fails has none
	return int(n)
}

// hasNews reports whether a read would find bytes. It does not see a hang-up.
func hasNews(fd uintptr) bool { return unread(fd) > 0 }
