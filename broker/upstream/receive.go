package upstream

import (
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// maxUnacknowledged bounds the messages whose acknowledgement waits for the disk.
// Past it, the connection is read no further.
const maxUnacknowledged = 8192

// receive is the connection's handler. Acknowledgements follow in order, on another
// goroutine, each once what its message changed is on disk. In a burst the
// connection sends them sooner.
func (s *session) receive(m mqttconn.Message) {
	if s.leavesUnread(m) {
		return
	}
	if s.isEarly() {
		s.kept.backlog.Hear(m)
	}
	s.checkForLoss(m)
	s.NoteMark(m)
	if s.term != nil && s.receiveInTerm(m) {
		return
	}
	receipt := s.dispatch(m)
	receipt.Commit()
	s.answerAndAcknowledge(m, receipt)
}

func (s *session) answerAndAcknowledge(m mqttconn.Message, receipt link.Receipt) {
	if receipt.Ready() && s.answersDue.Load() == 0 {
		receipt.SendAnswer()
	}
	if m.QoS > 0 || receipt.Answer != nil {
		s.completeLater(m, receipt)
	}
}

// completeLater answers and acknowledges a message after those before it.
func (s *session) completeLater(m mqttconn.Message, receipt link.Receipt) {
	var answers int32
	if receipt.Answer != nil {
		answers = 1
	}
	s.answersDue.Add(answers)
	s.later(s.acks, func() {
		// The store reports a failure and tries again. Holding on would not
		// bring the message back, only use up the broker's window.
		_ = receipt.Complete()
		s.answersDue.Add(-answers)
		if m.QoS > 0 {
			m.Ack()
		}
	})
}

func (s *session) dispatch(m mqttconn.Message) link.Receipt {
	topic, skipped := m.Topic, m.Skipped
	switch {
	case m.Retain: // stored before the subscription, since a live one never has the flag
		s.hearRetained(m)
	case s.term.streams(topic): // it came by a wider subscription
	case s.isEarly() && s.prefix.IsMessage(topic):
	case s.prefix.IsMessage(topic) && skipped:
		s.rejectForOversize(topic)
	case s.prefix.IsMessage(topic):
		return s.offer(topic, m.Payload)
	case topic == s.prefix.StatusTopic():
		s.hearStatus(m.Payload)
	case topic == s.calls:
		s.hearCall(m.Payload)
	case !loopback.IsMark(topic):
		return s.request(topic, m.Payload, skipped)
	}
	return link.Receipt{}
}

func (s *session) offer(topic string, payload []byte) link.Receipt {
	m, ok := s.messageOf(topic, payload)
	if !ok {
		return link.Receipt{}
	}
	s.lookups.HearLive(m)
	if s.Echoes && s.isEcho(topic, payload) {
		return link.Receipt{}
	}
	s.noteHeard(&m)
	return s.waiter.Offer(m)
}

// messageOf reports false for a publish that is no message, such as this waiter's own copy.
func (r *remote) messageOf(topic string, payload []byte) (_ wire.Message, ok bool) {
	c, err := class.FromTopic(topic)
	if err != nil || r.prefix.IsCopy(c, payload) {
		return wire.Message{}, false
	}
	return wire.Message{Classes: []class.Class{c}, Payload: payload, Plain: true}, true
}

func (r *remote) noteHeard(m *wire.Message) {
	r.waiter.Hear(&link.Heard{Class: m.Classes[0], Payload: m.Payload, At: time.Now()})
}

func (s *session) isEcho(topic string, payload []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trees.IsEcho(topic, payload)
}

func (r *remote) errOversize(topic string) *wire.Error {
	return wire.Errorf(wire.Limit, "a publish on %q is over limits.max_packet_size (%s), and was not read",
		topic, r.limits().MaxPacketSize)
}

func (r *remote) noteOversize(topic string) {
	r.stats.Refusals[stats.Packet].Add(1)
	r.log.Warn("skipped a message that is over limits.max_packet_size", "topic", topic)
}

// rejectForOversize ends the waits that a skipped message might have matched.
func (r *remote) rejectForOversize(topic string) {
	r.noteOversize(topic)
	c, err := class.FromTopic(topic)
	if err != nil {
		return
	}
	why := wire.Errorf(wire.Limit, "a message that might have matched is over limits.max_packet_size (%s), "+
		"and was not read", r.limits().MaxPacketSize)
	r.mu.Lock()
	needs := r.trees.NeedsOver(topic)
	r.mu.Unlock()
	for _, n := range needs {
		if r.mayReceive(n, c) && n.Selects(c) {
			n.Ready(nil, why) // here and now, or the next message could match in its place
		}
	}
}

// request takes the topic's word for who is asking: the broker's ACL has checked it.
func (s *session) request(topic string, payload []byte, skipped bool) link.Receipt {
	op, user, ok := s.prefix.ParseRequestTopic(topic)
	policy := s.waiter.Settings().Access
	if policy.Open() {
		user = ""
	}
	in := link.Request{Op: op, Payload: payload}
	var refusal *wire.Error
	switch replyTo := jsontext.Member(jsontext.View(payload), "reply_to").Content(); {
	case s.Refuses(replyTo):
		in.Payload, refusal = nil, s.ErrTopic("reply topic", replyTo)
	case !ok:
		refusal = wire.Errorf(wire.BadRequest, "%q is no request topic", topic)
	case skipped:
		refusal = s.errOversize(topic)
	case user == "" && !policy.Open():
		refusal = wire.Errorf(wire.NotAuthorized, "with users, send this request to %s",
			s.prefix.RequestTopic(op, "<user>"))
	case !policy.Admits(user):
		refusal = wire.Errorf(wire.NotAuthorized, "user %q is not listed in users", user)
	default:
		return s.waiter.Handle(s.clientOf(user), in)
	}
	return s.waiter.Refuse(s.clientOf(""), in, refusal)
}

// clientOf returns the one client that stands for all of a user's requesters.
func (r *remote) clientOf(user string) link.Requester {
	if r.clients[user] == nil {
		r.clients[user] = r.waiter.NewSharedClient(user)
	}
	return r.clients[user]
}
