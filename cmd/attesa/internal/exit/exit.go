package exit

import (
	"context"
	"errors"
	"fmt"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// The exit statuses. Scripts depend on them.
const (
	Failure     = 1 // a failure condition matched
	Usage       = 2 // bad usage, or a rejected request
	Unavailable = 3 // no broker, no waiter, interrupted, or any other fault
	Cancelled   = 4
	Command     = 5   // COMMAND failed
	Timeout     = 124 // as timeout(1) has it
)

// ErrCancelled reports Ctrl-C or SIGTERM.
var ErrCancelled = With(Cancelled, "cancelled")

// An exitError is an error with an exit status of its own.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// With returns an error that ends the process with status.
func With(status int, format string, args ...any) error {
	return exitError{status, fmt.Errorf(format, args...)}
}

// UsageError reports a fault in what the user typed or wrote.
func UsageError(format string, args ...any) error { return With(Usage, format, args...) }

// Status returns the exit status that an error stands for.
func Status(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	switch _, rejected := errors.AsType[*client.RejectedError](err); {
	case rejected:
		return Usage
	case errors.Is(err, client.ErrTimeout):
		return Timeout
	case errors.Is(err, client.ErrCancelled), errors.Is(err, context.Canceled):
		return Cancelled
	}
	return Unavailable
}
