package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

type state uint8

const (
	pending state = iota
	kept          // a durable wait's outcome, until it is cancelled or expires
	removed
)

// A Wait is one entry of the table. There may be millions, so it fits in 96 bytes,
// and whatever a plain wait for one filter does not need is in detail. Waits refer
// to each other by slot, which gives the collector nothing to follow.
type Wait struct {
	id        string
	filter    class.Filter // if the plain index has it
	share     *share
	detail    *detail
	since     time.Duration
	deadline  time.Duration // 0 for none
	links     [rings]links
	slot      int32
	alarm     int32 // its place in alarms
	maxReply  int32
	state     state
	raw       bool
	explain   bool
	candidate bool // already found by the message being offered
}

type detail struct {
	match.Matcher
	watches     []watch // one for each condition, unless the plain index has the wait
	correlation []byte
	bytes       limits.Bytes // charged to limits.max_wait_bytes
	before      uint64       // how many messages had been offered when it was armed
	seq         uint64       // follow: matches so far
	backlog     *backlog
	*durability // nil for an ordinary wait

	causes      bool // a timeout is to list them
	unconfirmed bool // its subscriptions upstream are still being made
	holdsArmed  bool // "armed" waits for that
	owesArmed   bool
	owesResumed bool
}

type durability struct {
	request []byte
	outcome *wire.Reply // once kept
	unsaved int         // changes on their way to disk
	gap     bool        // the waiter has been deaf meanwhile

	triggered bool // as request says
}

// ID returns the id that the request gave, if any.
func (w *Wait) ID() string { return w.id }

func (w *Wait) owner() *Client { return w.share.client }

// User returns the requester's name, which is empty without users.
func (w *Wait) User() string { return w.owner().user }

// ReplyTo returns the wait's reply topic.
func (w *Wait) ReplyTo() string { return w.share.replyGroup.topic }

// Since returns when the wait was armed.
func (w *Wait) Since() time.Duration { return w.since }

// Deadline returns when the wait times out, or 0 if it never does.
func (w *Wait) Deadline() time.Duration { return w.deadline }

// Pending reports whether the wait is yet to end.
func (w *Wait) Pending() bool { return w.state == pending }

// Durable reports whether the wait outlives its requester and the process.
func (w *Wait) Durable() bool { return w.detail != nil && w.detail.Durable }

// Lost reports whether damage to the store took the wait's request, and left only an outcome that says so.
func (w *Wait) Lost() bool { return w.Durable() && w.state == kept && len(w.detail.request) == 0 }

// Terms returns what the wait waits for. The result never changes, so it may
// be read after the table has been unlocked.
func (w *Wait) Terms() wire.Terms {
	if w.detail != nil {
		return w.detail.Terms
	}
	return wire.Terms{Conditions: []wire.Condition{{Filters: []class.Filter{w.filter}}}, Raw: w.raw}
}

// Filter returns the filter of a wait that is no more than that. It is cheaper than Terms.
func (w *Wait) Filter() (_ class.Filter, plain bool) { return w.filter, w.detail == nil }

// Progress returns, for an all_of, which conditions have been met.
func (w *Wait) Progress() []wire.Progress {
	if w.detail == nil {
		return nil
	}
	return w.detail.Progress
}
