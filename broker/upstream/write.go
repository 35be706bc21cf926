package upstream

import (
	"fmt"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxOrdersInFlight keeps subscriptions well within MQTT's packet identifiers.
const maxOrdersInFlight = 4096

// write sends orders and letters without waiting for their acknowledgements.
// An order goes out before any later letter, so the broker has a SUBSCRIBE before
// it has the "armed" that an early match can cause.
func (s *session) write() {
	for {
		l, ok := s.outbox.take()
		s.remote.mu.Lock()
		orders := s.orders
		s.orders = nil
		s.remote.mu.Unlock()
		for _, order := range orders {
			order()
		}
		if ok && s.ctx.Err() == nil {
			s.writeLetter(l)
		} else if !s.outbox.wake.await(s.ctx) {
			return
		}
	}
}

func (s *session) writeLetter(l letter) {
	if s.refuses(l.topic) {
		s.stats.Drops[stats.Unreachable].Add(1)
		s.log.Warn("dropped a reply or copy, because the upstream broker would hang up on its topic", "topic", l.topic)
		s.later(s.pubacks, s.outbox.settle)
		return
	}
	token := s.startPublish(l.topic, min(s.qos, 1), false, l.payload.Bytes())
	s.later(s.pubacks, func() {
		if s.await(token) == nil {
			s.outbox.settle()
		}
	})
}

// later adds to a queue of work that may block, and that is done in order.
func (s *session) later(queue chan<- func(), work func()) {
	select {
	case queue <- work:
	case <-s.ctx.Done():
	}
}

func (s *session) work(queue <-chan func()) {
	for s.ctx.Err() == nil {
		select {
		case work := <-queue:
			work()
		case <-s.ctx.Done():
		}
	}
}

// order has write do something next. The caller holds the remote's lock.
func (s *session) order(do func()) {
	s.orders = append(s.orders, do)
	s.outbox.wake.raise()
}

// followUp awaits an order's answer apart from the others', since a broker may
// take its time over one tree.
func (s *session) followUp(await func()) {
	select {
	case s.unanswered <- struct{}{}:
		s.workers.Go(func() { await(); <-s.unanswered })
	case <-s.ctx.Done():
	}
}

func (s *session) join(t *tree) {
	filter := t.filter()
	s.order(func() {
		if s.refuses(filter) {
			s.joined(t, errTopic("subscription", filter))
			return
		}
		token := s.startSubscribe(filter)
		s.followUp(func() { s.awaitJoin(t, filter, token) })
	})
}

func (s *session) awaitJoin(t *tree, filter string, token mqtt.Token) {
	switch {
	case s.await(token) != nil:
	case granted(token, filter):
		s.log.Debug("subscribed upstream", "filter", filter)
		s.joined(t, nil)
	default:
		s.stats.Refusals[stats.Subscription].Add(1)
		s.log.Warn("the upstream broker refused a subscription", "filter", filter)
		s.joined(t, wire.Errorf(wire.NotAuthorized, "the upstream broker refused the waiter a subscription to %q", filter))
	}
}

func (s *session) joined(t *tree, refusal *wire.Error) {
	s.remote.mu.Lock()
	defer s.remote.mu.Unlock()
	if refusal != nil && t.permanent {
		s.fail(fmt.Errorf("upstream.subscribe: %s", refusal.Message))
		return
	}
	if refusal != nil {
		for _, n := range t.stranded() {
			s.refuse(n, refusal)
		}
	}
	s.trees.joined(t, refusal == nil)
	t.each(func(below *tree) {
		for n := range below.needs {
			s.serve(n)
		}
	})
	if s.trees.root.joiningBelow == 0 {
		s.allJoined.raise()
	}
}

func (s *session) leave(t *tree) {
	filter := t.filter()
	left := func() {
		s.remote.mu.Lock()
		defer s.remote.mu.Unlock()
		s.trees.left(t)
	}
	s.order(func() {
		token := s.startUnsubscribe(filter)
		s.followUp(func() {
			if s.await(token) != nil {
				return
			}
			if s.log.Debug("unsubscribed upstream", "filter", filter); s.echoes {
				s.mark(s.markTopic(), left) // copies may still be on their way
			} else {
				left()
			}
		})
	})
}
