package backlog

import (
	"bytes"
	"context"
	"math"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A stretch is a connection that offers what it gets between two messages.
type stretch struct {
	*loopback.Conn
	plan           *Plan
	isStart, isEnd func(mqttconn.Message) bool
	started        func()
	mayRepeat      bool
	done           chan struct{} // closed at its end

	// Only the handler touches these.
	begun, ended bool
	last         mqttconn.Message
}

func newStretch(ctx context.Context, p *Plan, o mqttconn.Options, isStart, isEnd func(mqttconn.Message) bool) *stretch {
	o.AckBursts = true // nothing is sent again: the session is about to be wiped
	return &stretch{
		Conn:    loopback.New(ctx, o, loopback.Topic(p.Dialer.Prefix, loopback.NewName()), 1),
		plan:    p,
		isStart: isStart,
		isEnd:   isEnd,
		done:    make(chan struct{}),
	}
}

// hear leaves out QoS 0, which overtakes a queue, and so could be on either side of a seam.
func (s *stretch) hear(m mqttconn.Message) {
	if m.QoS == 0 {
		return
	}
	defer m.Ack()
	last := s.last
	s.last = m
	if s.ended {
		return
	}
	if s.begun && m.ID != last.ID%math.MaxUint16+1 { // the queue was full
		s.plan.Missed()
	}
	switch {
	case s.isEnd(m):
		s.ended = true
		close(s.done)
	case !s.begun && s.isStart(m):
		s.started()
		s.begun = s.Err() == nil
	case !s.begun || m.Retain || loopback.IsMark(m.Topic):
	case s.mayRepeat && m.Topic == last.Topic && bytes.Equal(m.Payload, last.Payload):
		s.plan.Missed()
	default:
		s.plan.Offer(m)
	}
}
