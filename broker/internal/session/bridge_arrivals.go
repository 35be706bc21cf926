package session

// This file stores which messages have come over one of the configuration's bridges, so
// that after a crash it knows those that the far broker sends again.

import (
	"maps"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// keptArrivals is how many messages the far broker may leave unacknowledged.
const keptArrivals = 1024

// bridgeArrivals belong to whoever publishes for the bridge.
type bridgeArrivals struct {
	count     uint64
	unwritten [][]byte // the latest
	records   []uint64 // each goes by the count at its last arrival
	recalled  []byte   // what the store had at the start
}

func restoredArrivals(records map[uint64][]byte) *bridgeArrivals {
	a := &bridgeArrivals{records: slices.Sorted(maps.Keys(records))}
	for _, number := range a.records {
		a.count = number
		a.recalled = append(a.recalled, records[number]...)
	}
	return a
}

// NoteArrival comes before the commit of a publish that has an Arrival. A message
// that is stored has that in its batch, and one that a wait took soon after. Any other
// is written only with a later one, so that it never comes again without those behind it.
func (s *Session) NoteArrival(r *link.Receipt, arrival []byte, queued bool) {
	if r.Refusal != nil || !s.Outbox.Stored() {
		return
	}
	a := s.arrivals
	a.count++
	a.unwritten = append(a.unwritten, arrival)
	a.unwritten = a.unwritten[max(0, len(a.unwritten)-keptArrivals):]
	switch {
	case queued || r.Stores():
		s.writeArrivals(r.Batch(s.registry.pool.Store))
	case r.Matched > 0:
		s.change(s.writeArrivals)
	case len(a.records) > 0 && a.records[len(a.records)-1]+keptArrivals <= a.count: // before packet ids come round
		s.change(s.deleteArrivals)
	}
}

func (s *Session) writeArrivals(b *store.Batch) {
	a := s.arrivals
	for len(a.records) > 0 && a.records[0]+keptArrivals <= a.count {
		s.id.SetArrivals(b, a.records[0], nil)
		a.records = a.records[1:]
	}
	s.id.SetArrivals(b, a.count, slices.Concat(a.unwritten...))
	a.records = append(a.records, a.count)
	a.unwritten = nil
}

func (s *Session) deleteArrivals(b *store.Batch) {
	if s.arrivals == nil {
		return
	}
	for _, number := range s.arrivals.records {
		s.id.SetArrivals(b, number, nil)
	}
	s.arrivals.records = nil
	s.arrivals.recalled = nil
}

// Arrivals returns those that a crash has left in the store, joined in their order.
func (s *Session) Arrivals() []byte { return s.arrivals.recalled }

// ForgetArrivals deletes all that have been noted.
func (s *Session) ForgetArrivals() {
	s.arrivals.unwritten = nil
	if len(s.arrivals.records) > 0 {
		s.change(s.deleteArrivals)
	}
}
