// Package outbox holds what each session has yet to take, in memory or in the
// store, and turns it into the bytes of a connection.
//
// A session has one queue, in order, with its own packet ids and window. Nothing
// leaves it unsent without being counted and logged, and nothing that puts a
// message in ever waits for the network or the disk.
package outbox

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// MaxWindow is how many messages a client may leave unacknowledged, unless its
// Receive Maximum is lower.
const MaxWindow = 1024

// A delivery is a message for one session.
type delivery struct {
	message  *route.Message // nil once it need not be sent again from memory
	envelope route.Envelope
	// index is its place in the session's order, and gives its packet id. One that
	// is not stored has none until it is sent; in a stored session it then has
	// the index of the stored message that follows it.
	index    uint64
	commit   *store.Commit // must be done before it leaves
	loan     *loan         // nil unless its group's stored queue still has it
	id       uint16
	stored   bool
	received bool // QoS 2: PUBREC has come, so only PUBREL is ever sent again
}

// An Owner is the session of an outbox. Its methods must not wait for a lock.
type Owner interface {
	// Describe returns attributes for the log.
	Describe() []any
	// MayReceive judges a queued message by the grants of this moment.
	MayReceive(m *route.Message) bool
	// Substitute returns what is sent in place of a message that may not be, with
	// at most room bytes of payload, or nil for nothing.
	Substitute(m *route.Message, room int) *route.Message
}

// An Outbox is safe for concurrent use.
type Outbox struct {
	pool   *Pool
	owner  Owner
	disk   *backlog // nil unless the session is stored
	group  *Group   // if the queue is a shared subscription's, and so never has a connection
	bridge bool     // queues QoS 0 too, and is never ended for its size

	online    atomic.Bool
	abandoned atomic.Bool  // the session is to end, and takes nothing more
	maxPacket atomic.Int32 // of its last connection
	dropped   atomic.Int64

	mu          sync.Mutex
	output      *Output    // nil while offline
	waiting     []delivery // never sent
	flying      []delivery // sent, and not yet acknowledged
	resent      int        // how many of flying this connection has been sent
	largeWindow bool       // flying has its lease
	aside       *aside     // nil unless a bridge has put messages off
	lastIndex   uint64
	size        tally
	catchingUp  bool        // it still holds much of what came while it was offline
	stall       *time.Timer // set while the window is full
	acked       bool        // since stall was set
	pressure    *pressure   // nil unless the queue in memory is long
	groups      []*Group    // that it is a member of
	replays     *replays    // nil if there are none
}

// Presence says whether the session is connected, offline or ending.
func (o *Outbox) Presence() link.Presence {
	switch {
	case o.abandoned.Load():
		return link.Gone
	case o.online.Load():
		return link.Connected
	}
	return link.Offline
}

// Dropped counts the messages that the session will never get.
func (o *Outbox) Dropped() int64 { return o.dropped.Load() }

// Len counts the messages that are unsent or unacknowledged.
func (o *Outbox) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.len()
}

func (o *Outbox) len() int {
	if o.disk == nil {
		return len(o.waiting) + len(o.flying) + o.aside.inMemory()
	}
	n := o.disk.queue.Len() - int(o.disk.lent.Load()) + len(o.disk.later)
	for i := range o.waiting {
		if !o.waiting[i].stored {
			n++
		}
	}
	return n
}

// Unsent counts what a connected client has yet to be sent from memory.
func (o *Outbox) Unsent() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.output == nil {
		return 0
	}
	return len(o.waiting) + len(o.flying) - o.resent + len(o.output.rest.Shared)
}

// send queues a message in memory. The result is Unheard if the session does not take it.
func (o *Outbox) send(d *Dispatch, m *route.Message, e route.Envelope) link.SendResult {
	o.mu.Lock()
	w := o.output
	if e.Group != 0 && (w == nil || o.abandoned.Load()) { // it has left since it was chosen
		o.mu.Unlock()
		d.giveBack(m, e)
		return link.Queued
	}
	if o.abandoned.Load() || w == nil && e.QoS == 0 && !m.Reply && !o.bridge {
		o.mu.Unlock()
		return link.Unheard
	}
	if w != nil && !w.acknowledges(e) && m.Guard == nil && o.caughtUp() && w.writeWhole(m, &e) {
		o.mu.Unlock()
		return link.Queued
	}
	if limit := o.fullAt(m); limit != "" {
		o.noteOverrun(false)
		o.mu.Unlock()
		o.noteDrop(stats.OfflineFull, "dropped a message for a session whose queue is full", m, "limit", limit)
		return link.Unheard
	}
	o.addUnstored(delivery{message: m.Keep(), envelope: e})
	o.pump()
	d.weigh(o, perDelivery+m.Size(), false)
	size, endable := o.size.bytes, o.endable()
	o.mu.Unlock()
	return o.checkSize(size, endable)
}

func (o *Outbox) addUnstored(d delivery) {
	o.charge(&d, 1)
	if o.disk != nil {
		o.addAmongStored(d)
	} else {
		o.waiting = append(o.waiting, d)
	}
}

func (o *Outbox) caughtUp() bool {
	return len(o.waiting) == 0 && o.resent == len(o.flying) && (o.disk == nil || o.disk.read == o.disk.end)
}

func (o *Outbox) drop(d *delivery, why stats.Drop, text string) {
	o.noteDrop(why, text, d.message)
	o.forget(d)
}

func (o *Outbox) noteDrop(why stats.Drop, text string, m *route.Message, more ...any) {
	o.dropped.Add(1)
	o.pool.Stats.Drops[why].Add(1)
	o.pool.Log.Warn(text, append(append(o.owner.Describe(), "topic", m.Class.Topic()), more...)...)
}

// forget lets go of a delivery that is over.
func (o *Outbox) forget(d *delivery) {
	o.charge(d, -1)
	if d.stored {
		o.pool.Change(func(b *store.Batch) { b.Remove(o.disk.queue, d.index) })
	}
	if d.loan != nil {
		d.loan.settle()
	}
}
