package upstream

// This file is what changes for a waiter that serves under a lease. The messages of
// upstream.subscribe come from a stream. And since the lease may be lost unnoticed,
// a reply leaves only after a write that began after its request came.

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/cluster"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// longestOffline is how long a waiter keeps the lease while the broker does not take it,
// or the stream of messages gives it nothing. The next term makes that stream anew if it was deleted.
const longestOffline = 30 * time.Second

var (
	errStandsBy  = errors.New("this waiter stands by; ask the one that has the lease, whose /readyz says 200")
	errElsewhere = errors.New("what is published there does not reach JetStream; " +
		"upstream.url and upstream.jetstream.url must lead to one cluster of NATS, and one account")
	errOffline = errors.New("it could not go online at the upstream broker, or read the stream of messages, " +
		"and has given up the lease")
)

// A term is one time that the lease is held.
type term struct {
	remote   *remote
	journal  *cluster.Journal
	messages *cluster.Messages
	trees    cluster.Trees
	caughtUp chan struct{} // the outage's messages have been offered

	trialTopic string      // which the stream catches too
	caught     atomic.Bool // a message on that

	// The writes that follow the latest request, and the latest request or message.
	afterRequests, afterAll atomic.Pointer[store.Commit]
}

func newTerm(r *remote, journal *cluster.Journal) *term {
	// NATS would fail the trial during an election, and that would end the stored waits that ask for retained messages.
	r.prober.Faithful = true
	return &term{
		remote:   r,
		journal:  journal,
		messages: journal.Messages(),
		trees:    cluster.TreesOf(r.upstream.Subscribe),
		caughtUp: make(chan struct{}),

		trialTopic: loopback.Topic(r.prefix, "stream"),
	}
}

// awaitEnd returns why the term is over, or nil if ctx ends first.
func (t *term) awaitEnd(ctx context.Context) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for offline := time.Duration(0); offline < longestOffline; offline += time.Second {
		select {
		case <-tick.C:
		case <-t.journal.Context().Done():
			return t.journal.Err()
		case <-ctx.Done():
			return nil
		}
		hears := t.messages.Lag() <= maxLag
		if hears && (t.remote.online.Load() != nil || !t.journal.Lagging() && t.isReplaying()) {
			offline = 0
		}
	}
	return errOffline
}

func (t *term) isReplaying() bool { return !queue.IsClosed(t.caughtUp) }

func (t *term) isLagging() bool { return t.journal.Lagging() || t.messages.Lag() > maxLag }

func (t *term) readMessages(ctx context.Context) {
	t.messages.Read(ctx, t.trees.With(t.trialTopic), int64(t.remote.limits().MaxStoredBytes), t)
}

// Offer is for [cluster.Reader].
func (t *term) Offer(topic string, payload []byte, at time.Duration) {
	if topic == t.trialTopic {
		t.caught.Store(true)
		return
	}
	r := t.remote
	t.afterAll.Store(t.journal.Next())
	if len(payload) > int(r.limits().MaxPacketSize) {
		r.rejectForOversize(topic)
		return
	}
	m, ok := r.messageOf(topic, payload)
	if !ok {
		return
	}
	if s := r.online.Load(); s != nil {
		s.lookups.HearLive(m)
	}
	r.noteHeard(&m)
	if t.isReplaying() { // no marks went with it, so the message before may be missing
		m.ArmedBefore = r.service.Store.Now()
	}
	r.waiter.OfferFromStream(m, at)
}

// CaughtUp is for [cluster.Reader].
func (t *term) CaughtUp() {
	t.remote.waiter.EndReplay()
	close(t.caughtUp)
}

// Missed is for [cluster.Reader].
func (t *term) Missed(sign string) {
	r := t.remote
	r.stats.UpstreamGaps.Add(1)
	r.log.Error("JetStream has missed messages, or may have; waits are interrupted, "+
		"and durable ones will report a gap", "sign", sign)
	if r.online.Load() == nil { // durable waits and queues get the stream's messages even then
		r.waiter.Suspend()
	}
	if s := r.online.Load(); s != nil {
		s.interruptWaits()
	}
}

