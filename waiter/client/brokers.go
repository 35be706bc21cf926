package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// brokers are the ways to one waiter, such as the nodes of a cluster. There is at least one.
type brokers []*url.URL

// parseBrokers reads a list with commas.
func parseBrokers(text string) (brokers, error) {
	var list brokers
	for entry := range strings.SplitSeq(text, ",") {
		u, err := parseBroker(strings.TrimSpace(entry))
		if err != nil && strings.Contains(text, ",") {
			return nil, fmt.Errorf("broker %d of the list: %w", len(list)+1, err)
		}
		if err != nil {
			return nil, err
		}
		list = append(list, u)
	}
	return list, nil
}

func (b brokers) String() string {
	names := make([]string, len(b))
	for i, u := range b {
		names[i] = u.String()
	}
	return strings.Join(names, ", ")
}

// from returns the same list, starting at first.
func (b brokers) from(first *url.URL) brokers {
	for i, u := range b {
		if u == first {
			return append(b[i:len(b):len(b)], b[:i]...)
		}
	}
	return b
}

// after returns the same list, ending at last.
func (b brokers) after(last *url.URL) brokers { return b.from(b.from(last)[1%len(b)]) }

var errSlow = errors.New("it did not answer in time")

// dialAny returns the first link that comes up. A paused node takes a connection and
// says nothing, so each broker has only a head start on the next.
func (c *Client) dialAny(ctx context.Context, order brokers) (*link, error) {
	if len(order) == 1 {
		return c.dialUntilUp(ctx, order[0], func() {})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan *link)
	failed := make(chan error, len(order))
	start := func(u *url.URL) <-chan struct{} {
		headStart, giveWay := context.WithTimeout(ctx, c.headStart)
		dial := func() {
			defer giveWay()
			l, err := c.dialUntilUp(ctx, u, giveWay)
			if err != nil {
				failed <- err
				return
			}
			select {
			case won <- l:
			case <-ctx.Done():
				l.end(errSlow)
				failed <- errSlow
			}
		}
		if !c.spawn(dial) {
			giveWay()
			failed <- ErrClosed
		}
		return headStart.Done()
	}

	failure := errSlow
	next, untried := start(order[0]), order[1:]
	for left := len(order); left > 0; {
		select {
		case l := <-won:
			return l, nil
		case <-next:
			next = nil
			if len(untried) > 0 {
				next, untried = start(untried[0]), untried[1:]
			}
		case err := <-failed:
			left--
			if c.isFinal(err) { // they all have the same logins
				return nil, err
			}
			if !isUntrusted(failure) && !errors.Is(err, errSlow) {
				failure = err
			}
		}
	}
	return nil, failure
}

// dialUntilUp dials one broker until ctx ends or there is no point, and reports each failed attempt.
func (c *Client) dialUntilUp(ctx context.Context, u *url.URL, failed func()) (*link, error) {
	failure := errSlow
	for delay := 50 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, time.Second) {
		l, err := c.dial(ctx, u)
		if err == nil || isUntrusted(err) || c.isFinal(err) {
			return l, err
		}
		if ctx.Err() == nil {
			failure = err
		}
		failed()
		pause(ctx, delay)
	}
	return nil, failure
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// moveOn ends a link whose broker answers but does not lead to the waiter, as a node
// that is cut off from its cluster. Without another broker, the link is the best there is.
func (l *link) moveOn() {
	if len(l.brokers) > 1 {
		l.end(interrupted("the waiter cannot be reached through %s", l.url))
	}
}

// turn is how long one broker of several has to show a waiter. It is nil if there is only one.
func (s *settings) turn() <-chan time.Time {
	if len(s.brokers) == 1 {
		return nil
	}
	return time.After(s.ConnectTimeout / time.Duration(len(s.brokers)))
}
