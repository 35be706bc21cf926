package topics

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

type entry struct {
	hash         uint64
	next         *entry // in its bucket
	newer, older *entry
	Topic
}

// A shard has its entries in a ring, in the order in which they were last heard, and
// in buckets by hash.
type shard struct {
	mu      sync.Mutex
	buckets []*entry // a power of two
	len     int
	oldest  atomic.Int64 // no entry was last heard before this; brought up to date only to forget one
	ring    entry        // ring.older is the newest, and ring.newer the oldest
}

func (s *shard) init() {
	s.buckets = make([]*entry, 8)
	s.oldest.Store(math.MaxInt64)
	s.ring.newer, s.ring.older = &s.ring, &s.ring
}

func (s *shard) bucket(hash uint64) **entry { return &s.buckets[hash/shards&uint64(len(s.buckets)-1)] }

func (s *shard) find(hash uint64, c class.Class) *entry {
	e := *s.bucket(hash)
	for e != nil && (e.hash != hash || e.Class != c) {
		e = e.next
	}
	return e
}

// add enters e, heard at at, as the newest.
func (s *shard) add(e *entry, at time.Duration) {
	if s.len == 0 {
		s.oldest.Store(int64(at))
	}
	s.len++
	if 2*s.len > len(s.buckets) {
		s.buckets = make([]*entry, 2*len(s.buckets))
		for other := s.ring.older; other != &s.ring; other = other.older {
			s.chain(other)
		}
	}
	s.chain(e)
	s.link(e)
}

func (s *shard) chain(e *entry) {
	first := s.bucket(e.hash)
	e.next, *first = *first, e
}

func (s *shard) remove(e *entry) {
	place := s.bucket(e.hash)
	for *place != e {
		place = &(*place).next
	}
	*place = e.next
	e.unlink()
	s.len--
}

func (s *shard) makeNewest(e *entry) {
	if s.ring.older != e {
		e.unlink()
		s.link(e)
	}
}

func (s *shard) link(e *entry) {
	e.newer, e.older = &s.ring, s.ring.older
	e.older.newer, s.ring.older = e, e
}

func (e *entry) unlink() { e.newer.older, e.older.newer = e.older, e.newer }
