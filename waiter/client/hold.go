package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// ErrNotHeld is the [ErrInterrupted] of a hold that has ended, or may soon: its
// lease could not be renewed in time, or someone else ended it.
var ErrNotHeld = interrupted("the hold has ended")

// errReleased is the cause of a hold's context once its holder has let go.
var errReleased = errors.New("the hold was released")

// A hold is renewed after a quarter of its lease, and given up with a fifth left,
// which is its holder's time to stop.
const (
	renewalsPerLease = 4
	marginsPerLease  = 5
)

// A Hold is a slot of a lock, or a job of a queue. It renews itself, through
// reconnections, until it is released or the client is closed.
type Hold struct {
	// Fence is greater than that of every earlier hold. Publish under it, and
	// the waiter refuses the message once the hold has ended.
	Fence uint64
	// Lease is how long the hold lasts without a renewal.
	Lease time.Duration
	// Slot is a lock's, from 0.
	Slot int

	client  *Client
	ctx     context.Context
	end     context.CancelCauseFunc
	expires atomic.Pointer[time.Time]
	renewer chan struct{} // closed once renewing has stopped
	refused atomic.Bool   // the waiter has said that it is not held
	isJob   bool
	ack     func(failed bool) error // takes the place of a release, for a match that format 2 stored
	spare   *Client                 // a second connection, once the client's own has let a request down
}

// newHold reads a grant. sent is when its request was, from which the lease counts.
func (c *Client) newHold(outcome []byte, sent time.Time) *Hold {
	h := &Hold{
		Lease:   wire.Seconds(member(outcome, "lease").Number()).Duration(),
		Slot:    int(member(outcome, "slot").Number()),
		client:  c,
		isJob:   !member(outcome, "seq").IsNull(),
		renewer: make(chan struct{}),
	}
	h.Fence, _ = strconv.ParseUint(string(member(outcome, "fence")), 10, 64) // the waiter refuses 0
	h.expires.Store(new(sent.Add(h.Lease)))
	return h
}

// Context ends when the hold is released or, with the cause [ErrNotHeld], when it
// is lost. If it cannot be renewed, that is with a fifth of its lease still left.
func (h *Hold) Context() context.Context { return h.ctx }

// Expires returns the moment until which the hold is certain, unless someone ends it.
// Each renewal moves it.
func (h *Hold) Expires() time.Time { return *h.expires.Load() }

// Release ends the hold, and finishes a job. It tries, through reconnections, until
// the waiter has stored that or ctx ends. [ErrNotHeld] says that it had ended before.
// After any error a job may go out again.
//
// ctx may be the hold's own Context. It then tries for one lease.
func (h *Hold) Release(ctx context.Context) error { return h.release(ctx, false) }

func (h *Hold) release(ctx context.Context, failed bool) error {
	h.end(errReleased)
	if h.ack != nil {
		return h.ack(failed)
	}
	if errors.Is(context.Cause(ctx), errReleased) { // ctx has ended only because of this call
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), h.Lease)
		defer cancel()
	}
	<-h.renewer
	defer h.closeSpare()
	request := fields{}
	if failed {
		request["failed"] = jsonTrue
	}
	_, tries, err := h.insist(ctx, wire.OpRelease, request)
	switch {
	case tries == 1 || !errors.Is(err, ErrNotHeld):
		return err
	case h.isJob && time.Now().After(h.Expires()):
		return interrupted("it is unknown whether the release came before the lease ran out")
	default: // an earlier try may have ended it
		return nil
	}
}

// begin makes the hold safe to act on, and keeps it so. One that was long in
// coming may have run out already, so it is renewed first.
func (h *Hold) begin(ctx context.Context) error {
	for !time.Now().Before(h.renewalDue()) {
		if err := h.renew(ctx); err != nil {
			h.closeSpare()
			return err
		}
		if h.left() > 0 {
			break
		}
	}
	h.ctx, h.end = context.WithCancelCause(h.client.ctx)
	if !h.client.spawn(h.keep) {
		h.closeSpare()
		return ErrClosed
	}
	return nil
}

func (h *Hold) renewalDue() time.Time { return h.Expires().Add(h.Lease/renewalsPerLease - h.Lease) }

// left is how long its holder may go on acting.
func (h *Hold) left() time.Duration { return time.Until(h.Expires()) - h.Lease/marginsPerLease }

// keep renews the hold until it ends.
func (h *Hold) keep() {
	defer close(h.renewer)
	defer h.closeSpare()
	giveUp := time.AfterFunc(h.left(), func() { h.end(notHeld("its lease could not be renewed in time")) })
	defer giveUp.Stop()
	for {
		select {
		case <-time.After(time.Until(h.renewalDue())):
		case <-h.ctx.Done():
			return
		}
		if err := h.renew(h.ctx); err != nil {
			h.end(err)
			return
		}
		giveUp.Reset(h.left())
	}
}

func (h *Hold) renew(ctx context.Context) error {
	sent, _, err := h.insist(ctx, wire.OpRenew, fields{})
	if err == nil {
		h.expires.Store(new(sent.Add(h.Lease)))
	}
	return err
}

// insist sends a request about the hold until it has an answer. It returns when
// the one that was answered left.
func (h *Hold) insist(ctx context.Context, op wire.Op, request fields) (sent time.Time, tries int, err error) {
	ctx, release := within(ctx, h.client.ctx)
	defer release()
	request["fence"] = strconv.AppendUint(nil, h.Fence, 10)
	for tries = 1; ; tries++ {
		sent = time.Now()
		err = h.try(ctx, op, request, tries)
		if r, ok := errors.AsType[*RejectedError](err); ok && r.Code == string(wire.NotHeld) {
			h.refused.Store(true)
			return sent, tries, ErrNotHeld
		}
		if err == nil || isRejection(err) {
			return sent, tries, err
		}
		if !pause(ctx, resumePause) {
			return sent, tries, context.Cause(ctx)
		}
	}
}

// try sends a request once. A link that died in silence takes longer to show it than
// a lease lasts, so each try after the first has a new connection, to the next broker
// if there are several, and more time.
func (h *Hold) try(ctx context.Context, op wire.Op, request fields, tries int) error {
	patience := max(h.Lease/renewalsPerLease, resumePause) * time.Duration(tries)
	ctx, cancel := context.WithTimeout(ctx, min(patience, h.client.answer))
	defer cancel()
	if tries > 1 {
		settings := h.client.settings
		settings.brokers = settings.brokers.after(h.via().broker.Load())
		settings.headStart = min(settings.headStart, patience/4)
		settings.Name = ""
		h.closeSpare()
		spare, err := connect(ctx, settings)
		if err != nil {
			return err
		}
		h.spare = spare
	}
	l, err := h.via().reachFirst(ctx)
	if err == nil {
		_, err = l.call(ctx, op, request)
	}
	return err
}

// via returns the client that carries the hold's requests.
func (h *Hold) via() *Client { return cmp.Or(h.spare, h.client) }

// closeSpare does not wait, since leaving a dead link takes time that a lease does not have.
func (h *Hold) closeSpare() {
	if h.spare != nil && !h.client.spawn(h.spare.Close) {
		h.spare.Close()
	}
	h.spare = nil
}

func notHeld(why string) error { return fmt.Errorf("%w: %s", ErrNotHeld, why) }
