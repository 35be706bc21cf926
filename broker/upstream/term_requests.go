package upstream

// This file puts requests, which come from the broker, behind the messages that came
// before them through the stream. A wait would else take what was published before it.

import (
	"bytes"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// maxHeldBack bounds the bytes of the requests that wait for the stream. Past it,
	// the connection is read no further.
	maxHeldBack     = 8 << 20
	requestOverhead = 512
)

// receiveInTerm takes a request, and reports false for anything else. Only a renewal goes ahead at once.
func (s *session) receiveInTerm(m mqttconn.Message) bool {
	op, _, _ := s.prefix.ParseRequestTopic(m.Topic)
	switch {
	case m.Retain || s.prefix.IsMessage(m.Topic) || loopback.IsMark(m.Topic):
		return false
	case m.Topic == s.prefix.StatusTopic() || m.Topic == s.calls:
		return false
	case op == wire.OpRenew:
		s.handleInTerm(m)
	default:
		m.Payload = bytes.Clone(m.Payload)
		s.heldBack.Add(s.Context(), m, requestOverhead+len(m.Topic)+len(m.Payload))
	}
	return true
}

// takeRequests handles them in order, until the session ends. All that have gathered share one mark.
func (s *session) takeRequests() {
	needsMark := func(m mqttconn.Message) bool {
		op, _, _ := s.prefix.ParseRequestTopic(m.Topic)
		return followsMessages(op)
	}
	for s.heldBack.Added().Await(s.Context()) {
		requests := s.heldBack.TakeAll()
		if slices.ContainsFunc(requests, needsMark) && s.term.awaitMessages(s.Context()) != nil {
			return
		}
		for _, m := range requests {
			s.handleInTerm(m)
		}
	}
}

func (s *session) handleInTerm(m mqttconn.Message) {
	var receipt link.Receipt
	s.term.journal.Together(func() {
		next := s.term.journal.Next()
		s.term.afterRequests.Store(next)
		s.term.afterAll.Store(next)
		receipt = s.dispatch(m)
		receipt.Commit()
	})
	s.answerAndAcknowledge(m, receipt)
}
