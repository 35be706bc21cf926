package peek

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Unread returns how many bytes a socket holds.
func Unread(fd uintptr) int {
	var n, size uint32
	out := (*byte)(unsafe.Pointer(&n))
	_ = windows.WSAIoctl(windows.Handle(fd), countInput, nil, 0, out, 4, &size, nil, 0) // a socket that fails has none
	return int(n)
}

// HasNews reports whether a read would find bytes. It does not see a hang-up.
func HasNews(fd uintptr) bool { return Unread(fd) > 0 }
