package hold

// This file shows the holds and the lines, and changes nothing.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

func (r *Registry) list(h *Hold) {
	if last := len(r.vacant) - 1; last >= 0 {
		h.place, r.vacant = r.vacant[last], r.vacant[:last]
		r.listed[h.place] = h
	} else {
		h.place, r.listed = len(r.listed), append(r.listed, h)
	}
}

func (r *Registry) unlist(h *Hold) {
	r.listed[h.place], r.vacant = nil, append(r.vacant, h.place)
}

// Holds counts the holds.
func (r *Registry) Holds() int { return len(r.holds) }

// Places returns how many places [Registry.At] can be asked for.
func (r *Registry) Places() int { return len(r.listed) }

// A View is a hold as it stood at one moment.
type View struct {
	wire.Held
	Name       class.Class      // of its lock
	Conditions []wire.Condition // of its queue
}

// At describes the hold in a place, if there is one.
func (r *Registry) At(now time.Duration, place int) (_ View, ok bool) {
	h := r.listed[place]
	if h == nil || h.lease.at <= now {
		return View{}, false
	}
	rec := &h.record
	v := View{Held: wire.Held{
		ID:      rec.ID,
		User:    rec.User,
		ReplyTo: rec.ReplyTo,
		Seq:     rec.Seq,
		Attempt: rec.Attempt,
		Worker:  rec.Worker,
		Lease:   wire.InSeconds(rec.Lease),
		Left:    wire.InSeconds(h.lease.at - now),
	}}
	if !rec.Revoked {
		v.Fence = rec.Fence
	}
	if h.lock != nil {
		v.Name, v.Lock = h.lock.name, h.lock.name.String()
		v.Slot, v.Slots = new(rec.Slot), rec.Slots
	} else {
		v.Queue, v.Conditions = h.queue.Name, h.queue.Terms.Conditions
	}
	return v, true
}

// Obstacle says why a request has not been given a hold.
func (r *Registry) Obstacle(now time.Duration, req *Request) reason.Cause {
	switch l := req.line; {
	case req.hold != nil:
		return reason.Cause{Kind: reason.StoringHold}
	case r.pause.set():
		return reason.Cause{Kind: reason.HoldsPaused, Length: max(0, r.pause.at-now)}
	case l.lock != nil:
		return reason.Cause{Kind: reason.SlotsHeld, Count: l.lock.held, Of: l.lock.slots}
	default:
		return reason.Cause{Kind: reason.NoJob, Count: len(l.queue.held), Of: len(l.queue.retries)}
	}
}

// Held counts the jobs that workers have.
func (q *Queue) Held() int { return len(q.held) }

// HasJobForEach reports whether a queue that has this many jobs stored can serve
// all its requests, as soon as the jobs have been read.
func (q *Queue) HasJobForEach(stored int) bool {
	pausing := len(q.retries) - len(q.due)
	return stored-len(q.held)-pausing >= q.Len()
}
