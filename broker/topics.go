package broker

// This file tells the waiter what the site sends and has retained.

import (
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// hear notes a message. A bridge's goes by the bridge's name, and by no user.
func (s *server) hear(from *sender, m *route.Message) {
	h := link.Heard{Class: m.Class, Payload: m.Payload.Shared, At: from.at, User: from.User, ClientID: from.ClientID}
	h.Retain = m.Retain
	if from.User == session.BridgeUser {
		h.User = ""
	}
	if h.At.IsZero() {
		h.At = time.Now()
	}
	s.Waiter.Hear(&h)
}

// hearRefusal notes a refused publish, if it would have been a message.
func (s *server) hearRefusal(topic string) {
	c, err := class.FromTopic(topic)
	if err == nil && s.Waiter.Settings().Prefix.IsMessage(topic) && s.limits().CheckTopic(topic) == nil {
		s.Waiter.HearRefusal(c)
	}
}

// EachRetained visits the retained messages that f matches, in order of topic, starting past after.
func (s *server) EachRetained(f class.Filter, after string, visit func(class.Class, []byte) bool) {
	s.retained.ReplayAfter(f, after, func(m *route.Message) bool { return visit(m.Class, m.Payload.Shared) })
}

// PeekRetained visits the first few that f matches, unless it would have to wait.
func (s *server) PeekRetained(f class.Filter, visit func(class.Class) bool) {
	s.retained.Peek(f, func(m *route.Message) bool { return visit(m.Class) })
}
