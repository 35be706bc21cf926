package wire

// This file has what the console is told of waits and clients. It is no part of the protocol.

import (
	"cmp"
	"fmt"
	"time"
)

// A Ref names one wait, with or without an id, and never a later one in its place.
type Ref struct {
	Slot  int // which a restart may change
	Since time.Duration
	Name  uint64 // a hash of its reply topic and id
}

// Compare orders waits by when they were armed, with no ties.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Since, other.Since), cmp.Compare(r.Slot, other.Slot))
}

// MarshalText spells the reference for a page to send back.
func (r Ref) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d@%d@%d", r.Slot, r.Since, r.Name), nil
}

// UnmarshalText is the inverse of [Ref.MarshalText].
func (r *Ref) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d@%d@%d", &r.Slot, &r.Since, &r.Name)
	return err
}

// A Cancellation says what became of the wait that a [Ref] names.
type Cancellation struct {
	Cancelled bool `json:"cancelled"`
	Replaced  bool `json:"replaced,omitempty"` // it has gone, but a later one has its reply topic and id
}

// A Found is as little of a wait as it takes to count and sort it.
type Found struct {
	Ref
	Place string        // its barrier, or the first filter that it still needs to succeed
	Left  time.Duration // 0 without a timeout
	Exact bool          // the search is its id
}

// ExactFirst orders what a search has named exactly before what it has merely found.
func ExactFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// A Survey is what one user may see of the table.
type Survey struct {
	Pending, Kept           int // whatever was searched for
	FoundPending, FoundKept []Found
	Shared                  int // locks and queues
	FoundShared             []*Shared
}

// A Shared is a lock that is in use, or a queue.
type Shared struct {
	Lock       string             `json:"lock,omitempty"`
	Slots      int                `json:"slots,omitempty"`
	Queue      string             `json:"queue,omitempty"`
	User       string             `json:"user,omitempty"` // of a queue
	Conditions []PendingCondition `json:"conditions,omitempty"`
	Jobs       *int               `json:"jobs,omitempty"`    // unfinished; nil if it collects nothing
	Trouble    string             `json:"trouble,omitempty"` // why it does not
	Held       int                `json:"held"`
	Waiting    int                `json:"waiting"`
	Holds      []Held             `json:"holds,omitempty"`    // the first few
	Requests   []Claimant         `json:"requests,omitempty"` // likewise
}

// A Claimant is a request that waits for a slot or a job.
type Claimant struct {
	ID      string  `json:"id,omitempty"`
	User    string  `json:"user,omitempty"`
	ReplyTo string  `json:"reply_to"`
	Worker  string  `json:"worker,omitempty"`
	Age     Seconds `json:"age"`
}

// A ClientSearch selects sessions, and says which of those to describe.
type ClientSearch struct {
	Offline, Queued bool              // as in [Clients]
	ExactID         string            // which comes first
	Selects         func(Client) bool // nil for all; it is not told of waits
	Window          func(found int) (from, to int)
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
