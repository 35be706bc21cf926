package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

type state uint8

const (
	pending state = iota
	kept          // a durable wait's outcome, until it is cancelled or expires
	removed
)

// A Wait is one entry of the table. There may be millions, so it fits in 128
// bytes, and whatever a plain wait for one filter does not need is in detail.
type Wait struct {
	id         string
	owner      *Client
	inbox      *inbox
	prev, next *Wait // in the inbox
	watch      watch // if there is no detail
	detail     *detail
	since      time.Duration
	deadline   time.Duration // 0 for none
	slot       int32
	heapIndex  int32
	maxReply   int32
	state      state
	raw        bool
	candidate  bool // already found by the message being offered
}

type detail struct {
	terms       wire.Terms
	watches     []fieldWatch // one for each condition
	correlation []byte
	bytes       limits.Bytes // charged to limits.max_wait_bytes

	seq      uint64          // follow: matches so far
	progress []wire.Progress // all_of

	unconfirmed bool // its subscriptions upstream are still being made
	owesArmed   bool // once it is confirmed
	owesResumed bool

	request []byte      // durable
	gap     bool        // durable: the waiter has been deaf meanwhile
	outcome *wire.Reply // durable, once kept
	unsaved int         // durable: changes on their way to disk
}

// ID returns the id that the request gave, if any.
func (w *Wait) ID() string { return w.id }

// User returns the requester's name, which is empty without users.
func (w *Wait) User() string { return w.owner.user }

// ReplyTo returns the wait's reply topic.
func (w *Wait) ReplyTo() string { return w.inbox.topic }

// Since returns when the wait was armed.
func (w *Wait) Since() time.Duration { return w.since }

// Deadline returns when the wait times out, or 0 if it never does.
func (w *Wait) Deadline() time.Duration { return w.deadline }

// Pending reports whether the wait is yet to end.
func (w *Wait) Pending() bool { return w.state == pending }

// Durable reports whether the wait outlives its requester and the process.
func (w *Wait) Durable() bool { return w.detail != nil && w.detail.terms.Durable }

// Terms returns what the wait waits for. The result never changes, so it may
// be read after the table has been unlocked.
func (w *Wait) Terms() wire.Terms {
	if w.detail != nil {
		return w.detail.terms
	}
	return wire.Terms{Conditions: []wire.Condition{{Filters: []class.Filter{w.watch.filter}}}, Raw: w.raw}
}

// Progress returns, for an all_of, which conditions have been met.
func (w *Wait) Progress() []wire.Progress {
	if w.detail == nil {
		return nil
	}
	return w.detail.progress
}

// event starts an event about w that carries reply.
func (w *Wait) event(reply wire.Reply) Event {
	e := Event{Wait: w, To: Address{Topic: w.inbox.topic, MaxReply: int(w.maxReply)}, Reply: reply}
	e.Reply.ID = w.id
	if w.detail != nil {
		e.To.Correlation, e.Durable = w.detail.correlation, w.detail.terms.Durable
	}
	return e
}
