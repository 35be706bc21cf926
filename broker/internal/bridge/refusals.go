package bridge

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// The bounds of the pause before a refused topic is tried again.
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
	// longRefused is the pause from which a topic's messages give way in a queue that is nearly full.
	longRefused = time.Minute

	maxRefusedTopics = 10_000
	shownTopics      = 10
)

// refusals are the topics whose first message the far broker has refused. That and
// all later ones of the topic stay in the queue, and are tried again in a later pass
// over it. It is safe for concurrent use.
type refusals struct {
	mu      sync.Mutex
	byTopic map[string]*refusal
	count   int64 // of messages refused, each once
	aside   int   // messages that this pass has left in the queue
}

type refusal struct {
	reason string
	hangUp bool // it was refused so
	pause  time.Duration
	due    time.Time
	retry  bool  // its first message is to be sent in this pass
	from   int64 // or else, the first message of this pass that must wait
}

// beginPass returns when the next pass is due, or the zero time.
func (rs *refusals) beginPass(now time.Time) (next time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.aside = 0
	for topic, r := range rs.byTopic {
		r.from, r.retry = 0, !r.due.After(now)
		switch {
		case now.Sub(r.due) > 2*lastRetry: // its messages have expired, or the link has long been down
			delete(rs.byTopic, topic)
		case !r.retry && (next.IsZero() || r.due.Before(next)):
			next = r.due
		}
	}
	return next
}

// of returns a copy of a topic's refusal.
func (rs *refusals) of(topic string) (_ refusal, refused bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byTopic[topic]; r != nil {
		return *r, true
	}
	return refusal{}, false
}

// holds reports whether the message of this number in the pass must wait.
func (r *refusal) holds(number int64) bool { return !r.retry && number >= r.from }

// add returns when to try again, or the zero time if there are too many topics.
func (rs *refusals) add(d *departure, reason string, hangUp bool) (due time.Time, isNew bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byTopic[d.Topic]
	isNew = r == nil
	if isNew {
		rs.count++
		if len(rs.byTopic) >= maxRefusedTopics {
			return time.Time{}, true
		}
		if rs.byTopic == nil {
			rs.byTopic = map[string]*refusal{}
		}
		r = new(refusal)
		rs.byTopic[d.Topic] = r
	}
	pause := min(max(2*r.pause, firstRetry), lastRetry)
	*r = refusal{reason: reason, hangUp: hangUp, pause: pause, due: time.Now().Add(pause), from: d.number}
	return r.due, isNew
}

// remove says that the far broker has taken a topic's first message after all.
func (rs *refusals) remove(topic string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byTopic, topic)
}

func (rs *refusals) noteSetAside() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.aside++
}

func (rs *refusals) describe(s *wire.Bridge) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	s.Refused, s.SetAside = rs.count, rs.aside
	for _, topic := range slices.Sorted(maps.Keys(rs.byTopic)) {
		if r := rs.byTopic[topic]; !r.retry && len(s.RefusedTopics) < shownTopics {
			s.RefusedTopics = append(s.RefusedTopics, wire.RefusedTopic{Topic: topic, Reason: r.reason})
		}
	}
}
