package inspect

// This file shows locks and queues.

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
)

// firstHold is the cursor at which a list goes on from the waits to the holds.
const firstHold = 1 << 30

// spellClaim adds what a queue has, or a request for a slot or a job.
func (d *description) spellClaim(p *wire.Pending) {
	c := d.Claim
	p.Lock, p.Slots = c.Lock.String(), c.Slots
	p.Queue, p.Worker = c.Queue, c.Worker
	if d.IsQueue() {
		p.Mode, p.Jobs = wire.QueueMode, new(d.claim.Jobs)
		p.Follow, p.Seq = false, 0
	}
}

// deafQueues describes the queues that collect nothing, and so have no wait in the table.
func (v *Viewer) deafQueues(l *wire.List) (queues []wire.Pending) {
	v.source.LookAtHolds(func(_ time.Duration, r *hold.Registry) {
		for q := range r.Queues() {
			sees := v.rights.Admin() || q.User == v.user
			asked := v.asksFor(l, listed{user: q.User, queue: q.Name, conditions: q.Terms.Conditions})
			if q.Deaf == nil || !sees || !asked {
				continue
			}
			why := "it collects nothing: " + q.Deaf.Message
			p := wire.Pending{User: q.User, Mode: wire.QueueMode, Queue: q.Name, Reason: why}
			for i := range q.Terms.Conditions {
				p.Conditions = append(p.Conditions, q.Terms.Conditions[i].Describe())
			}
			queues = append(queues, p)
		}
	})
	return queues
}

// listHolds fills what is left of a page, which has room bytes to spare. It returns
// the cursor to go on from, or 0 after the last hold.
func (v *Viewer) listHolds(ctx context.Context, l *wire.List, page *wire.Listing, room int) (next int) {
	for from, last := max(0, l.Cursor-firstHold), false; !last; from += scanStride {
		var stride []placedHold
		stride, last = v.copyHolds(from)
		for _, h := range stride {
			if !v.asksFor(l, listed{h.User, h.Queue, h.Name, h.Conditions}) {
				continue
			}
			room -= len(wire.JSON(h.Held)) + len(",")
			if n := len(page.Waits) + len(page.Outcomes) + len(page.Holds); n > 0 && (n >= l.Limit || room < 0) {
				return firstHold + h.place
			}
			page.Holds = append(page.Holds, h.Held)
		}
		if !last && ctx.Err() != nil {
			return firstHold + from + scanStride
		}
	}
	return 0
}

type placedHold struct {
	hold.View
	place int
}

// copyHolds returns those that v may see of one stride of places.
func (v *Viewer) copyHolds(from int) (stride []placedHold, last bool) {
	v.source.LookAtHolds(func(now time.Duration, r *hold.Registry) {
		last = from >= r.Places()-scanStride
		for place := from; place < r.Places() && place < from+scanStride; place++ {
			if h, ok := r.At(now, place); ok && (v.rights.Admin() || h.User == v.user) {
				stride = append(stride, placedHold{h, place})
			}
		}
	})
	return stride, last
}
