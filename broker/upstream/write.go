package upstream

import "github.com/attesa-mqtt/attesa/internal/stats"

// write sends orders and letters without waiting for their acknowledgements.
// An order goes out before any later letter, so the broker has a SUBSCRIBE before
// it has the "armed" that an early match can cause.
func (s *session) write() {
	for {
		l, ok := s.outbox.take()
		s.mu.Lock()
		orders := s.orders
		s.orders = nil
		s.mu.Unlock()
		for _, order := range orders {
			order()
		}
		if ok && s.Err() == nil {
			s.writeLetter(l)
		} else if !s.outbox.wake.await(s.Context()) {
			return
		}
	}
}

func (s *session) writeLetter(l letter) {
	if l.topic == s.prefix.StatusTopic() {
		s.repeatOnline()
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	if s.refuses(l.topic) {
		s.stats.Drops[stats.Unreachable].Add(1)
		s.log.Warn("dropped a reply or copy, because the upstream broker would hang up on its topic", "topic", l.topic)
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	payload, ok := s.review(&l)
	if !ok {
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	token := s.conn.Publish(l.topic, min(s.qos, 1), false, payload.Bytes())
	s.later(s.pubacks, func() {
		if s.Await(token) == nil {
			s.outbox.settle()
		}
	})
}

// later adds to a queue of work that may block, and that is done in order.
func (s *session) later(queue chan<- func(), work func()) {
	select {
	case queue <- work:
	case <-s.Context().Done():
	}
}

func (s *session) work(queue <-chan func()) {
	for s.Err() == nil {
		select {
		case work := <-queue:
			work()
		case <-s.Context().Done():
		}
	}
}
