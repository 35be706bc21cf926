package client

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A claim is one request for a hold. Unlike a wait it misses nothing by being sent
// again, so it goes on through reconnections and restarts.
type claim struct {
	client   *Client
	request  fields
	deadline time.Time // zero if the waiter's default applies

	ctx      context.Context // ends when it is to be withdrawn
	withdraw context.CancelCauseFunc
	accepted chan struct{} // closed once a waiter has taken it
	done     chan struct{} // closed once the rest is set

	sent    time.Time // when the request that brought the outcome left
	outcome []byte
	err     error
}

// newClaim sends a request for a hold, which has no id or timeout yet.
func (c *Client) newClaim(request fields, deadline time.Time) *claim {
	cl := &claim{
		client: c, request: maps.Clone(request), deadline: deadline,
		accepted: make(chan struct{}), done: make(chan struct{}),
	}
	cl.request["id"] = quote(newName())
	cl.ctx, cl.withdraw = context.WithCancelCause(c.ctx)
	if !c.spawn(cl.run) {
		cl.err = ErrClosed
		close(cl.done)
	}
	return cl
}

func (cl *claim) run() {
	defer close(cl.done)
	defer cl.withdraw(nil)
	unanswered := "" // the reply topic of a sending whose outcome may have been lost
	for {
		l, err := cl.client.reachFirst(cl.ctx)
		if err == nil && unanswered != "" {
			err = cl.recover(l, unanswered)
		}
		if err == nil && cl.outcome == nil {
			unanswered = l.replyTo
			err = cl.send(l, l.replyTo, cl.timeout())
		}
		switch {
		case cl.outcome != nil:
			return
		case cl.ctx.Err() != nil:
			cl.err = context.Cause(cl.ctx)
			return
		case cl.client.isFinal(err), cl.isLate():
			cl.err = err
			return
		}
		pause(cl.ctx, resumePause)
	}
}

func (cl *claim) isLate() bool { return !cl.deadline.IsZero() && time.Now().After(cl.deadline) }

// timeout is what is left. The least still takes a hold that is free.
func (cl *claim) timeout() time.Duration {
	if cl.deadline.IsZero() {
		return 0
	}
	return max(time.Until(cl.deadline).Round(time.Millisecond), time.Millisecond)
}

// recover asks for a hold that was given on an earlier link. Otherwise it would stay
// taken until its lease ran out, and cost a job an attempt. No request stays on that
// link's reply topic, which no will of this link cancels.
func (cl *claim) recover(l *link, replyTo string) error {
	if replyTo != l.replyTo {
		if err := l.subscribe(cl.ctx, replyTo); err != nil {
			return err
		}
	}
	if _, err := l.call(cl.ctx, wire.OpCancel, cancelRequest(replyTo, cl.request.get("id").Content())); err != nil {
		return err
	}
	err := cl.send(l, replyTo, time.Millisecond)
	if status := statusOf(cl.outcome); status == wire.Timeout || status == wire.Cancelled {
		cl.outcome = nil
	}
	return err
}

// send sees the request through on one link. It sets the outcome, or returns why there is none.
func (cl *claim) send(l *link, replyTo string, timeout time.Duration) error {
	request := maps.Clone(cl.request)
	if timeout > 0 {
		request["timeout"] = quote(timeout.String())
	}
	w, err := cl.client.newWait(request.encode())
	if err == nil {
		err = cl.client.reserveID(cl.ctx, w)
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(cl.ctx, w.abandon)()
	cl.sent = time.Now()
	if !cl.client.spawn(func() { w.runOnce(l, replyTo) }) {
		w.leave(ErrClosed)
	}
	select {
	case <-w.armed:
	case <-w.gone:
	}
	if queue.IsClosed(w.armed) && !queue.IsClosed(cl.accepted) {
		close(cl.accepted)
	}
	<-w.gone

	outcome, _, err := w.take()
	switch status := statusOf(outcome); {
	case outcome == nil:
		return err
	case status == wire.Interrupted:
		_, err = decodeReply(outcome)
		return err
	case status == wire.Cancelled && (cl.ctx.Err() != nil || l.ctx.Err() != nil): // by this client, then
		return errors.Join(context.Cause(cl.ctx), context.Cause(l.ctx))
	}
	cl.outcome = outcome
	return nil
}

// grant returns the hold of a claim that is done, ready to act on.
func (cl *claim) grant(ctx context.Context) (*Hold, Reply, error) {
	if cl.outcome == nil {
		return nil, Reply{}, cl.err
	}
	reply, err := decodeReply(cl.outcome)
	if err != nil {
		return nil, reply, err
	}
	h := cl.client.newHold(cl.outcome, cl.sent)
	if err := h.begin(ctx); err != nil {
		return nil, Reply{}, err
	}
	return h, reply, nil
}

// deadlineIn returns the zero time for no timeout.
func deadlineIn(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}
