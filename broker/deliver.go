package broker

// mochi drops a reply over the client's Maximum Packet Size with no word to
// anyone. Here it is cut down for that subscriber, and says so.

import (
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// subscribers visits those who may have a message. from is nil for the service's own.
func (s *server) subscribers(from *session, c class.Class, visit func(*session, terms)) {
	policy := s.waiter.Settings().Access
	s.subscriptions.each(c, func(sub *subscription) bool {
		return (!sub.noLocal || sub.session != from) && policy.Rights(sub.session.user).MayReceive(c)
	}, visit)
}

func (s *server) distribute(from *session, m *message) {
	s.subscribers(from, m.class, func(to *session, t terms) { to.send(m, t.envelope(m)) })
}

// Publish queues the copy of a message that came through the publish topic.
func (s *server) Publish(c class.Class, payload wire.Payload) {
	s.distribute(nil, &message{class: c, payload: payload, qos: 1})
}

// Send queues a reply, and returns its best fate among the subscribers of exactly
// its topic. Wider ones may only be looking on, so they count if there are no others.
func (s *server) Send(to table.Address, reply *wire.Reply) link.Fate {
	c, _ := class.FromTopic(to.Topic) // the waiter has checked it
	m := message{class: c, payload: reply.Encode(s.scratch[:], to.MaxReply), qos: 1, reply: true}
	if len(to.Correlation) > 0 {
		m.properties = append(binary.BigEndian.AppendUint16([]byte{packets.PropCorrelationData}, uint16(len(to.Correlation))), to.Correlation...)
	}
	exact, wider, queueable := link.Unheard, link.Unheard, s.limits().MaxQueuedBytesPerClient/2
	s.subscribers(nil, c, func(session *session, t terms) {
		e, fate := t.envelope(&m), &wider
		if t.exact {
			fate = &exact
		}
		over := m.packetSize(&e, true) - int(min(int64(session.maxPacket.Load()), int64(queueable)))
		if over <= 0 {
			*fate = min(*fate, session.send(&m, e))
			return
		}
		short := message{class: c, payload: reply.Encode(nil, max(1, m.payload.Len()-over)), properties: m.properties, qos: 1, reply: true}
		*fate = min(*fate, session.send(&short, e))
	})
	if exact == link.Unheard {
		return wider
	}
	return exact
}
