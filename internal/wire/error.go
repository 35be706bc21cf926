package wire

import "fmt"

// A Code tells programs why a request was rejected. Codes never change.
type Code string

// The codes.
const (
	BadRequest    Code = "bad_request"
	BadFilter     Code = "bad_filter"
	NotAuthorized Code = "not_authorized"
	Limit         Code = "limit"
	IDInUse       Code = "id_in_use"
	Unsupported   Code = "unsupported"
	NotHeld       Code = "not_held"
)

// An Error is the reason for a rejection.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Standby bool   `json:"standby,omitempty"` // it is [ErrStandby]
}

// ErrStandby is a standby's answer to what only the first waiter can know.
var ErrStandby = &Error{Code: Unsupported, Standby: true, Message: "a standby serves this prefix, and has none of " +
	"the first waiter's durable waits, locks and queues; bring that one back or, if it is lost for good, " +
	"restart the standby to make it the first"}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }
