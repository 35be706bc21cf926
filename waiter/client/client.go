package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Client is a connection to a broker, made again whenever it is needed.
type Client struct {
	settings
	ctx     context.Context // ends at Close
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	dialing chan struct{} // held by whoever uses or replaces current
	current *link
	broker  atomic.Pointer[url.URL] // that of current

	mu    sync.Mutex
	waits map[waitKey]*Wait
}

// A waitKey tells waits apart as the waiter does: by reply topic and id.
type waitKey struct {
	id      string
	durable bool
}

// Connect connects to the broker. The context bounds only this call. Whether a
// waiter is there shows at the first request, since [Client.PublishRaw] needs none.
func Connect(ctx context.Context, options Options) (*Client, error) {
	s, err := options.check()
	if err != nil {
		return nil, err
	}
	return connect(ctx, s)
}

func connect(ctx context.Context, s settings) (*Client, error) {
	if s.Name != "" {
		l, err := findWaiter(ctx, s)
		if err != nil {
			return nil, err
		}
		// On another broker a client id that can be guessed does harm: Mosquitto lets
		// any user take it, and NATS then discards the will, so the old waits stay.
		if l.presence.Mode != wire.Embedded {
			s.Name = ""
		} else {
			s.brokers = brokers{l.url} // two attempts under one client id would displace each other
		}
	}
	c := &Client{settings: s, dialing: make(chan struct{}, 1), waits: map[waitKey]*Wait{}}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	if _, err := c.reachBroker(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// findWaiter shows where and how the waiter runs, on a link that displaces none and has ended.
func findWaiter(ctx context.Context, s settings) (*link, error) {
	s.Name = ""
	c, err := connect(ctx, s)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.reachWaiter(ctx)
}

// Close cancels the waits that are not durable, and disconnects. Pending calls
// return [ErrClosed]. It takes a few seconds at most, and may be called again.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop(ErrClosed)
	c.mu.Unlock()
	c.workers.Wait()
}

// spawn runs work in a goroutine that Close waits for, unless it is too late.
func (c *Client) spawn(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.workers.Go(work)
	return true
}

// reachBroker returns a live link, dialling for up to ConnectTimeout.
func (c *Client) reachBroker(ctx context.Context) (*link, error) {
	ctx, release := within(ctx, c.ctx)
	defer release()
	trying, cancel := context.WithTimeout(ctx, c.ConnectTimeout)
	defer cancel()

	l, err := c.redial(trying)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil || c.isFinal(err):
		return l, err
	}
	return nil, fmt.Errorf("%w at %s: %w", ErrNoBroker, c.brokers, err)
}

func (c *Client) redial(ctx context.Context) (*link, error) {
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, errSlow
	}
	if c.Name != "" && c.current != nil {
		return c.current, context.Cause(c.current.ctx)
	}
	if c.current != nil && c.current.ctx.Err() == nil {
		return c.current, nil
	}
	order := c.brokers
	if c.current != nil {
		order = order.after(c.current.url)
	}
	l, err := c.dialAny(ctx, order)
	if err != nil {
		return nil, err
	}
	c.current = l
	c.broker.Store(l.url)
	return l, nil
}

// isFinal reports whether err is no reason to connect again.
func (c *Client) isFinal(err error) bool {
	return isRejection(err) || c.Name != "" && errors.Is(err, ErrInterrupted)
}

// reachWaiter returns a link on which the waiter has said that it is online.
func (c *Client) reachWaiter(ctx context.Context) (*link, error) {
	var late <-chan time.Time
	for {
		l, err := c.reachBroker(ctx)
		if err != nil {
			return nil, err
		}
		if late == nil {
			late = time.After(c.ConnectTimeout)
		}
		select {
		case <-l.online:
			return l, nil
		case <-l.ctx.Done():
		case <-c.turn():
			if len(l.window) == 0 { // or a raw publish would be cut short
				l.moveOn()
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			return nil, fmt.Errorf("%w on %s with the prefix %q", ErrNoWaiter, c.brokers, c.prefix)
		}
	}
}

// call sends the waiter a request that has one answer, and returns its JSON.
func (c *Client) call(ctx context.Context, op wire.Op, request fields) ([]byte, error) {
	l, err := c.reachWaiter(ctx)
	if err != nil {
		return nil, err
	}
	return l.call(ctx, op, request)
}

// within returns a context that also ends with scope, and for its cause.
func within(ctx, scope context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if scope.Err() != nil {
		cancel(context.Cause(scope))
	}
	detach := context.AfterFunc(scope, func() { cancel(context.Cause(scope)) })
	return ctx, func() { detach(); cancel(nil) }
}

// pause sleeps for about d, so that a fleet does not come back in step. It
// reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d/2 + rand.N(d)):
		return true
	case <-ctx.Done():
		return false
	}
}
