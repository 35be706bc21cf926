package client

import (
	"errors"
	"fmt"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Test for these with [errors.Is].
var (
	// ErrTimeout means that the request's Timeout passed with no match.
	ErrTimeout = errors.New("timed out")
	// ErrCancelled means that this client or another cancelled the wait.
	ErrCancelled = errors.New("cancelled")
	// ErrInterrupted means that a message or an answer may have been missed.
	ErrInterrupted = errors.New("interrupted")
	// ErrLost is the [ErrInterrupted] of a durable wait that cannot be collected
	// any more. Arming it again makes a new wait.
	ErrLost = interrupted("the waiter no longer has the durable wait")
	// ErrNoBroker means that no connection could be made.
	ErrNoBroker = errors.New("no broker")
	// ErrNoWaiter means that the broker answers, but no waiter on it does.
	ErrNoWaiter = errors.New("no waiter is running")
	// ErrClosed means that [Client.Close] was called.
	ErrClosed = errors.New("the client is closed")
)

// A RejectedError is a refused request or login. Trying again will not help,
// unless the Code is "limit" or "id_in_use".
type RejectedError struct {
	// Code is bad_request, bad_filter, not_authorized, limit, id_in_use,
	// unsupported, or one that a later waiter adds.
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *RejectedError) Error() string { return fmt.Sprintf("rejected (%s): %s", e.Code, e.Message) }

func reject(code wire.Code, format string, args ...any) error {
	return &RejectedError{string(code), fmt.Sprintf(format, args...)}
}

func isRejection(err error) bool {
	_, rejected := errors.AsType[*RejectedError](err)
	return rejected
}

func interrupted(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInterrupted, fmt.Sprintf(format, args...))
}
