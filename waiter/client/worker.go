package client

import (
	"context"
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Queue shares the matches of one request out among workers, and keeps each until
// one of them has finished it. It collects whether or not a worker is there.
type Queue struct {
	// Name is one of this user's. The first worker creates the queue.
	Name string
	// Lease is how long a job waits for a worker that has died. Zero means 10 seconds.
	Lease time.Duration
	// Attempts is how often a job may fail before it is given up. Zero means that none is.
	Attempts int
	// Worker, if set, takes the place of an earlier worker of that name, and gets
	// the job that it held at once.
	Worker string
}

// A Worker takes the jobs of one queue. It is for one goroutine at a time, which may
// hand the jobs to others unless the worker has a name. It goes on through lost
// connections and restarts of the service.
type Worker struct {
	client   *Client
	request  fields
	deadline time.Time
	claim    *claim // the request for the next job, if it has been sent
	latest   *Hold  // of the job that Next returned last
	closed   bool

	earlier *mqttQueue // nil unless the broker has matches for it that format 2 stored
	gap     bool       // after those
}

// A Job is a match that one worker holds. Work on it only while its Context lasts.
// Then call Release to finish it, or [Job.Fail].
type Job struct {
	*Hold
	Reply
	// Attempt counts how often the job has gone out, from 1. An earlier worker may have
	// done it before it died; Seq tells jobs apart.
	Attempt int
}

// Fail gives the job back, to go out again after a pause. Otherwise it is as [Hold.Release].
func (j *Job) Fail(ctx context.Context) error { return j.release(ctx, true) }

// OpenQueue returns a worker once the queue is stored and collects. r says what it
// collects: a condition or AnyOf, with Select or Raw. It must be the same each time,
// or empty to take from a queue that exists. Its Timeout ends only this worker.
//
// The worker asks for its first job at once, so call [Worker.Next] within the lease.
// The context bounds only this call.
func (c *Client) OpenQueue(ctx context.Context, q Queue, r Request) (*Worker, error) {
	request, err := r.encode()
	if err != nil {
		return nil, err
	}
	return c.OpenQueueJSON(ctx, q, request)
}

// OpenQueueJSON is [Client.OpenQueue] for a request in the protocol's own JSON.
func (c *Client) OpenQueueJSON(ctx context.Context, q Queue, request []byte) (*Worker, error) {
	f, err := parseFields(request)
	if err != nil {
		return nil, err
	}
	return c.openQueue(ctx, q, f)
}

func (c *Client) openQueue(ctx context.Context, q Queue, request fields) (*Worker, error) {
	if err := checkText([]string{q.Name, q.Worker}); err != nil {
		return nil, err
	}
	request["queue"] = quote(q.Name)
	request.setLease(q.Lease)
	request.setCount("attempts", q.Attempts)
	if q.Worker != "" {
		request["worker"] = quote(q.Worker)
	}
	if err := c.requireFirst(ctx); err != nil {
		return nil, err
	}
	w := &Worker{client: c, request: request, deadline: deadlineIn(request.timeout())}
	err := w.findEarlier(ctx, q)
	if err == nil {
		err = w.open(ctx, q)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// open sends the first request, which creates the queue.
func (w *Worker) open(ctx context.Context, q Queue) error {
	deadline := w.deadline
	if w.earlier != nil { // a job would run out while those are read
		if exists, err := w.client.hasQueue(ctx, q.Name); exists || err != nil {
			return err
		}
		deadline = time.Now()
	}
	w.claim = w.client.newClaim(w.request, deadline)
	select {
	case <-w.claim.accepted:
	case <-w.claim.done:
	case <-ctx.Done():
		w.claim.withdraw(context.Cause(ctx))
		<-w.claim.done
		if statusOf(w.claim.outcome) != wire.Matched { // to leave a job that has come would cost it an attempt
			return context.Cause(ctx)
		}
	}
	if queue.IsClosed(w.claim.accepted) || statusOf(w.claim.outcome) == wire.Timeout {
		return nil
	}
	_, _, err := w.claim.grant(ctx)
	return err
}

func (c *Client) hasQueue(ctx context.Context, name string) (bool, error) {
	for cursor := ""; ; {
		page, err := c.List(ctx, ListRequest{Queue: name, Cursor: cursor, Limit: 1})
		cursor = member(page, "next").Content()
		if found := hasElements(page, "waits"); found || cursor == "" {
			return found, err
		}
	}
}

func hasElements(answer []byte, list string) bool {
	elements := member(answer, list)
	return !elements.IsNull() && elements != "[]"
}

// Next returns the oldest job that no worker holds. If ctx ends first it returns
// the cause, and the request goes on. [ErrCancelled] says that the queue was ended,
// or that another worker has taken this one's name.
func (w *Worker) Next(ctx context.Context) (*Job, error) {
	if w.earlier != nil {
		if job, err := w.nextEarlier(ctx); !errors.Is(err, errGap) {
			return job, err
		}
		w.gap = true
	}
	for {
		if w.claim == nil && w.closed {
			return nil, ErrClosed
		}
		if w.claim == nil && !w.deadline.IsZero() && time.Now().After(w.deadline) {
			return nil, ErrTimeout
		}
		if w.claim == nil && w.endedDuringJob(ctx) {
			return nil, ErrCancelled
		}
		if w.claim == nil {
			w.claim = w.client.newClaim(w.request, w.deadline)
		}
		select {
		case <-w.claim.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		h, reply, err := w.claim.grant(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		w.claim = nil
		switch {
		case err == nil:
			reply.Gap = reply.Gap || w.gap
			w.gap = false
			w.latest = h
			return &Job{Hold: h, Reply: reply, Attempt: int(member(reply.JSON, "attempt").Number())}, nil
		case errors.Is(err, ErrTimeout): // the worker's own, or the waiter's default
		case errors.Is(err, ErrNotHeld): // it ran out before it could be used
		default:
			return nil, err
		}
	}
}

// endedDuringJob reports whether the queue was ended while this worker was busy.
// It then had no request to be cancelled, and its next would create the queue again.
func (w *Worker) endedDuringJob(ctx context.Context) bool {
	if w.latest == nil || !w.latest.refused.Load() {
		return false
	}
	exists, err := w.client.hasQueue(ctx, w.request.get("queue").Content())
	return err == nil && !exists
}

// Deadline reports when the request's Timeout ends the worker, if it has one.
func (w *Worker) Deadline() (time.Time, bool) { return w.deadline, !w.deadline.IsZero() }

// Close stops asking for jobs; the queue goes on collecting. If a job was already on its
// way, [Worker.Next] still returns it. Otherwise it goes out again when its lease runs out.
func (w *Worker) Close() {
	w.closed = true
	if w.claim != nil {
		w.claim.withdraw(ErrClosed)
		<-w.claim.done
	}
	if w.earlier != nil {
		w.earlier.conn.Disconnect()
	}
}

// EndQueue ends one of this user's queues, and drops its jobs. It reports whether there was one.
func (c *Client) EndQueue(ctx context.Context, name string) (found bool, err error) {
	if err := checkText([]string{name}); err != nil {
		return false, err
	}
	answer, err := c.call(ctx, wire.OpCancel, fields{"queue": quote(name), "ack": jsonTrue})
	return member(answer, "cancelled").Number() > 0, err
}
