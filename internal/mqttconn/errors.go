package mqttconn

import (
	"cmp"
	"errors"
	"fmt"
)

// Why a connection ended.
var (
	ErrLogin      = errors.New("the broker refused the login")
	ErrLevel      = errors.New("the broker refused the protocol level")
	ErrClientID   = errors.New("the broker refused the client id")
	ErrWill       = errors.New("the broker takes no will that is retained, or above QoS 0")
	ErrHungUp     = errors.New("the connection ended")
	ErrUnanswered = errors.New("the broker left a packet unanswered for limits.stall_timeout")
	ErrDead       = errors.New("nothing has come from the broker, not even the answer to a ping")
)

// A HangUpError is the [ErrHungUp] of a connection that had logged in.
type HangUpError struct{ Cause error }

func (e HangUpError) Error() string   { return ErrHungUp.Error() + ": " + e.Cause.Error() }
func (e HangUpError) Unwrap() []error { return []error{ErrHungUp, e.Cause} }

// firstFailure is the lowest reason code that refuses.
const firstFailure = 0x80

// A Refusal is a broker's no, in MQTT 5.
type Refusal struct {
	Code   byte
	Reason string // in the broker's words, if it gave any
}

var refusalNames = map[byte]string{
	0x81: "malformed packet",
	0x82: "protocol error",
	0x87: "not authorized",
	0x88: "server unavailable",
	0x89: "server busy",
	0x8A: "banned",
	0x8B: "server shutting down",
	0x8D: "keep alive timeout",
	0x8E: "another client has the same client id",
	0x90: "topic name invalid",
	0x95: "packet too large",
	0x96: "message rate too high",
	0x97: "quota exceeded",
	0x99: "payload format invalid",
	0x9F: "connection rate exceeded",
}

func (r Refusal) Error() string {
	text := fmt.Sprintf("%s (%#02x)", cmp.Or(refusalNames[r.Code], "reason code"), r.Code)
	if r.Reason != "" {
		text += fmt.Sprintf(": %.200q", r.Reason)
	}
	return text
}

// RootCause leaves out what differs between attempts to connect, such as the local port.
func RootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
