package mqttconn

import "errors"

// Why a connection ended.
var (
	ErrLogin      = errors.New("the broker refused the login")
	ErrLevel      = errors.New("the broker refused the protocol level")
	ErrHungUp     = errors.New("the connection ended")
	ErrUnanswered = errors.New("the broker left a packet unanswered for limits.stall_timeout")
	ErrDead       = errors.New("nothing has come from the broker, not even the answer to a ping")
)

// A HangUpError is the [ErrHungUp] of a connection that had logged in.
type HangUpError struct{ Cause error }

func (e HangUpError) Error() string   { return ErrHungUp.Error() + ": " + e.Cause.Error() }
func (e HangUpError) Unwrap() []error { return []error{ErrHungUp, e.Cause} }

// RootCause leaves out what differs between attempts to connect, such as the local port.
func RootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
