package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// prepareSystem lets the servers open as many sockets as this process may. Go
// raises its own limit, but hands the old one to children unless it is set again.
func prepareSystem() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// cpuTime returns what a process has used, in the kernel too. Its clock counts
// nanoseconds, where /proc counts hundredths of a second.
func cpuTime(pid int) (time.Duration, error) {
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil { // as clock_getcpuclockid(3) names it
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}

func residentBytes(pid int) (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var total, resident int64
	_, err = fmt.Sscan(string(statm), &total, &resident)
	return resident * int64(os.Getpagesize()), err
}
