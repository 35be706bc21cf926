//go:build !linux

package main

import (
	"errors"
	"time"
)

var errNotLinux = errors.New("the servers' CPU time and memory can be read only on Linux")

func prepareSystem() error               { return errNotLinux }
func cpuTime(int) (time.Duration, error) { return 0, errNotLinux }
func residentBytes(int) (int64, error)   { return 0, errNotLinux }
