package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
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
		mode, err := askMode(ctx, s)
		if err != nil {
			return nil, err
		}
		// On another broker a client id that can be guessed does harm: Mosquitto lets
		// any user take it, and NATS then discards the will, so the old waits stay.
		if mode != wire.Embedded {
			s.Name = ""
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

// askMode finds out how the waiter runs, on a connection that displaces none.
func askMode(ctx context.Context, s settings) (string, error) {
	s.Name = ""
	c, err := connect(ctx, s)
	if err != nil {
		return "", err
	}
	defer c.Close()
	l, err := c.reachWaiter(ctx)
	if err != nil {
		return "", err
	}
	return l.presence.Mode, nil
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
	return nil, fmt.Errorf("%w at %s: %w", ErrNoBroker, c.url, err)
}

func (c *Client) redial(ctx context.Context) (*link, error) {
	failure := errors.New("it did not answer in time")
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, failure
	}
	if c.Name != "" && c.current != nil {
		return c.current, context.Cause(c.current.ctx)
	}
	delay := 50 * time.Millisecond
	for c.current == nil || c.current.ctx.Err() != nil {
		l, err := c.dial(ctx)
		if err == nil {
			c.current = l
			break
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || c.isFinal(err) {
			return nil, err
		}
		if ctx.Err() == nil {
			failure = err
		}
		if !pause(ctx, delay) {
			return nil, failure
		}
		delay = min(2*delay, time.Second)
	}
	return c.current, nil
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
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			return nil, fmt.Errorf("%w on %s with the prefix %q", ErrNoWaiter, c.url, c.prefix)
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
