package broker

// This file publishes the plain messages of a request, which the waiter has checked.

import (
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// SendPlain lets the waiter take its step, and then stores and queues all of the messages in one batch.
func (s *server) SendPlain(out *link.Sending, conditions []wire.Condition, step link.Step) {
	messages, retained := s.messagesOf(out)
	filters, refusal := retainedFilters(conditions), s.cannotStore(out)
	if retained == nil && filters == nil {
		if r := step(link.Retained{}, refusal); r != nil {
			s.dispatch(out, messages, r)
		}
		return
	}
	s.retained.Together(s.limits(), func(turn *route.Turn) {
		if err := turn.Admit(retained); err != nil {
			refusal = wire.Errorf(wire.Limit, "%v", err)
		}
		s.forgetRetained(turn.Expired)
		r := step(s.forWaiter(turn.Snapshot(filters)), refusal)
		if r == nil {
			return
		}
		for _, m := range retained {
			change := turn.Set(m)
			s.bridges.noteChange(nil, m.Class.Topic())
			s.Stats.Retained.Store(int64(change.Len))
			if s.Store != nil {
				s.saveRetained(r, m, change)
			}
		}
		s.dispatch(out, messages, r) // within the turn, so that the store has the same order
	})
}

// messagesOf returns what is queued, and what is retained. No lapse recalls the latter.
func (s *server) messagesOf(out *link.Sending) (queued, retained []*route.Message) {
	guard := s.pool.Lapses.Guard(out.Holding)
	for _, p := range out.Publications {
		m := route.Message{
			Class:    p.Class,
			Payload:  wire.Payload{Shared: p.Payload},
			Expires:  out.Expiry(&p),
			Guard:    guard,
			QoS:      1,
			Retain:   p.Retain,
			StopWill: out.StopWill,
		}
		if p.Retain {
			stored := m
			stored.Guard = &route.Guard{Published: guard.Published}
			retained = append(retained, stored.Keep())
		}
		queued = append(queued, m.Keep())
	}
	return queued, retained
}

func (s *server) cannotStore(out *link.Sending) *wire.Error {
	var classes []class.Class
	for _, p := range out.Publications {
		classes = append(classes, p.Class)
	}
	if err := s.CannotStore(classes); err != nil {
		return wire.Errorf(wire.Limit, "%v", err)
	}
	return nil
}

func (s *server) forgetRetained(expired []*route.Message) {
	if s.Store == nil || len(expired) == 0 {
		return
	}
	s.pool.Change(func(b *store.Batch) {
		for _, m := range expired {
			b.Retain(m.Class.Topic(), nil)
		}
	})
}

func (s *server) dispatch(out *link.Sending, messages []*route.Message, r *link.Receipt) {
	d := s.pool.Dispatch()
	if len(messages) > 1 {
		d.ExpectSeveral()
	}
	for _, m := range messages {
		s.noteOrigin(&sender{}, m.Class)
		s.queueCopies(&d, m)
	}
	if out.Settle != nil {
		out.Settle(r)
	}
	d.Commit(r)
}

func (s *server) queueCopies(d *outbox.Dispatch, m *route.Message) {
	s.subscribers(nil, m.Class, func(to *session.Session, t route.Terms) { d.To(&to.Outbox, m, t.Envelope(m)) })
}

// Lapsed recalls the queued copies of what was published under a fence. Each is dropped
// when its turn comes. The record goes to the store before the end of the hold does.
func (s *server) Lapsed(fence wire.Fence) {
	number, forgotten := s.pool.Lapses.Add(fence)
	s.pool.Change(func(b *store.Batch) { saved.AddLapse(b, fence, number, forgotten) })
}

func (s *server) restoreLapses(contents *store.Contents) error {
	numbers, err := saved.Lapses(contents)
	s.pool.Lapses.Restore(numbers)
	return err
}
