package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// The exit statuses. Scripts depend on them.
const (
	exitFailure     = 1 // a failure condition matched
	exitUsage       = 2 // bad usage, or a rejected request
	exitUnavailable = 3 // no broker, no waiter, interrupted, or any other fault
	exitCancelled   = 4
	exitCommand     = 5   // COMMAND failed
	exitTimeout     = 124 // as timeout(1) has it
)

// errCancelled reports Ctrl-C or SIGTERM.
var errCancelled = exitWith(exitCancelled, "cancelled")

// An exitError is an error with an exit status of its own.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// exitWith returns an error that ends the process with status.
func exitWith(status int, format string, args ...any) error {
	return exitError{status, fmt.Errorf(format, args...)}
}

// usageError reports a fault in what the user typed or wrote.
func usageError(format string, args ...any) error { return exitWith(exitUsage, format, args...) }

func exitStatus(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	switch _, rejected := errors.AsType[*client.RejectedError](err); {
	case rejected:
		return exitUsage
	case errors.Is(err, client.ErrTimeout):
		return exitTimeout
	case errors.Is(err, client.ErrCancelled), errors.Is(err, context.Canceled):
		return exitCancelled
	}
	return exitUnavailable
}
