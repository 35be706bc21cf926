package hold

// This file is the life of a queue: who asks it, what it has missed, and when it ends.

import (
	"bytes"
	"iter"
	"maps"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A QueueID names a queue's jobs in the store. It is never 0.
type QueueID uint32

// A QueueName is how requests find a queue. Each user has names of its own.
type QueueName struct{ User, Name string }

// A Queue shares out the matches of one standing wait.
type Queue struct {
	QueueName
	ID    QueueID
	Since time.Duration // when it was created
	Terms wire.Terms    // without a claim; they never change
	Deaf  *wire.Error   // why it has no standing wait, if it has none; the caller's to set

	line
	asking  map[string]*Request // by worker
	working map[string]*Hold    // by worker
	held    map[uint64]*Hold    // by seq
	jobs

	state  queueState // as it is stored
	missed bool       // the next job that is collected follows a gap
	idle   alarm      // set while it has no request and no hold
	closed bool

	idleSince time.Duration
}

// restAfter is how long a queue is idle before it stores that, and lets go of what it has read ahead.
const restAfter = time.Minute

// Queue returns the queue of this name, or nil.
func (r *Registry) Queue(name QueueName) *Queue { return r.queues[name] }

// Queues yields every queue. The loop may close it.
func (r *Registry) Queues() iter.Seq[*Queue] { return maps.Values(r.queues) }

// Open returns the queue that a request names, and creates it if need be. terms
// are the request's, and text is the request as it was sent.
func (r *Registry) Open(now time.Duration, req *Request, terms *wire.Terms, text []byte) (*Queue, *wire.Error) {
	r.Expire(now)
	name := QueueName{req.User, req.Queue}
	q, defines := r.queues[name], len(terms.Conditions) > 0
	switch {
	case q != nil:
		return q, r.CheckTerms(req, terms)
	case !defines:
		return nil, wire.Errorf(wire.BadRequest,
			`there is no queue %q; to create it, say what it collects, as in "message_class":"order.packed"`, name.Name)
	case len(r.queues) >= r.Limits.MaxQueues:
		return nil, wire.Errorf(wire.Limit, "the service already has limits.max_queues (%d) queues", r.Limits.MaxQueues)
	}
	r.lastQueue++
	q = r.addQueue(r.lastQueue, name, *terms)
	q.Since = now
	created := queueRecord{ID: q.ID, User: name.User, Name: name.Name, Request: bytes.Clone(text), Since: now}
	r.put(queueKey(q.ID), &created)
	return q, nil
}

// CheckTerms refuses a request that says otherwise than its queue what that collects.
func (r *Registry) CheckTerms(req *Request, terms *wire.Terms) *wire.Error {
	q := r.queues[QueueName{req.User, req.Queue}]
	if q == nil || len(terms.Conditions) == 0 || q.Terms.Equal(new(unclaimed(*terms))) {
		return nil
	}
	return wire.Errorf(wire.IDInUse,
		"queue %q exists with other conditions, select or raw; repeat those, leave them out, or cancel the queue",
		q.Name)
}

func unclaimed(terms wire.Terms) wire.Terms {
	terms.Claim = nil
	return terms
}

func (r *Registry) addQueue(id QueueID, name QueueName, terms wire.Terms) *Queue {
	q := &Queue{
		QueueName: name,
		ID:        id,
		Terms:     unclaimed(terms),
		asking:    map[string]*Request{},
		working:   map[string]*Hold{},
		held:      map[uint64]*Hold{},
		jobs:      jobs{retries: map[uint64]*retry{}},
		state:     queueState{ID: id},
	}
	q.queue = q
	q.idle.ring = func(at time.Duration) { r.rest(at, q) }
	r.queues[name] = q
	r.touch(&q.line)
	return q
}

// enterQueue ends what the request's worker had. If that was a job, the request
// goes first, so that it gets the job back.
func (r *Registry) enterQueue(now time.Duration, q *Queue, req *Request) {
	req.line = &q.line
	if earlier := q.asking[req.Worker]; earlier != nil {
		r.cancel(now, earlier)
	}
	if h := q.working[req.Worker]; h != nil {
		r.interrupt(now, h, displaced)
		req.place = q.PushFront(req)
	} else {
		req.place = q.PushBack(req)
	}
	if req.Worker != "" {
		q.asking[req.Worker] = req
	}
	r.alarms.stop(&q.idle)
	if q.state.IdleSince != 0 {
		q.state.IdleSince = 0
		r.saveState(q)
	}
}

// Finish is a request's release. It does nothing unless the fence holds a job of the request's queue.
func (r *Registry) Finish(now time.Duration, req *Request) {
	if req.Release == 0 {
		return
	}
	h, err := r.find(now, User{Name: req.User}, req.Release)
	if err == nil && h.queue != nil && h.queue.Name == req.Queue {
		r.end(now, h, released)
	}
}

// Requests yields those that wait for one of the queue's jobs.
func (q *Queue) Requests() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for e := q.Front(); e != nil && yield(e.Value.(*Request)); {
			e = e.Next()
		}
	}
}

