package upstream

// This file publishes the plain messages of a request, under the waiter's own login.

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A command is what a letter has beside its topic and payload if a request published it.
type command struct {
	holding []wire.Fence
	expires time.Time // zero for never
	retain  bool
	settled func() // if set, it is called when the letter has left the outbox for good
}

// CannotForward keeps to upstream.publish, since a broker hangs up on a publish that
// it refuses, or drops it and says nothing.
func (r *remote) CannotForward(p *wire.Publication) *wire.Error {
	topic, s := p.Class.Topic(), r.online.Load()
	listed := r.service.Config().Upstream.Publish
	switch {
	case !slices.ContainsFunc(listed, func(f class.Filter) bool { return f.Matches(p.Class) }):
		return wire.Errorf(wire.Unsupported,
			"the waiter publishes only on what upstream.publish names, and not on %q",
			topic)
	case len(p.Payload) > r.room(topic):
		return wire.Errorf(wire.Limit, "the message on %q is over limits.max_packet_size (%s)",
			topic, r.limits().MaxPacketSize)
	case s != nil && s.Refuses(topic):
		return s.ErrTopic("topic", topic)
	}
	return nil
}

// Forward queues the messages, for this connection or the next.
func (r *remote) Forward(out *link.Sending) *wire.Error {
	letters := make([]letter, len(out.Publications))
	for i, p := range out.Publications {
		letters[i] = letter{
			topic:   p.Class.Topic(),
			payload: wire.Payload{Shared: p.Payload},
			after:   r.term.nextWrite(),
			command: &command{holding: out.Holding, expires: out.Expiry(&p), retain: p.Retain},
		}
	}
	letters[len(letters)-1].command.settled = out.Settled
	if !r.outbox.pushAll(letters, r.limits().MaxQueuedBytes) {
		return wire.Errorf(wire.Limit, "what the upstream broker has yet to take fills limits.max_queued_bytes")
	}
	return nil
}

// Lapsed recalls what was published under a fence, and has not left yet.
func (r *remote) Lapsed(fence wire.Fence) {
	o := r.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range o.letters.Len() {
		l, _ := o.letters.At(i)
		l.recalled = l.recalled || l.command != nil && slices.Contains(l.command.holding, fence)
	}
}

// isVoid reports whether it is too late for a letter, which then counts as dropped.
func (r *remote) isVoid(l *letter) bool {
	switch c := l.command; {
	case l.recalled:
		r.stats.Drops[stats.LeaseRanOut].Add(1)
		r.log.Warn("dropped a queued message whose sender's lease has run out", "topic", l.topic)
	case c != nil && !c.expires.IsZero() && time.Until(c.expires) <= 0:
		r.stats.Drops[stats.MessageExpired].Add(1)
		r.log.Warn("dropped a queued message that has expired", "topic", l.topic)
	default:
		return false
	}
	return true
}
