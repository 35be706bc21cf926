package hold

// This file is the life of one hold, from its grant to its end.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Hold is one slot of a lock or one job of a queue, given to one request.
type Hold struct {
	record  holdRecord
	lock    *lock // one of these two is set
	queue   *Queue
	job     *Job
	request *Request // until it is confirmed
	lease   alarm    // set from when it is confirmed until its time has come
	overdue alarm    // set from then until it ends, or is renewed after all
	place   int      // in listed, once it is confirmed

	used bool // it has passed [Registry.Check], or may have before a restart
}

// An ending is a way in which a hold ends.
type ending uint8

const (
	released  ending = iota
	failed           // released, and its job is to go out again
	ranOut           // its lease did
	displaced        // its worker has asked again
	unheard          // its request ended before it was confirmed
	abandoned        // its queue has ended
)

// A User is who uses a fence.
type User struct {
	Name  string
	Admin bool
}

// grant takes a request out of its line, and gives it h.
func (r *Registry) grant(req *Request, h *Hold) {
	r.leave(req)
	wall := wire.Fence(max(0, r.world.Wall().UnixMicro()))
	r.counters.Fence = max(r.counters.Fence+1, wall)
	if req.Lease > r.counters.LongestLease {
		r.counters.LongestLease = req.Lease
		r.put(leaseKey, &r.counters)
	}

	h.record.Fence, h.record.Lease = r.counters.Fence, req.Lease
	h.record.User = req.User
	if req.Key.ID != "" {
		h.record.ReplyTo, h.record.ID = req.Key.ReplyTo, req.Key.ID
	}
	h.request, req.hold = req, h
	r.holds[h.record.Fence] = h
	r.put(holdKey(h.record.Fence), &h.record)
	e := r.effect()
	e.Granted = append(e.Granted, h)
}

// Request returns the request that a granted hold is for, or nil once the hold
// has been confirmed or has ended.
func (h *Hold) Request() *Request { return h.request }

// Confirm says that a granted hold is stored, which starts its lease, and returns
// its request's outcome. The hold must still have its [Hold.Request].
func (r *Registry) Confirm(now time.Duration, h *Hold) wire.Reply {
	h.request.hold, h.request = nil, nil
	r.begin(now, h)
	return r.outcome(h)
}

func (r *Registry) begin(now time.Duration, h *Hold) {
	if h.record.ID != "" {
		r.byKey[h.key()] = h
	}
	r.list(h)
	h.lease.ring = func(at time.Duration) { r.leaseIsDue(at, h) }
	r.startLease(now, h)
}

func (h *Hold) key() wire.Key { return wire.Key{ReplyTo: h.record.ReplyTo, ID: h.record.ID} }

func (r *Registry) outcome(h *Hold) wire.Reply {
	rec := &h.record
	reply := wire.Reply{
		Status: wire.Matched,
		Hold:   &wire.Hold{Fence: rec.Fence, Lease: rec.Lease, Slot: rec.Slot, Seq: rec.Seq, Attempt: rec.Attempt},
		Gap:    rec.Gap,
	}
	if h.queue == nil {
		return reply
	}
	reply.Condition, reply.Match = h.job.Condition, r.world.Shown(h.queue, h.job)
	if reply.Match == nil {
		return wire.Reply{Status: wire.Rejected, Error: wire.ErrWithdrawn}
	}
	return reply
}

// Repeat returns the outcome of the hold that a request with this key was given,
// or nil if none lasts. The lease begins again, since the holder counts it from
// the last request that was answered.
func (r *Registry) Repeat(now time.Duration, req *Request) (*wire.Reply, *wire.Error) {
	r.Expire(now)
	h := r.byKey[req.Key]
	if h == nil {
		return nil, nil
	}
	if req.User != h.record.User || !h.answers(&req.Claim) {
		return nil, wire.Errorf(wire.IDInUse,
			"id %q names a different hold on this reply topic; use a new id", req.Key.ID)
	}
	r.startLease(now, h)
	return new(r.outcome(h)), nil
}

func (h *Hold) answers(c *wire.Claim) bool {
	if h.lock != nil {
		return c.Lock == h.lock.name && c.Slots == h.lock.slots
	}
	return c.Queue == h.queue.Name && c.Worker == h.record.Worker
}

// find returns a hold that lasts and that the user may use. The refusal does not
// say which of the two it was, so fences cannot be used to watch other users.
func (r *Registry) find(now time.Duration, by User, fence wire.Fence) (*Hold, *wire.Error) {
	r.Expire(now)
	h := r.holds[fence]
	if h == nil || h.request != nil || h.record.Revoked || h.record.User != by.Name && !by.Admin {
		return nil, notHeld(fence)
	}
	return h, nil
}

func notHeld(fence wire.Fence) *wire.Error {
	return wire.Errorf(wire.NotHeld,
		"fence %d is not held: it was released, its lease ran out, or it is not this user's", fence)
}

// Check reports why a user cannot act under a fence now, if it cannot.
func (r *Registry) Check(now time.Duration, by User, fence wire.Fence) *wire.Error {
	h, err := r.find(now, by, fence)
	switch {
	case err != nil:
		return err
	case h.overdue.set(): // it ends, or a release could finish a job whose command was refused
		r.end(now, h, ranOut)
		return notHeld(fence)
	}
	h.used = true
	return nil
}

// Renew begins a hold's lease again. It stores nothing, since a restart does the same.
func (r *Registry) Renew(now time.Duration, by User, fence wire.Fence) *wire.Error {
	h, err := r.find(now, by, fence)
	if err == nil {
		r.startLease(now, h)
	}
	return err
}

// Release ends a hold. That finishes its job, unless it has failed.
func (r *Registry) Release(now time.Duration, by User, fence wire.Fence, hasFailed bool) *wire.Error {
	h, err := r.find(now, by, fence)
	switch {
	case err != nil:
	case hasFailed:
		r.end(now, h, failed)
	default:
		r.end(now, h, released)
	}
	return err
}

func (r *Registry) end(now time.Duration, h *Hold, how ending) {
	fence := h.record.Fence
	if h.request != nil {
		h.request.hold, h.request = nil, nil
	} else {
		r.unlist(h)
		if how != released && how != failed {
			r.noteLapse(fence, h.used)
		}
	}
	r.alarms.stop(&h.lease)
	r.overdue.stop(&h.overdue)
	delete(r.holds, fence)
	r.forgetKey(h)
	r.erase(holdKey(fence))
	if h.lock != nil {
		r.freeSlot(h)
	} else {
		r.endAttempt(now, h, how)
	}
}

func (r *Registry) forgetKey(h *Hold) {
	if r.byKey[h.key()] == h {
		delete(r.byKey, h.key())
	}
}

// interrupt ends a hold that its holder has not given up. If it has not heard of it, its request is cancelled.
func (r *Registry) interrupt(now time.Duration, h *Hold, how ending) {
	if h.request != nil {
		r.cancel(now, h.request)
	} else {
		r.end(now, h, how)
	}
}

func (r *Registry) noteLapse(fence wire.Fence, used bool) {
	e := r.effect()
	e.Lapsed = append(e.Lapsed, fence)
	if used {
		e.Recalled = append(e.Recalled, fence)
	}
}
