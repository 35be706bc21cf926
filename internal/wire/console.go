package wire

// This file has what the console is told of waits. It is no part of the protocol.

import (
	"cmp"
	"fmt"
	"time"
)

// A Ref names one wait, with or without an id, and never a later one in its place.
type Ref struct {
	Slot  int
	Since time.Duration
}

// Compare orders waits by when they were armed, with no ties.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Since, other.Since), cmp.Compare(r.Slot, other.Slot))
}

// MarshalText spells the reference for a page to send back.
func (r Ref) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d@%d", r.Slot, r.Since), nil }

// UnmarshalText is the inverse of [Ref.MarshalText].
func (r *Ref) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d@%d", &r.Slot, &r.Since)
	return err
}

// A Found is as little of a wait as it takes to count and sort it.
type Found struct {
	Ref
	Place string        // its barrier, or the first filter that it still needs to succeed
	Left  time.Duration // 0 without a timeout
}

// A Survey is what one user may see of the table.
type Survey struct {
	Pending, Kept           int // whatever was searched for
	FoundPending, FoundKept []Found
}

// An Outcome describes a wait that has ended.
type Outcome struct {
	Number   uint64    `json:"number"` // a later outcome has a higher one
	Status   Status    `json:"status"`
	Failure  bool      `json:"failure,omitempty"` // the condition that was met means failure
	ID       string    `json:"id,omitempty"`
	User     string    `json:"user,omitempty"`
	Subjects []Subject `json:"subjects"`       // the messages that met it, or else what it still needed
	More     int       `json:"more,omitempty"` // subjects that are left out
	Reason   string    `json:"reason,omitempty"`
	Waited   Seconds   `json:"waited"`
	Ago      Seconds   `json:"ago"`
}

// A Subject is a filter or barrier, and the message that met it, if any.
type Subject struct {
	Filter string   `json:"filter"`
	Silent bool     `json:"silent,omitempty"` // it was met by the lack of messages
	Hidden bool     `json:"hidden,omitempty"` // the viewer may not receive the message
	Class  string   `json:"class,omitempty"`
	Value  []string `json:"value,omitempty"`
	Cut    bool     `json:"cut,omitempty"` // Value is only the start
	Base64 bool     `json:"base64,omitempty"`
}