// interruptWaits is for a loss that is over by the time it is known.
func (s *session) interruptWaits() {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.waiter.Suspend()
	if s.losses.serving && !s.losses.dropping {
		s.waiter.Resume()
	}
}

// awaitMessages returns once all that the stream has been given so far is offered.
func (t *term) awaitMessages(ctx context.Context) error {
	back := make(chan struct{})
	t.messages.Mark(func() { close(back) })
	select {
	case <-back:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// tryStream fails unless the stream catches what is published on this session's broker.
// If it did not, every wait would time out, and every silent one be met.
func (s *session) tryStream() error {
	const trials = 5
	s.term.caught.Store(false)
	for range trials {
		s.Conn.Publish(s.term.trialTopic, 0, false, nil)
		if err := s.RoundTrip(); err != nil {
			return err
		}
		if err := s.term.awaitMessages(s.Context()); err != nil || s.term.caught.Load() {
			return err
		}
	}
	return errElsewhere
}

// The methods from here on take nil for a waiter without jetstream.

// streams reports whether a topic's messages come from the stream, and not from the broker.
func (t *term) streams(topic string) bool { return t != nil && t.trees.Have(topic) }

// confirm fails unless this waiter has had the lease at some moment since the call.
func (t *term) confirm() error {
	if t == nil {
		return nil
	}
	return t.journal.Next().Wait()
}

// awaitReplay returns once a session may begin.
func (t *term) awaitReplay(ctx context.Context) error {
	if t == nil {
		return nil
	}
	select {
	case <-t.caughtUp:
		return t.confirm() // or else connecting would cut off the waiter that serves
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// wasTaken reports whether another waiter is known to have the lease.
func (t *term) wasTaken() bool { return t != nil && errors.Is(t.journal.Err(), cluster.ErrTaken) }

// writeBefore returns the write that a reply or copy must follow, if any. For "armed" that
// stores the place in the stream too, so that no takeover offers the wait an earlier message.
func (t *term) writeBefore(status wire.Status) *store.Commit {
	switch {
	case t == nil:
		return nil
	case status == wire.Armed:
		return t.afterAll.Load()
	default:
		return t.afterRequests.Load()
	}
}

// nextWrite returns one that has yet to begin, if there is a lease.
func (t *term) nextWrite() *store.Commit {
	if t == nil {
		return nil
	}
	return t.journal.Next()
}

// mark is [loopback.Conn.Mark] through the stream as well. No message is offered during then.
func (s *session) mark(then func()) {
	if s.term == nil {
		s.Mark(then)
		return
	}
	s.term.messages.Mark(func() {
		s.Mark(func() { s.term.journal.Together(then) })
	})
}

// followsMessages reports whether a request must not overtake what was published before it.
func followsMessages(op wire.Op) bool { return op == wire.OpWait || op == wire.OpPublish }

func onlyLooks(op wire.Op) bool {
	return op == wire.OpList || op == wire.OpExplain || op == wire.OpTopics || op == wire.OpClients
}

// Lease is for [link.Leased].
func (r *remote) Lease() string {
	switch {
	case r.upstream.JetStream == nil:
		return ""
	case r.term == nil || r.term.journal.Err() != nil:
		return wire.LeaseStandby
	default:
		return wire.LeaseHeld
	}
}

// BeforeCall is for [link.Leased].
func (r *remote) BeforeCall(op wire.Op) error {
	switch {
	case r.upstream.JetStream == nil || onlyLooks(op):
		return nil
	case r.term == nil:
		return errStandsBy
	case op == wire.OpRenew:
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(r.term.journal.Context(), maxLag,
		errors.New("JetStream is not passing on messages; try again"))
	defer cancel()
	return cmp.Or(r.term.journal.Err(), r.term.awaitMessages(ctx))
}

// AfterCall is for [link.Leased].
func (r *remote) AfterCall(op wire.Op) error {
	if onlyLooks(op) {
		return nil
	}
	return r.term.confirm()
}
