package outbox

import (
	"slices"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/store"
)

// Acknowledged takes a PUBACK, a PUBCOMP, or a PUBREC that refuses. It reports
// false, and changes nothing, if that is the wrong answer for the packet id.
func (o *Outbox) Acknowledged(kind byte, id uint16) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := o.find(id)
	if i < 0 {
		return true
	}
	d := &o.flying[i]
	if kind != d.awaits() {
		return false
	}
	if d.stored && d.received {
		o.pool.Change(func(b *store.Batch) { o.disk.id.SetReleasing(b, id, nil) })
	} else {
		o.forget(d)
	}
	o.land(i)
	return true
}

// land takes a delivery out of the window.
func (o *Outbox) land(i int) {
	copy(o.flying[1:], o.flying[:i]) // it is nearly always the first
	o.flying = dropFirst(o.flying)
	if i < o.resent {
		o.resent--
	}
	o.pump()
	o.progress()
}

// progress follows whatever may have made room in the queue.
func (o *Outbox) progress() {
	o.relieve()
	o.wakeGroups()
}

// An Answer is what follows a PUBREC.
type Answer uint8

// The answers.
const (
	Release   Answer = iota // a PUBREL
	NotFound                // a PUBREL that knows no such packet
	Nothing                 // its message has yet to be sent again from the store
	Violation               // the message is not one of QoS 2
)

// Received takes a PUBREC. The PUBREL must follow the commit, if there is one:
// a message that the client has released must never be sent again.
func (o *Outbox) Received(id uint16) (answer Answer, commit *store.Commit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := o.find(id)
	switch {
	case i < 0 && o.disk != nil && o.disk.sent > 0:
		return Nothing, nil
	case i < 0:
		return NotFound, nil
	case o.flying[i].envelope.QoS != 2:
		return Violation, nil
	}
	defer o.progress()
	return Release, o.release(&o.flying[i])
}

// release leaves only the PUBREL of a delivery.
func (o *Outbox) release(d *delivery) (commit *store.Commit) {
	if d.stored {
		commit = o.pool.Change(func(b *store.Batch) {
			if !d.received {
				b.Remove(o.disk.queue, d.index)
				o.disk.id.SetReleasing(b, d.id, &d.index)
			}
		})
	}
	o.charge(d, -1)
	d.message, d.received = nil, true
	return commit
}

func (o *Outbox) find(id uint16) int {
	o.acked = true
	return slices.IndexFunc(o.flying, func(d delivery) bool { return d.id == id })
}

func (d *delivery) awaits() byte {
	switch {
	case d.received:
		return packets.Pubcomp
	case d.envelope.QoS == 2:
		return packets.Pubrec
	}
	return packets.Puback
}

// watchWindow gives up on a client that reads, but acknowledges nothing while
// more is waiting. The caller holds the outbox.
func (o *Outbox) watchWindow() {
	if o.stall != nil {
		return
	}
	w := o.output
	o.acked = false
	o.stall = time.AfterFunc(o.pool.Limits().StallTimeout, func() {
		if o.stalled(w) {
			w.link.Stalled()
		}
		o.pool.Flush()
	})
}

func (o *Outbox) stalled(w *Output) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.output != w {
		return false
	}
	o.stall = nil
	if !o.acked && !o.bridge {
		return true
	}
	o.pump() // which watches again if the window is still full
	return false
}
