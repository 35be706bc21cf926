package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Wait is an armed wait. It lasts until its outcome, [Wait.Cancel] or
// [Client.Close], whatever becomes of the contexts passed to its methods.
type Wait struct {
	client *Client
	waitKey
	follow  bool
	timeout time.Duration

	ctx   context.Context // ends when no more replies are wanted
	stop  context.CancelCauseFunc
	armed chan struct{}
	gone  chan struct{}        // closed once the wait has ended and its id is free
	link  atomic.Pointer[link] // the one that it is on, or was last

	triggered      chan struct{} // closed once the waiter has said so
	changedRequest queue.Signal

	mu       sync.Mutex
	request  fields
	asking   chan struct{} // nil once the latest sending has had its answer
	sendings int
	resumed  bool
	deadline time.Time // zero if unknown
	unsure   bool      // what it resumed may have been its own unanswered sending
	stray    bool      // sending it again made a new wait, which nobody wants
	overdue  *time.Timer
	seq      uint64
	backlog  *queue.Queue[[]byte] // a follow's matches, by their bytes
	outcome  []byte               // the waiter's last word, or else
	failure  error                // why there will be none
	changed  chan struct{}
}

// Wait arms a wait and returns its outcome, as [Wait.Next] does. If ctx ends
// first the wait is cancelled, unless it is durable. A durable wait's outcome
// stays with the waiter: clear it with [Client.Cancel] once you have acted on it.
func (c *Client) Wait(ctx context.Context, r Request) (Reply, error) {
	if r.Follow {
		return Reply{}, reject(wire.BadRequest, "Wait returns one reply; to follow, use Arm and Next")
	}
	request, err := r.encode()
	if err != nil {
		return Reply{}, err
	}
	w, err := c.arm(ctx, request)
	if err != nil {
		return Reply{}, err
	}
	reply, err := w.Next(ctx)
	if err != nil && ctx.Err() != nil {
		w.abandon()
	}
	return reply, err
}

// Arm returns once the waiter has armed the wait, so that no later message can
// be missed. The context bounds only this call.
//
// If the answer to a durable request is lost, and sending it again finds the wait
// there, [Wait.Resumed] cannot be known. Arm then returns [ErrInterrupted], and the
// wait stays: arm it again to collect it, or cancel it to start afresh.
func (c *Client) Arm(ctx context.Context, r Request) (*Wait, error) {
	request, err := r.encode()
	if err != nil {
		return nil, err
	}
	return c.ArmJSON(ctx, request)
}

// ArmJSON is [Client.Arm] for a request in the protocol's own JSON. The client
// sets reply_to and ack, and id and explain unless they are given.
func (c *Client) ArmJSON(ctx context.Context, request []byte) (*Wait, error) {
	w, err := c.arm(ctx, request)
	if err == nil && w.isUnsure() {
		w.abandon()
		return nil, interrupted("the waiter's first answer was lost, "+
			"so it is unknown whether the durable wait %q was armed just now or earlier", w.id)
	}
	return w, err
}

func (c *Client) arm(ctx context.Context, request []byte) (*Wait, error) {
	w, err := c.newWait(request)
	if err != nil {
		return nil, err
	}
	l, err := c.reachWaiter(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.reserveID(ctx, w); err != nil {
		return nil, err
	}
	if !c.spawn(func() { w.run(l) }) {
		w.leave(ErrClosed)
	}
	select {
	case <-w.armed:
	case <-w.gone:
	case <-ctx.Done():
		w.abandon()
		return nil, context.Cause(ctx)
	}
	if !queue.IsClosed(w.armed) {
		_, err := w.Next(ctx)
		return nil, err
	}
	return w, nil
}

func (c *Client) newWait(request []byte) (*Wait, error) {
	f, err := parseFields(request)
	if err != nil {
		return nil, err
	}
	given, durable := f.get("id"), f.get("durable") == "true"
	id := given.Content()
	switch {
	case !given.IsString() && !given.IsNull():
		return nil, reject(wire.BadRequest, "id must be a string, in double quotes")
	case durable && id == "":
		return nil, reject(wire.BadRequest, "a durable wait needs an id, by which to collect its outcome")
	case durable && !f.get("reply_to").IsNull():
		return nil, reject(wire.BadRequest, "leave out reply_to; a durable wait's reply topic follows from its id")
	case id == "":
		id = newName()
	}
	f["id"], f["ack"] = quote(id), jsonTrue
	f.explainByDefault()
	return &Wait{
		client:  c,
		waitKey: waitKey{id, durable},
		request: f,
		follow:  f.get("follow") == "true",
		timeout: f.timeout(),
		backlog: queue.New[[]byte](c.backlog),
		armed:   make(chan struct{}),
		gone:    make(chan struct{}),
		changed: make(chan struct{}),

		triggered:      make(chan struct{}),
		changedRequest: queue.NewSignal(),
	}, checkID(id)
}

// explainByDefault has a timeout say its reason, unless the request decides that itself.
func (f fields) explainByDefault() {
	if f["explain"] == nil {
		f["explain"] = jsonTrue
	}
}

// reserveID keeps the id for this wait. A predecessor that is ending goes first, so
// that its last replies are not taken for this wait's.
func (c *Client) reserveID(ctx context.Context, w *Wait) error {
	for {
		c.mu.Lock()
		other := c.waits[w.waitKey]
		if other == nil {
			w.ctx, w.stop = context.WithCancelCause(c.ctx)
			c.waits[w.waitKey] = w
		}
		c.mu.Unlock()
		if other == nil {
			return nil
		}
		if other.ctx.Err() == nil {
			return reject(wire.IDInUse, "this client already has a pending wait with the id %q", w.id)
		}
		if err := other.awaitGone(ctx); err != nil {
			return err
		}
	}
}

// Resumed reports whether a durable wait existed before Arm, so that whatever
// should cause its message may already have been done. To do that at most once,
// do it only if Resumed is false, and arm an id from one process at a time.
func (w *Wait) Resumed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.resumed
}

// Deadline reports when the wait will time out, by this machine's clock. A
// resumed wait keeps its first deadline. It reports false if there is none, or
// if the waiter did not say.
func (w *Wait) Deadline() (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.deadline, !w.deadline.IsZero()
}

// Next returns the match, or an error for any other outcome: [ErrTimeout],
// [ErrCancelled], [ErrInterrupted] or a [*RejectedError]. Called again, it
// returns the same. If ctx ends first it returns the cause, and the wait goes on.
//
// With Follow it returns each match once and in order, and then the error that
// ended the wait. Up to 32 MiB of matches are held for a slow reader; beyond
// that the wait ends in ErrInterrupted, after those.
func (w *Wait) Next(ctx context.Context) (Reply, error) {
	for {
		payload, changed, err := w.take()
		switch {
		case payload != nil:
			return decodeReply(payload)
		case err != nil:
			return Reply{}, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Reply{}, context.Cause(ctx)
		}
	}
}

// Cancel ends the wait, unless an outcome got there first; [Wait.Next] tells
// which. It also clears a durable wait's stored outcome.
func (w *Wait) Cancel(ctx context.Context) error {
	w.stop(ErrCancelled)
	err := w.awaitGone(ctx)
	if err == nil && w.durable {
		_, err = w.client.Cancel(ctx, "", w.id)
	}
	return err
}

// abandon stops listening for the wait, which cancels it unless it is durable.
func (w *Wait) abandon() { w.stop(ErrCancelled) }

func (w *Wait) awaitGone(ctx context.Context) error {
	select {
	case <-w.gone:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