// Closed reports whether the queue has ended.
func (q *Queue) Closed() bool { return q.closed }

func (q *Queue) inUse() bool { return q.Len() > 0 || len(q.held) > 0 }

// watchIdleness starts the clock of a queue that nobody uses.
func (r *Registry) watchIdleness(now time.Duration, q *Queue) {
	if q.inUse() || q.idle.set() {
		return
	}
	q.idleSince = now
	if q.state.IdleSince != 0 {
		q.idleSince = q.state.IdleSince
	}
	r.alarms.start(&q.idle, min(now+restAfter, q.idleSince+r.Limits.SessionExpiry))
}

// rest looks at an idle queue. It does so every minute, since a reload may change the limit.
func (r *Registry) rest(now time.Duration, q *Queue) {
	expires := q.idleSince + r.Limits.SessionExpiry
	if expires <= now {
		r.Close(now, q)
		return
	}
	if q.state.IdleSince == 0 {
		q.state.IdleSince = q.idleSince
		r.saveState(q)
	}
	if !q.reading {
		r.unread(q)
	}
	r.alarms.start(&q.idle, min(now+restAfter, expires))
}

// Close ends a queue, with its jobs, its holds and its requests.
func (r *Registry) Close(now time.Duration, q *Queue) {
	q.closed = true
	for q.Len() > 0 {
		r.cancel(now, q.Front().Value.(*Request))
	}
	for _, h := range q.held {
		r.interrupt(now, h, abandoned)
	}
	for _, t := range q.retries {
		r.forgetRetry(q, t)
	}
	r.unread(q)
	r.alarms.stop(&q.idle)
	delete(r.queues, q.QueueName)
	r.erase(queueKey(q.ID))
	r.erase(stateKey(q.ID))
	r.effects.Changes.Dropped = append(r.effects.Changes.Dropped, q.ID)
	r.effects.Closed = append(r.effects.Closed, q)
}

// Miss says that a queue has missed a match, or may have. The next job that it collects says so.
func (r *Registry) Miss(q *Queue) {
	q.missed = true
	if !q.state.Missed && !q.closed {
		q.state.Missed = true
		r.saveState(q)
	}
}

// Collect returns the job for a match. The caller appends it to the queue in the
// store, and then calls [Registry.Collected].
func (q *Queue) Collect(condition string, m *wire.Match) Job {
	job := Job{Condition: condition, Match: m, Gap: q.missed}
	q.missed = false
	return job
}

// Collected says that a job is stored. gap is the job's.
func (r *Registry) Collected(q *Queue, gap bool) {
	if q.closed {
		return
	}
	if gap && !q.missed && q.state.Missed {
		q.state.Missed = false
		r.saveState(q)
	}
	q.more = true
	if q.inUse() {
		r.touch(&q.line)
	}
}

func (r *Registry) saveState(q *Queue) { r.put(stateKey(q.ID), &q.state) }
