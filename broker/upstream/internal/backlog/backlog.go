// Package backlog reads what a broker has kept in the waiter's persistent session, and
// goes on reading until the new session has its subscriptions. No message is read
// twice, and none from before the waiter left.
//
// Three connections see one order of messages, and each reads its own stretch:
//
//	the old session, resumed   from its own offline   to the first seam
//	a temporary connection     from the first seam    to the second
//	the new session            from the second seam
//
// A seam is a message that two of them get. The temporary connection covers the time in
// which the old session is wiped, which is the only way to be rid of subscriptions that
// a crash has left unknown.
//
// What precedes the offline may have been handled already. If the offline is not there,
// the broker may have gone back to an older copy of the session, and nothing of it is read.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// The payloads of the seams.
const (
	firstSeam  = "first"
	secondSeam = "second"
)

// filtersPerPacket keeps a SUBSCRIBE small.
const filtersPerPacket = 64

// ErrIncomplete means that the old session was reached, but not read to its end.
var ErrIncomplete = errors.New("the backlog was cut short")

var errSeamLost = errors.New("a loop-back message was dropped")

// A Plan says what to read. Calls of its functions never overlap, except those of IsStart.
type Plan struct {
	Dialer  loopback.Dialer
	Main    *loopback.Conn // of the new session; it has yet to connect
	Filters []string       // what the stored waits need
	// MayRepeat says that the old session may have overlapping subscriptions, each of which gets a copy.
	MayRepeat bool

	IsStart func(mqttconn.Message) bool // it is the old session's offline
	Started func()                      // comes before the first Offer
	Offer   func(mqttconn.Message)
	Missed  func() // messages may be missing at this point
}

// A Reader has read the old session, and reads on until [Reader.Finish]. A nil one has nothing to read.
type Reader struct {
	plan      Plan
	temporary *stretch
	finished  chan struct{} // closed once the main connection is at its seam
	reading   atomic.Bool
}

func (p *Plan) seamTopic() string { return p.Main.Loop + "/seam/" + loopback.MarkLevel }

func (p *Plan) isSeam(which string) func(mqttconn.Message) bool {
	topic := p.seamTopic()
	return func(m mqttconn.Message) bool { return m.Topic == topic && string(m.Payload) == which }
}

// Read returns once the old session has been read, or nil if the broker has none.
// The caller then calls [Forget], connects Main and subscribes.
func Read(ctx context.Context, p Plan) (*Reader, error) {
	resumed := p.Dialer.Options()
	resumed.Persistent = true
	old := newStretch(ctx, &p, resumed, p.IsStart, p.isSeam(firstSeam))
	old.started, old.mayRepeat = p.Started, p.MayRepeat
	defer old.Disconnect()
	if err := old.OpenSide(old.hear); err != nil || !old.Terms().SessionPresent {
		return nil, err
	}

	next := newStretch(ctx, &p, p.Dialer.SideOptions(), p.isSeam(firstSeam), p.isSeam(secondSeam))
	next.started = func() { _ = next.Until(old.done, errSeamLost) } // a failure ends the connection
	if err := handOver(&p, old, next); err != nil {
		next.Close()
		old.Close()
		p.Missed()
		return nil, fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	r := &Reader{plan: p, temporary: next, finished: make(chan struct{})}
	r.reading.Store(true)
	return r, nil
}

// handOver sends the seam only once both queues are empty, since a full one would drop it.
func handOver(p *Plan, old, next *stretch) error {
	if err := old.Require(p.seamTopic()); err != nil {
		return err
	}
	if err := old.RoundTrip(); err != nil {
		return err
	}
	if err := next.OpenSide(next.hear); err != nil {
		return err
	}
	for filters := range slices.Chunk(append(p.Filters, p.seamTopic()), filtersPerPacket) {
		if err := next.Await(next.Subscribe(1, filters...)); err != nil { // the new session reports refusals
			return err
		}
	}
	if err := next.RoundTrip(); err != nil {
		return err
	}
	next.Publish(p.seamTopic(), 1, false, []byte(firstSeam))
	return old.Until(old.done, errSeamLost)
}

// Forget has the broker drop the session, with its subscriptions and its queue.
func Forget(ctx context.Context, d loopback.Dialer) error {
	c := mqttconn.New(ctx, d.Options())
	defer c.Disconnect()
	return c.Connect(func(mqttconn.Message) {})
}

// IsReading reports whether the main connection's handler must leave messages to the reader.
func (r *Reader) IsReading() bool { return r != nil && r.reading.Load() }

// Hear takes each message of the main connection. At its seam, it waits for the reader to get there too.
func (r *Reader) Hear(m mqttconn.Message) {
	if !r.IsReading() || !r.plan.isSeam(secondSeam)(m) {
		return
	}
	err := r.temporary.Until(r.temporary.done, errSeamLost)
	r.temporary.Disconnect()
	if err != nil {
		r.plan.Missed()
	}
	r.reading.Store(false)
	close(r.finished)
}

// Finish hands over to the main connection, which has all of its subscriptions.
func (r *Reader) Finish() error {
	if r == nil {
		return nil
	}
	main := r.plan.Main
	if err := main.RoundTrip(); err != nil {
		return err
	}
	main.Publish(r.plan.seamTopic(), 1, false, []byte(secondSeam))
	return main.Until(r.finished, errSeamLost)
}

// Close returns once nothing more is offered.
func (r *Reader) Close() {
	if r != nil {
		r.temporary.Close()
	}
}
