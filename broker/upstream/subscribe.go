package upstream

import (
	"fmt"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxOrdersInFlight keeps subscriptions well within MQTT's packet identifiers.
const maxOrdersInFlight = 4096

// order has write do something next.
func (s *session) order(do func()) {
	s.orders.Force(do, 1)
	s.outbox.wake.Raise()
}

// followUp awaits an order's answer apart from the others', since a broker may
// take its time over one tree.
func (s *session) followUp(await func()) {
	select {
	case s.unanswered <- struct{}{}:
		s.workers.Go(func() {
			await()
			<-s.unanswered
		})
	case <-s.Context().Done():
	}
}

// Join is for [subscriptions.Subscriber].
func (s *session) Join(t *subscriptions.Tree) {
	filter := t.Filter()
	s.order(func() {
		if s.term != nil && t.IsPermanent() { // the stream has it
			s.joined(t, nil)
			return
		}
		if s.Refuses(filter) {
			s.joined(t, s.ErrTopic("subscription", filter))
			return
		}
		filters := s.SpelledOut(filter)
		token := s.Conn.Subscribe(s.QoS, filters...)
		s.holdAll(filters)
		s.followUp(func() { s.awaitJoin(t, filters, token) })
	})
}

func (s *session) awaitJoin(t *subscriptions.Tree, filters []string, token mqttconn.Pending) {
	filter := filters[0]
	switch {
	case s.Await(token) != nil:
	case len(token.Refused()) == 0:
		s.log.Debug("subscribed upstream", "filter", filter)
		s.joined(t, nil)
	default:
		s.release(filters)
		s.stats.Refusals[stats.Subscription].Add(1)
		s.log.Warn("the upstream broker refused a subscription", "filter", filter)
		s.joined(t, wire.Errorf(wire.NotAuthorized, "the upstream broker refused the waiter a subscription to %q",
			filter))
	}
}

func (s *session) joined(t *subscriptions.Tree, refusal *wire.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refusal != nil && t.IsPermanent() {
		s.Fail(fmt.Errorf("upstream.subscribe: %s", refusal.Message))
		return
	}
	if refusal != nil {
		for _, n := range t.Stranded() {
			s.refuse(n, refusal)
		}
	}
	s.trees.Joined(t, refusal == nil)
	t.EachNeed(s.serve)
	if !s.trees.IsJoining() {
		s.allJoined.Raise()
	}
}

// Leave is for [subscriptions.Subscriber].
func (s *session) Leave(t *subscriptions.Tree) {
	filter, overlaps := t.Filter(), t.Overlaps()
	left := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.trees.Left(t)
	}
	s.order(func() {
		unheld := s.release(s.SpelledOut(filter))
		if len(unheld) == 0 {
			left()
			return
		}
		token := s.Unsubscribe(unheld...)
		s.followUp(func() {
			if s.Await(token) != nil {
				return
			}
			s.log.Debug("unsubscribed upstream", "filter", filter)
			if s.Echoes || overlaps {
				s.Mark(left) // what came by both subscriptions may still be on its way
			} else {
				left()
			}
		})
	})
}

// holdAll counts the trees that use each filter. Two share one only where a
// tree's own topic has to be spelled out.
func (s *session) holdAll(filters []string) {
	if !s.SkipsParent {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, filter := range filters {
		s.holders[filter]++
	}
}

// release undoes holdAll, and returns the filters that no tree uses any more.
func (s *session) release(filters []string) (unheld []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, filter := range filters {
		s.holders[filter]--
		if s.holders[filter] <= 0 {
			delete(s.holders, filter)
			unheld = append(unheld, filter)
		}
	}
	return unheld
}
