package topics

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

type entry struct {
	hash         dense.Hash
	newer, older int32
	Topic
}

// head is the place of the entry that closes a ring, and is no topic.
// Its older is the newest, and its newer the oldest.
const head = 0

// A shard has its entries in a ring, in the order in which they were last heard. They lie
// side by side and are found by number, since following a pointer to one would miss the cache.
type shard struct {
	_ [64]byte // so that it shares no line of the cache with the shard before it, or the log's seed

	mu      sync.Mutex
	entries []entry
	places  dense.Set
	oldest  atomic.Int64 // no entry was last heard before this; brought up to date only to forget one
}

func (s *shard) init() {
	s.entries = make([]entry, 1)
	s.oldest.Store(math.MaxInt64)
}

func (s *shard) len() int { return s.places.Len() }

func (s *shard) find(hash dense.Hash, c class.Class) (place int32, ok bool) {
	return s.places.Find(hash, func(place int32) bool { return s.entries[place].Class == c })
}

// oldestPlace returns head if there is no topic.
func (s *shard) oldestPlace() int32 { return s.entries[head].newer }

// grow returns a new place, which must then be entered.
func (s *shard) grow() int32 {
	s.entries = append(s.entries, entry{})
	return int32(len(s.entries) - 1)
}

// enter gives a vacant place to a topic that has no message yet, as the newest.
func (s *shard) enter(place int32, hash dense.Hash, c class.Class) {
	e := &s.entries[place]
	e.hash, e.Class = hash, c
	e.Count, e.RetainedAt = 0, 0
	s.places.Add(hash, place)
	s.link(place)
}

// vacate undoes enter.
func (s *shard) vacate(place int32) {
	s.places.Remove(s.entries[place].hash, place)
	s.unlink(place)
}

// remove vacates a place, and fills it with the last entry.
func (s *shard) remove(place int32) {
	s.vacate(place)
	last := int32(len(s.entries) - 1)
	if place != last {
		e := &s.entries[place]
		*e = s.entries[last]
		s.places.Replace(e.hash, last, place)
		s.entries[e.newer].older, s.entries[e.older].newer = place, place
	}
	s.entries[last] = entry{}
	s.entries = s.entries[:last]
	if len(s.entries) < cap(s.entries)/4 {
		s.entries = slices.Clone(s.entries)
	}
}

func (s *shard) makeNewest(place int32) {
	if s.entries[head].older != place {
		s.unlink(place)
		s.link(place)
	}
}

func (s *shard) link(place int32) {
	e := &s.entries[place]
	e.newer, e.older = head, s.entries[head].older
	s.entries[e.older].newer, s.entries[head].older = place, place
}

func (s *shard) unlink(place int32) {
	e := &s.entries[place]
	s.entries[e.newer].older, s.entries[e.older].newer = e.older, e.newer
}
