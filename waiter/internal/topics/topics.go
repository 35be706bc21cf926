// Package topics remembers the latest message of each topic, and the latest refused publishes.
//
// Every message passes through here, so a known topic costs one uncontended lock
// and no allocation. Nothing here knows of grants: whoever shows a topic judges it.
package topics

import (
	"hash/maphash"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/internal/base/latest"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

const (
	// shards keep publishers on several cores from waiting for each other.
	shards = 8
	// largeShard is the size from which a shard's longest unheard topic is about the log's.
	largeShard = 128
	// nameBytes is how much of a topic's name and its client id counts as one topic.
	nameBytes = 256
	// mostRefused bounds the topics on which a refusal is remembered.
	mostRefused = 64
)

// A Topic is what is remembered of one. Its times are on [Log.Now].
type Topic struct {
	Class          class.Class
	User, ClientID string
	Count          uint64        // of live messages
	At             time.Duration // of the latest
	RetainedAt     time.Duration // when a remote broker last sent its retained message; 0 if it has not
	Size           int           // of the whole payload
	Via, Retain    bool          // of the latest, as in [link.Heard]
	start          [wire.TopicPayloadBytes]byte
}

// Start returns the first bytes of the latest payload.
func (t *Topic) Start() []byte { return t.start[:min(t.Size, len(t.start))] }

// weight is how many topics t counts as.
func (t *Topic) weight() int64 { return int64(1 + (len(t.Class.Topic())+len(t.ClientID))/nameBytes) }

func (t *Topic) update(h *link.Heard, at time.Duration) {
	switch {
	case h.Stored:
		t.RetainedAt = at
		if t.Count > 0 { // a live message may be newer
			return
		}
	case len(h.Payload) == 0: // which is how a retained message is cleared
		t.RetainedAt = 0
		t.Count++
	default:
		t.Count++
	}
	t.At, t.Size, t.Via, t.Retain = at, len(h.Payload), h.Via, h.Retain
	copy(t.start[:], h.Payload)
}

// A Log is safe for concurrent use. Its locks are taken last, and one at a time.
type Log struct {
	seed   maphash.Seed
	zero   time.Time
	limit  atomic.Int64
	shards [shards]shard
	weight atomic.Int64 // of all entries

	refusing sync.Mutex
	refused  latest.Map[class.Class, time.Duration]
}

// New returns an empty log that holds up to limit topics.
func New(limit int) *Log {
	l := &Log{seed: maphash.MakeSeed(), zero: time.Now().Add(-time.Second)}
	l.limit.Store(int64(limit))
	for i := range l.shards {
		l.shards[i].init()
	}
	return l
}

// Now reads the log's clock, which is always above 0.
func (l *Log) Now() time.Duration { return time.Since(l.zero) }

// SetLimit forgets the longest unheard topics that are over limit.
func (l *Log) SetLimit(limit int) {
	l.limit.Store(int64(limit))
	l.makeRoom()
}

// shardOf returns where a topic belongs, and its hash there.
func (l *Log) shardOf(c class.Class) (*shard, dense.Hash) {
	hash := maphash.String(l.seed, c.Topic())
	return &l.shards[hash%shards], max(1, dense.Hash(hash/shards))
}

// Hear notes a message.
func (l *Log) Hear(h *link.Heard) {
	s, hash := l.shardOf(h.Class)
	at := h.At.Sub(l.zero)
	var growth int64
	s.mu.Lock()
	place, known := s.find(hash, h.Class)
	if known {
		growth = -s.entries[place].weight()
		s.makeNewest(place)
	} else {
		place, growth = l.vacancy(s, at)
		s.enter(place, hash, own(h.Class))
	}
	e := &s.entries[place]
	e.User, e.ClientID = h.User, h.ClientID
	e.update(h, at)
	growth += e.weight()
	over := growth != 0 && l.weight.Add(growth) > l.limit.Load()
	s.mu.Unlock()
	if over {
		l.makeRoom()
	}
}

// vacancy returns a place for a new topic of s, which the caller holds. If the log is full, a large shard
// gives up its own oldest: a site that never repeats a topic then touches one shard a message, and not all.
func (l *Log) vacancy(s *shard, at time.Duration) (place int32, growth int64) {
	if s.len() >= largeShard && l.weight.Load() >= l.limit.Load() {
		place = s.oldestPlace()
		s.vacate(place)
		return place, -s.entries[place].weight()
	}
	if s.len() == 0 {
		s.oldest.Store(int64(at))
	}
	return s.grow(), 0
}

func own(c class.Class) class.Class {
	c, _ = class.FromTopic(strings.Clone(c.Topic())) // it is one already
	return c
}

// makeRoom forgets the longest unheard topics until the others are within the limit.
func (l *Log) makeRoom() {
	for l.weight.Load() > l.limit.Load() {
		s := &l.shards[0]
		for i := range l.shards {
			if l.shards[i].oldest.Load() < s.oldest.Load() {
				s = &l.shards[i]
			}
		}
		l.forgetOldest(s)
	}
}

// forgetOldest does so unless that entry has been heard since s.oldest was set.
func (l *Log) forgetOldest(s *shard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if place := s.oldestPlace(); place != head && int64(s.entries[place].lastHeard()) <= s.oldest.Load() {
		l.weight.Add(-s.entries[place].weight())
		s.remove(place)
	}
	if place := s.oldestPlace(); place != head {
		s.oldest.Store(int64(s.entries[place].lastHeard()))
	} else {
		s.oldest.Store(math.MaxInt64)
	}
}

func (t *Topic) lastHeard() time.Duration { return max(t.At, t.RetainedAt) }

// Each visits every topic, in no set order. visit runs under a lock, so it must be
// quick. It may copy the topic, but not keep the pointer.
func (l *Log) Each(visit func(*Topic)) {
	for i := range l.shards {
		l.shards[i].each(visit)
	}
}

func (s *shard) each(visit func(*Topic)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for place := head + 1; place < len(s.entries); place++ {
		visit(&s.entries[place].Topic)
	}
}

// Get returns a copy of one topic, if it is remembered.
func (l *Log) Get(c class.Class) (_ Topic, ok bool) {
	s, hash := l.shardOf(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	if place, ok := s.find(hash, c); ok {
		return s.entries[place].Topic, true
	}
	return Topic{}, false
}

// ForgetSenders leaves no topic that names a user who is not listed, or its client.
func (l *Log) ForgetSenders(listed func(user string) bool) {
	l.Each(func(t *Topic) {
		if t.User != "" && !listed(t.User) {
			before := t.weight()
			t.User, t.ClientID = "", ""
			l.weight.Add(t.weight() - before)
		}
	})
}

// Refuse notes that a publish of class c was refused.
func (l *Log) Refuse(c class.Class) {
	l.refusing.Lock()
	defer l.refusing.Unlock()
	l.refused.Set(own(c), l.Now(), mostRefused)
}
