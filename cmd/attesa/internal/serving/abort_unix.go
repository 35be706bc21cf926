//go:build unix

package serving

import (
	"os"
	"runtime/debug"
	"syscall"
)

// abortOnPanic makes a panic on any goroutine end the process by SIGABRT. Go's
// own status is 2, which a supervisor takes for a faulty configuration.
func abortOnPanic() {
	// A core dump would hold keys, passwords and messages. Linux ignores the
	// limit when it pipes a dump to a program, but not the filter.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})  // lowering it cannot fail
	_ = os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0) // other systems have none
	debug.SetTraceback("crash")
}
