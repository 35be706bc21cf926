// Package hold knows who holds which slot of a lock and which job of a queue, and until when.
//
// It does no I/O, reads no clock and starts no goroutine. Each call is given the
// time, and [Registry.Take] returns what happened: the changes to store, and what
// follows from them. A Registry is not safe for concurrent use.
//
// A hold is given in two steps. Take lists it as granted, beside its record. Once
// that is stored, [Registry.Confirm] starts its lease and returns the outcome. So
// nobody hears of a hold that a crash could forget, and the end of one hold is
// stored together with the start of the next.
//
// The requests are waits, and the table of waits ends them on a timeout or a
// cancellation. Jobs stay in the store, which numbers them. A queue reads a few ahead.
package hold

import (
	"container/list"
	"math"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The World answers what the registry cannot know by itself.
type World interface {
	// Present reports whether a request's sender could hear its outcome now.
	// One who could not is passed over, and keeps its place.
	Present(*Request) bool
	// Shown returns a job's match as the queue's user may have it now, or nil if it may not.
	Shown(*Queue, *Job) *wire.Match
	// Wall returns the wall clock, below which no fence is given.
	Wall() time.Time
}

// A Registry is the set of holds, of the requests that wait for one, and of queues.
type Registry struct {
	Limits *limits.Limits // may be replaced between calls

	world    World
	holds    map[wire.Fence]*Hold
	listed   []*Hold            // the confirmed ones; each keeps its place, which makes a cursor for paging
	vacant   []int              // in listed
	byKey    map[wire.Key]*Hold // the confirmed ones whose request had an id
	locks    map[class.Class]*lock
	queues   map[QueueName]*Queue
	waiting  int          // requests in all lines
	jobBytes limits.Bytes // of the jobs that are in memory

	counters  counters
	pause     alarm // while it is set, no hold is given
	lastQueue QueueID

	horizon time.Duration // every request up to it has been handled
	overdue alarms        // of the leases that were due beyond it

	alarms   alarms
	unserved []*line        // something has changed for them since the last Take
	passed   map[*line]bool // they have something to give, and only absent requests
	effects  Effects
	eventful bool
}

// New returns an empty registry.
func New(world World, l *limits.Limits) *Registry {
	return &Registry{
		Limits:  l,
		world:   world,
		horizon: math.MaxInt64,
		holds:   map[wire.Fence]*Hold{},
		byKey:   map[wire.Key]*Hold{},
		locks:   map[class.Class]*lock{},
		queues:  map[QueueName]*Queue{},
		passed:  map[*line]bool{},
	}
}

// A Request is a claim that its sender is entitled to.
type Request struct {
	wire.Claim
	Key      wire.Key
	User     string
	ClientID string // what %c stood for in the grants

	line  *line
	place *list.Element // while it waits
	hold  *Hold         // from its grant until that is confirmed
}

// A line is the requests for one lock or one queue, in order of arrival.
type line struct {
	list.List
	lock     *lock // one of these two is set
	queue    *Queue
	unserved bool
}

// Admit reports why a request cannot wait, if it cannot.
func (r *Registry) Admit(now time.Duration, req *Request) *wire.Error {
	r.Expire(now)
	if len(r.holds)+r.waiting >= r.Limits.MaxHolds {
		return wire.Errorf(wire.Limit,
			"holds and the requests for them have reached limits.max_holds (%d)", r.Limits.MaxHolds)
	}
	if l := r.locks[req.Lock]; l != nil && l.inUse() && l.slots != req.Slots {
		return wire.Errorf(wire.BadRequest, "lock %q is in use with %d slots, not %d", req.Lock, l.slots, req.Slots)
	}
	return nil
}

// Enter puts a request that was admitted in its line. Its queue, if it names one, must exist.
func (r *Registry) Enter(now time.Duration, req *Request) {
	r.Expire(now)
	if req.Queue == "" {
		req.line = &r.openLock(req.Lock, req.Slots).line
		req.place = req.line.PushBack(req)
	} else {
		r.enterQueue(now, r.queues[QueueName{req.User, req.Queue}], req)
	}
	r.waiting++
	r.touch(req.line)
}

// Withdraw says that a request has ended without a hold. What it had been granted
// is free again, and for a job that was no attempt.
func (r *Registry) Withdraw(now time.Duration, req *Request) {
	if req.hold != nil {
		r.end(now, req.hold, unheard)
	}
	r.leave(req)
}

func (r *Registry) leave(req *Request) {
	if req.place == nil {
		return
	}
	req.line.Remove(req.place)
	req.place = nil
	r.waiting--
	if q := req.line.queue; q != nil {
		delete(q.asking, req.Worker)
	}
	r.touch(req.line)
}

// cancel is Withdraw for a request that the table of waits has yet to end.
func (r *Registry) cancel(now time.Duration, req *Request) {
	r.Withdraw(now, req)
	e := r.effect()
	e.Cancelled = append(e.Cancelled, req)
}

// Wake says that someone who was absent may be back.
func (r *Registry) Wake() {
	for l := range r.passed {
		r.touch(l)
	}
}

// touch has a line served by the next Take.
func (r *Registry) touch(l *line) {
	if !l.unserved {
		l.unserved = true
		r.unserved = append(r.unserved, l)
		r.eventful = true
	}
}

// next returns the first request of a line that may be given something now, or nil.
func (r *Registry) next(l *line) *Request {
	if r.pause.set() {
		return nil
	}
	for e := l.Front(); e != nil; e = e.Next() {
		if req := e.Value.(*Request); r.world.Present(req) {
			return req
		}
	}
	if l.Len() > 0 {
		r.passed[l] = true
	}
	return nil
}

// Eventful reports whether Take may have anything to return.
func (r *Registry) Eventful() bool { return r.eventful }

// Take gives out what has become free, and returns all that has happened since the last call.
func (r *Registry) Take(now time.Duration) Effects {
	r.Expire(now)
	for i := 0; i < len(r.unserved); i++ { //nolint:intrange // serving one line may add another
		l := r.unserved[i]
		delete(r.passed, l)
		if l.lock != nil {
			r.serveLock(l.lock)
		} else {
			r.serveQueue(now, l.queue)
		}
		l.unserved = false
	}
	clear(r.unserved)
	r.unserved = r.unserved[:0]
	if len(r.effects.Granted) > 0 {
		r.put(countersKey, &r.counters)
	}
	effects := r.effects
	r.effects, r.eventful = Effects{}, false
	return effects
}

// effect returns the effects, to add one.
func (r *Registry) effect() *Effects {
	r.eventful = true
	return &r.effects
}
