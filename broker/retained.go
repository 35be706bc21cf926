package broker

import (
	"bytes"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/base/pace"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// retain stores a message and delivers it, or at a limit does neither.
func (s *server) retain(d *outbox.Dispatch, from *sender, p *session.Publish, m *route.Message) (r link.Receipt) {
	forWaits := s.forWaits(m, p)
	if forWaits.Classes != nil {
		forWaits = s.Waiter.Prepare(forWaits) // which may take a while, so not under the lock
	}
	s.retained.Set(m, s.limits(), func(change route.Change) {
		s.Stats.Retained.Store(int64(change.Len))
		unchanged := change.Old != nil && bytes.Equal(change.Old.Payload.Shared, m.Payload.Shared)
		switch {
		case change.Refusal != nil:
			s.hearRefusal(p.Topic)
			r.Refusal = overQuota(change.Refusal)
		case p.Replay == session.Replayed && unchanged: // everyone has had it
			m.StandsFor(change.Old)
		default:
			forWaits.Replayed = p.Replay == session.Replayed
			forWaits.MayBeNews = forWaits.Replayed && s.inbound.hasReturned(from)
			r = s.offer(d, from, m, forWaits)
		}
		if s.Store != nil {
			s.saveRetained(&r, m, change)
		}
		commit(d, from, p, &r) // under the lock, so that the store has the same order
	})
	return r
}

func (s *server) saveRetained(r *link.Receipt, m *route.Message, change route.Change) {
	for _, expired := range change.Expired {
		r.Batch(s.Store).Retain(expired.Class.Topic(), nil)
	}
	if change.Refusal == nil && (change.Old != nil || m.Payload.Len() > 0) {
		r.Batch(s.Store).Retain(m.Class.Topic(), saved.Retained(m))
	}
}

func (s *server) restoreRetained(stored []*store.Retained) {
	var messages []*route.Message
	for _, record := range stored {
		if m := saved.FromRetained(record); !m.Expired() {
			messages = append(messages, m)
		} else {
			s.pool.Change(func(b *store.Batch) { b.Retain(record.Topic, nil) })
		}
	}
	s.retained.Restore(messages)
	s.Stats.Retained.Store(int64(len(messages)))
}

// Retained calls use with the stored messages that the conditions ask for. The
// durable waits that a start resumes are not shown the wills of the stop.
func (s *server) Retained(conditions []wire.Condition, use func(link.Retained)) {
	s.retained.Snapshot(retainedFilters(conditions), func(found []*route.Message, later *route.Lookup) {
		use(s.forWaiter(found, later))
	})
}

func retainedFilters(conditions []wire.Condition) (filters []class.Filter) {
	for _, c := range conditions {
		if c.Retained {
			filters = append(filters, c.Filters[0])
		}
	}
	return filters
}

// forWaiter returns a snapshot in the waiter's form.
func (s *server) forWaiter(found []*route.Message, later *route.Lookup) link.Retained {
	prefix, stopWills := s.Waiter.Settings().Prefix, s.serving.Load()
	if later == nil {
		return link.Retained{Messages: storedForWaits(found, prefix, stopWills)}
	}
	return link.Retained{Decline: later.Decline, Find: func() ([]wire.Message, *wire.Error) {
		found, err := later.Find()
		if err != nil {
			return nil, wire.Errorf(wire.Limit, "%v; send the request again", err)
		}
		return storedForWaits(found, prefix, stopWills), nil
	}}
}

// storedForWaits returns those of the retained messages that waits may see, in their form.
func storedForWaits(found []*route.Message, prefix wire.Prefix, stopWills bool) []wire.Message {
	stored := make([]wire.Message, 0, len(found))
	classes := make([]class.Class, len(found))
	var work pace.Pace
	for i, m := range found {
		work.Step(i)
		if prefix.IsMessage(m.Class.Topic()) && (stopWills || !m.StopWill) && !m.MaybeStale {
			classes[i] = m.Class
			stored = append(stored, wire.Message{
				Classes: classes[i : i+1 : i+1],
				Payload: m.Payload.Shared,
				Plain:   true,
			})
		}
	}
	return stored
}
