package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Lock lets only so many processes act at once.
type Lock struct {
	// Name is a class, in dot notation.
	Name string
	// Slots is how many may hold it at once. Zero means one.
	Slots int
	// Lease is how long the others wait for a holder that has died. Zero means 10 seconds.
	Lease time.Duration
	// Timeout is how long to wait for a slot. Zero leaves it to the waiter's default.
	Timeout time.Duration
}

// Lock waits for a slot, in order of arrival, and returns its hold. Act only while
// [Hold.Context] lasts, and then release it. After a lost connection or a restart of
// the service, it joins the line again. The context bounds only this call.
func (c *Client) Lock(ctx context.Context, l Lock) (*Hold, error) {
	if err := checkText([]string{l.Name}); err != nil {
		return nil, err
	}
	if l.Timeout < 0 {
		return nil, reject(wire.BadRequest, "the timeout is negative")
	}
	request := fields{"lock": quote(l.Name)}
	request.setCount("slots", l.Slots)
	request.setLease(l.Lease)
	deadline := deadlineIn(l.Timeout)
	if err := c.requireFirst(ctx); err != nil {
		return nil, err
	}
	for {
		cl := c.newClaim(request, deadline)
		stop := context.AfterFunc(ctx, func() { cl.withdraw(context.Cause(ctx)) })
		<-cl.done
		stop()
		if ctx.Err() != nil {
			cl.giveBack()
			return nil, context.Cause(ctx)
		}
		h, reply, err := cl.grant(ctx)
		if err != nil && ctx.Err() != nil { // during its first renewal
			cl.giveBack()
		}
		if errors.Is(err, ErrTimeout) && reply.Reason != "" {
			err = fmt.Errorf("%w: %s", err, reply.Reason)
		}
		if !errors.Is(err, ErrNotHeld) || cl.isLate() { // otherwise it ran out before it could be used
			return h, err
		}
	}
}

// giveBack releases a slot that came just as its request was withdrawn.
func (cl *claim) giveBack() {
	if statusOf(cl.outcome) != wire.Matched {
		return
	}
	ctx, cancel := context.WithTimeout(cl.client.ctx, cl.client.farewell)
	defer cancel()
	// At worst its lease runs out.
	_, _ = cl.client.call(ctx, wire.OpRelease, fields{"fence": []byte(member(cl.outcome, "fence"))})
}

func (f fields) setCount(name string, n int) {
	if n != 0 {
		f[name] = strconv.AppendInt(nil, int64(n), 10)
	}
}

func (f fields) setLease(lease time.Duration) {
	if lease != 0 {
		f["lease"] = quote(lease.String())
	}
}
