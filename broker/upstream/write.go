package upstream

import (
	"context"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// write sends orders and letters without waiting for their acknowledgements.
// An order goes out before any later letter, so the broker has a SUBSCRIBE before
// it has the "armed" that an early match can cause.
func (s *session) write() {
	for {
		l, ok := s.outbox.take()
		for _, order := range s.orders.TakeAll() {
			order()
		}
		if ok && s.Err() == nil {
			s.writeLetter(l)
		} else if !s.outbox.wake.Await(s.Context()) {
			return
		}
	}
}

func (s *session) writeLetter(l letter) {
	if l.after != nil && l.after.Wait() != nil {
		return // the lease is lost, and the outbox ends with the term
	}
	if l.topic == s.prefix.StatusTopic() {
		s.repeatOnline()
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	if s.Refuses(l.topic) {
		s.stats.Drops[stats.Unreachable].Add(1)
		s.log.Warn("dropped a reply or copy, because the upstream broker would hang up on its topic", "topic", l.topic)
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	payload, ok := s.review(&l)
	if !ok || s.isVoid(&l) {
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	qos, retain := min(s.QoS, 1), false
	if l.command != nil {
		qos, retain = 1, l.command.retain
	}
	token := s.Conn.Publish(l.topic, qos, retain, payload.Bytes())
	s.later(s.pubacks, func() {
		if s.Await(token) == nil {
			s.outbox.settle()
		}
	})
}

// later adds to a queue of work that may block, and that is done in order.
func (s *session) later(q *queue.Queue[func()], work func()) { q.Add(s.Context(), work, 1) }

// runEach does a queue's work until ctx ends.
func runEach(ctx context.Context, q *queue.Queue[func()]) {
	for work, ok := q.Take(ctx); ok; work, ok = q.Take(ctx) {
		work()
	}
}
