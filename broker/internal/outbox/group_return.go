package outbox

// This file gives a group back what a member that leaves had not finished: all that it
// was not sent, and what it had not acknowledged at QoS 1. One that was sent at QoS 2
// stays with its session, since another member would get it a second time.

import (
	"math"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/link"
)

// mostShared is how far down a stored queue a group's message can be, with room to
// spare. A member is given one only while its whole queue fits its window.
const mostShared = 4 * MaxWindow

// goesBack reports whether a message that the client may have been sent, or was not, returns to a group.
func (p *Pool) goesBack(e route.Envelope, sent bool) bool {
	return e.Group != 0 && (!sent || e.QoS < 2) && p.group(e.Group) != nil
}

func returnedEnvelope(e route.Envelope) route.Envelope {
	return route.Envelope{QoS: e.QoS, Retain: e.Retain}
}

// giveBack returns a member's message to its group. The caller holds no outbox.
func (d *Dispatch) giveBack(m *route.Message, e route.Envelope) {
	g := d.pool.group(e.Group)
	if g == nil {
		return
	}
	queue := &g.queuesFor(e.QoS).returned
	if queue.Stored() {
		d.move(queue, m, returnedEnvelope(e))
		return
	}
	queue.mu.Lock()
	defer queue.mu.Unlock()
	if !queue.abandoned.Load() {
		queue.addUnstored(delivery{message: m.Keep(), envelope: returnedEnvelope(e)})
		g.wake()
	}
}

// redirect gives a stored copy to the group if its member has left since it was chosen.
// The caller holds the pool's appending.
func (d *Dispatch) redirect(t *target) {
	if t.envelope.Group == 0 {
		return
	}
	if g := d.pool.group(t.envelope.Group); g != nil && t.box.Presence() != link.Connected {
		t.box, t.envelope = &g.stored.Load().returned, returnedEnvelope(t.envelope)
		return
	}
	t.box.disk.hasShared.Store(true)
}

// takeShared removes what goes back from memory. The caller holds the outbox, and
// calls [Pool.giveBackAll] after it.
func (o *Outbox) takeShared() (taken []delivery) {
	take := func(from []delivery, sent bool) []delivery {
		return slices.DeleteFunc(from, func(d delivery) bool {
			if d.stored || !o.pool.goesBack(d.envelope, sent) {
				return false
			}
			o.charge(&d, -1)
			taken = append(taken, d)
			return true
		})
	}
	o.flying = take(o.flying, true)
	o.waiting = take(o.waiting, false)
	if o.disk != nil {
		o.disk.later = take(o.disk.later, false)
	}
	return taken
}

func (p *Pool) giveBackAll(taken []delivery) {
	var r link.Receipt
	d := p.Dispatch()
	for _, each := range taken {
		if each.loan != nil {
			each.loan.end(r.Batch(p.Store))
		}
		d.giveBack(each.message, each.envelope)
	}
	d.Commit(&r)
}

// ReturnAfterCrash does for a member what [Outbox.Close] would have. All groups must have been restored.
func (o *Outbox) ReturnAfterCrash() {
	if len(o.groups) > 0 {
		o.disk.hasShared.Store(true)
		o.returnStored()
	}
}

// returnStored gives back from an offline session's stored queue, and returns how many
// of its first messages the client may have had. It reads the disk.
func (o *Outbox) returnStored() (sent int) {
	b := o.disk
	o.pool.appending.Lock() // whatever was on its way here has arrived, and no more will
	hasShared := b.hasShared.Swap(false)
	o.pool.appending.Unlock()
	o.mu.Lock()
	wereSent := b.sent
	o.mu.Unlock()
	if !hasShared {
		return wereSent
	}

	sentAndReturned := 0
	for from, place := uint64(1), 0; place < mostShared && from != math.MaxUint64; {
		batch, through, err := o.readStored(from, math.MaxUint64)
		if err != nil { // the session keeps the rest, and reports an error when it reads it
			break
		}
		var r link.Receipt
		d := o.pool.Dispatch()
		for _, each := range batch {
			wasSent := place < wereSent
			place++
			if !o.pool.goesBack(each.envelope, wasSent) {
				continue
			}
			r.Batch(o.pool.Store).Remove(b.queue, each.index)
			d.giveBack(each.message, each.envelope)
			if wasSent {
				sentAndReturned++
			}
		}
		d.Commit(&r)
		from = through
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	b.sent = max(0, b.sent-sentAndReturned)
	return b.sent
}
