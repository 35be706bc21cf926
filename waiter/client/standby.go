package client

import (
	"context"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var errOnlyStandby = fmt.Errorf("%w that has the durable waits, locks and queues; a standby serves in its place",
	ErrNoWaiter)

// reachFirst is reachWaiter for what has begun with the waiter that stores it. A standby
// knows nothing of that, so it is not asked, and counts as no waiter.
func (c *Client) reachFirst(ctx context.Context) (*link, error) {
	late := time.After(c.ConnectTimeout)
	for {
		l, err := c.reachWaiter(ctx)
		if err != nil || !l.presence.Standby {
			return l, err
		}
		select {
		case <-l.ctx.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			return nil, errOnlyStandby
		}
	}
}

// requireFirst fails as the request for a new hold would, unless the waiter can give one.
func (c *Client) requireFirst(ctx context.Context) error {
	l, err := c.reachWaiter(ctx)
	if err == nil && l.presence.Standby {
		return reject(wire.ErrStandby.Code, "%s", wire.ErrStandby.Message)
	}
	return err
}

// missedTakeover reports whether a reply is a standby's refusal, on a link that has yet to hear of one.
func (l *link) missedTakeover(reply []byte) bool {
	if !queue.IsClosed(l.online) || l.presence.Standby || l.presence.Mode == wire.Embedded {
		return false
	}
	return statusOf(reply) == wire.Rejected && jsontext.Member(string(member(reply, "error")), "standby") == "true"
}
