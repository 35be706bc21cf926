package broker

// This file is the embedded broker as one bridge sees it.

import (
	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A runningBridge is a bridge, and its [bridge.Local].
type runningBridge struct {
	*bridge.Bridge
	server  *server
	config  config.Bridge
	session *session.Session
	hearing *waiter.Hearing
}

func (b *runningBridge) Limits() *limits.Limits              { return b.server.limits() }
func (b *runningBridge) Connect() bridge.Queue               { return newBridgeQueue(b.session) }
func (b *runningBridge) FarSession() *saved.FarSession       { return b.session.FarSession() }
func (b *runningBridge) SetFarSession(far *saved.FarSession) { b.session.SetFarSession(far) }
func (b *runningBridge) Arrivals() []byte                    { return b.session.Arrivals() }
func (b *runningBridge) ForgetArrivals()                     { b.session.ForgetArrivals() }
func (b *runningBridge) Hearing(refused []class.Filter)      { b.hearing.Hearing(refused) }
func (b *runningBridge) Deaf()                               { b.hearing.Deaf() }
func (b *runningBridge) Missed(f []class.Filter, why string) { b.hearing.Missed(f, why) }

// Publish drops what is refused for good, since the far side would only send it again.
func (b *runningBridge) Publish(m bridge.Message, kind bridge.Kind) (stored func() error) {
	s := b.server
	p := session.Publish{Topic: m.Topic, Payload: m.Payload, Properties: m.Properties, QoS: m.QoS, Retain: m.Retain}
	p.Arrival = m.Arrival
	if m.MayRepeat {
		p.ArmedBefore = b.hearing.Began
	}
	if !m.Expires.IsZero() {
		p.Expiry = wire.ExpiryInterval(m.Expires)
	}
	switch kind {
	case bridge.Replayed:
		p.Replay = session.Replayed
	case bridge.Unflagged: // or the value that was replayed would go stale
		p.Retain = s.retainedOn(m.Topic) != nil
	}
	r := host{s}.Publish(b.session, &p)
	s.Flush()
	if r.Refusal == nil {
		r.Pace(b.session, m.QoS > 0)
		return r.Wait
	}
	s.sessions.Refused(stats.Publish, session.CodeOf(r.Refusal), b.session.Party())
	if s.diskFailure() != nil {
		return func() error { return session.CodeOf(r.Refusal) }
	}
	return nil
}

// retainedOn returns a topic's retained message, or nil.
func (s *server) retainedOn(topic string) (found *route.Message) {
	exact, _ := class.FromTopicFilter(topic) // every topic is a filter
	s.retained.Replay(exact, func(m *route.Message) bool {
		found = m
		return false
	})
	return found
}

// retainAcrossBridges is retain, which for a topic that crosses a bridge both ways
// also keeps a change made here from being undone by one that it passed on the way.
func (s *server) retainAcrossBridges(
	d *outbox.Dispatch, from *sender, p *session.Publish, m *route.Message,
) link.Receipt {
	topic := m.Class.Topic()
	if !s.bridges.anyTwoWay(topic) {
		return s.retain(d, from, p, m)
	}
	s.bridges.twoWay.Lock()
	defer s.bridges.twoWay.Unlock()
	switch overruled := s.bridges.overrule(from.session, topic, p.Replay); {
	case !overruled:
		return s.retainAndNote(d, from, p, m)
	case p.Replay == session.Replayed:
		return link.Receipt{}
	}

	// Waits and subscribers get the message, and then the value that stands.
	standing := s.retainedOn(topic)
	if standing == nil {
		standing = (&route.Message{Class: m.Class, QoS: 1, Retain: true}).Keep()
	}
	r := s.retainAndNote(d, from, p, m)
	again := s.retainAndNote(new(s.pool.Dispatch()), from, &session.Publish{Replay: session.Replayed}, standing)
	r.AfterAll(&again)
	return r
}

func (s *server) retainAndNote(d *outbox.Dispatch, from *sender, p *session.Publish, m *route.Message) link.Receipt {
	r := s.retain(d, from, p, m)
	if r.Refusal == nil {
		s.bridges.noteChange(from.session, m.Class.Topic())
	}
	return r
}

// noteChange tells the bridges that a retained message is queued for them. from may be nil.
func (bs *bridges) noteChange(from *session.Session, topic string) {
	for _, b := range bs.list() {
		if b.session != from && b.Changes.Concern(topic) {
			b.Changes.Queued(topic)
		}
	}
}

func (bs *bridges) anyTwoWay(topic string) bool {
	for _, b := range bs.list() {
		if b.Changes.Concern(topic) {
			return true
		}
	}
	return false
}

// overrule reports whether a retained message has come over a bridge that still has one to send on its topic.
func (bs *bridges) overrule(from *session.Session, topic string, replay session.Replay) bool {
	for _, b := range bs.list() {
		if b.session != from {
			continue
		}
		if from.Outbox.Len() == 0 {
			b.Changes.QueueIsEmpty()
		}
		if replay == session.Replayed {
			return b.Changes.Overrule(topic, bridge.Replayed)
		}
		return b.Changes.Overrule(topic, bridge.Live)
	}
	return false
}

// recallChanges tells a new bridge of the retained messages that its queue holds.
func (b *runningBridge) recallChanges() {
	if !b.Changes.Any() {
		return
	}
	err := b.session.Outbox.EachQueued(func(m *route.Message, e route.Envelope) {
		if topic := m.Class.Topic(); e.Retain && b.Changes.Concern(topic) {
			b.Changes.Queued(topic)
		}
	})
	if err != nil {
		b.server.Log.Error("a bridge's stored queue cannot be read", "bridge", b.config.Name, "error", err)
	}
}
