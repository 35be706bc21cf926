package broker

import (
	"fmt"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// mayReceive judges by the grants of this moment. The service's own topics never cross a bridge.
func mayReceive(settings *waiter.Settings, s *session.Session, c class.Class) bool {
	if s.IsBridge() && settings.Prefix.Reserves(c.Topic()) {
		return false
	}
	return s.User == session.BridgeUser || settings.Access.Rights(s.User).For(s.ClientID).MayReceive(c)
}

// MayReceive judges a queued message again, and for a reply also what it carries.
func (h host) MayReceive(s *session.Session, m *route.Message) bool {
	settings := h.Waiter.Settings()
	if !mayReceive(settings, s, m.Class) {
		return false
	}
	return !m.Reply || settings.Access.Open() || settings.Access.Rights(s.User).MayRead(sourcesOf(s, m))
}

// Substitute tells a reply's reader that it is withheld, so that it does not wait for ever.
func (h host) Substitute(s *session.Session, m *route.Message, room int) *route.Message {
	if !m.Reply || !mayReceive(h.Waiter.Settings(), s, m.Class) {
		return nil
	}
	payload, ok := sourcesOf(s, m).Withhold(m.Payload, room)
	if !ok {
		return nil
	}
	return &route.Message{Class: m.Class, Payload: payload, Properties: m.Properties, QoS: m.QoS, Reply: true}
}

func sourcesOf(reader *session.Session, reply *route.Message) wire.Sources {
	if reply.Sources == nil {
		return wire.SourcesOf(reply.Payload, reader.ClientID)
	}
	return reply.Sources
}

// subscribers visits those who are to get a message. from is nil for the service's own.
func (s *server) subscribers(from *session.Session, c class.Class, visit func(*session.Session, route.Terms)) {
	settings := s.Waiter.Settings()
	s.sessions.Subscriptions.Each(c, func(sub *session.Subscription) bool {
		return entitled(settings, sub, from, c)
	}, visit)
}

func entitled(settings *waiter.Settings, sub *session.Subscription, from *session.Session, c class.Class) bool {
	return (!sub.NoLocal || sub.Subscriber != from) && mayReceive(settings, sub.Subscriber, c)
}

// CannotStore returns why copies of these classes cannot be stored just now, if any would have to be.
func (s *server) CannotStore(classes []class.Class) error {
	failure := s.diskFailure()
	if failure == nil || !slices.ContainsFunc(classes, func(c class.Class) bool {
		return s.wouldStore(nil, &route.Message{Class: c, QoS: 1})
	}) {
		return nil
	}
	return needsFailingDisk(failure)
}

func needsFailingDisk(failure error) error {
	return fmt.Errorf("data_dir cannot be written (%w), and this would have to be stored", failure)
}

// wouldStore reports whether m would go into some session's stored queue.
func (s *server) wouldStore(from *session.Session, m *route.Message) (would bool) {
	settings := s.Waiter.Settings()
	s.sessions.Subscriptions.Each(m.Class, func(sub *session.Subscription) bool {
		would = would || entitled(settings, sub, from, m.Class) && sub.Subscriber.Outbox.Stores(m, sub.Envelope(m))
		return false // so that every member of a group is asked, and none takes a turn
	}, nil)
	return would
}

// Publish queues the copies of a message that came through the publish topic. A
// bridge carries the value alone, which a waiter there reads as the same.
func (s *server) Publish(copies []link.Copy, r *link.Receipt) {
	d := s.pool.Dispatch()
	if len(copies) > 1 {
		d.ExpectSeveral()
	}
	for _, c := range copies {
		whole := route.Message{Class: c.Class, Payload: c.Payload, QoS: 1}
		value := route.Message{Class: c.Class, Payload: wire.Payload{Shared: c.Payload.Shared}, QoS: 1}
		if len(c.Holding) > 0 {
			whole.Guard = s.pool.Lapses.Guard(c.Holding)
			value.Guard = whole.Guard
		}
		s.subscribers(nil, c.Class, func(to *session.Session, t route.Terms) {
			if to.IsBridge() {
				d.To(&to.Outbox, &value, t.Envelope(&value))
			} else {
				d.To(&to.Outbox, &whole, t.Envelope(&whole))
			}
		})
	}
	d.Commit(r)
}

// Send queues a reply, and returns its best result among the subscribers of exactly
// its topic. Wider ones may only be looking on, so they count if there are no others.
func (s *server) Send(to link.Address, reply *wire.Reply, r *link.Receipt) link.SendResult {
	return s.sendReply(to, reply, r, s.scratch[:])
}

func (s *server) sendReply(to link.Address, reply *wire.Reply, r *link.Receipt, scratch []byte) link.SendResult {
	c, _ := class.FromTopic(to.Topic) // the waiter has checked it
	sources := to.Sources(scratch, reply)
	scratch = scratch[min(len(sources), len(scratch)):]
	m := route.Message{Class: c, Payload: reply.Encode(scratch, to.MaxReply), Sources: sources, QoS: 1, Reply: true}
	if len(to.Correlation) > 0 {
		m.Properties = codec.CorrelationProperty(to.Correlation)
	}
	d := s.pool.Dispatch()
	exact := link.Unheard
	wider := link.Unheard
	settings := s.Waiter.Settings()
	isAddressee := func(sub *session.Subscription) bool {
		return getsRepliesOf(settings, sub.Subscriber, to.User) && mayReceive(settings, sub.Subscriber, c)
	}
	s.sessions.Subscriptions.Each(c, isAddressee, func(reader *session.Session, t route.Terms) {
		e, result := t.Envelope(&m), &wider
		if t.Exact {
			result = &exact
		}
		excess := reader.Outbox.Excess(&m, &e)
		if excess <= 0 {
			*result = min(*result, d.To(&reader.Outbox, &m, e))
			return
		}
		short := route.Message{
			Class: c, Payload: reply.Encode(nil, max(1, m.Payload.Len()-excess)),
			Properties: m.Properties, Sources: sources, QoS: 1, Reply: true,
		}
		*result = min(*result, d.To(&reader.Outbox, &short, e))
	})
	d.Commit(r)
	if exact == link.Unheard {
		return wider
	}
	return exact
}

// getsRepliesOf keeps anonymous users apart, who share reply topics but not their rights.
func getsRepliesOf(settings *waiter.Settings, reader *session.Session, user string) bool {
	return user == "" || settings.Access.Open() || reader.User == user
}

// Audience returns the best presence among those who subscribe to exactly topic,
// and would be sent user's replies.
func (s *server) Audience(topic, user string) link.Presence {
	settings := s.Waiter.Settings()
	filter, _ := class.FromTopicFilter(topic) // every topic is a filter
	return s.sessions.Subscriptions.Audience(filter, func(reader *session.Session) bool {
		return getsRepliesOf(settings, reader, user)
	})
}
