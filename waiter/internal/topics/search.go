package topics

// This file looks for what a wait that has heard nothing may have missed.

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

const (
	// searchBudget is how many topics one [Search] looks at in a second. Past it, a
	// filter is looked up only by the topic that it starts with. So thousands of
	// waits that time out together do not each go through all topics under the table's lock.
	searchBudget = 100_000
	// searchCost is what a search counts for beside its topics: the refusals, or the retained messages.
	searchCost = 64
)

// A Search is a log as a [match.Site]. It is not safe for concurrent use.
type Search struct {
	log      *Log
	retained link.RetainedTopics // nil on a remote broker
	now      func() time.Duration
	left     int64
	refilled time.Duration
}

// Search returns one whose sightings are on the clock now. retained may be nil.
func (l *Log) Search(retained link.RetainedTopics, now func() time.Duration) *Search {
	return &Search{log: l, retained: retained, now: now}
}

// afford takes cost from the budget, unless that is spent.
func (s *Search) afford(cost int64) bool {
	if now := s.log.Now(); now-s.refilled >= time.Second {
		s.left, s.refilled = min(s.left, 0)+searchBudget, now
	}
	if s.left <= 0 {
		return false
	}
	s.left -= cost
	return true
}

// Sightings visits the topics that start as f does, but for letter case, dots and a first slash.
func (s *Search) Sightings(f class.Filter, visit func(match.Sighting)) {
	logNow := s.log.Now() // first, so that a delay here makes nothing seem to have come before a wait
	offset, root := s.now()-logNow, rootOf(f)
	heard := func(t *Topic) {
		if !startsLike(t.Class.Topic(), root) {
			return
		}
		if t.Count > 0 {
			visit(match.Sighting{Kind: match.Came, Class: t.Class, Plain: !t.Via, At: t.At + offset})
		}
		if t.RetainedAt > 0 {
			visit(match.Sighting{Kind: match.SentAsRetained, Class: t.Class, Plain: true, At: t.RetainedAt + offset})
		}
	}
	refused := func(c class.Class, at time.Duration) {
		visit(match.Sighting{Kind: match.WasRefused, Class: c, Plain: true, At: at + offset})
	}
	if s.afford(s.log.weight.Load() + searchCost) {
		s.log.Each(heard)
		s.log.eachRefusal(refused)
		return
	}
	if c, err := class.FromTopic(root); err == nil {
		if t, ok := s.log.Get(c); ok {
			heard(&t)
		}
	}
}

// Retained visits some of the topics that f matches and that have a retained message.
func (s *Search) Retained(f class.Filter, visit func(class.Class) bool) {
	if _, exact := f.Root(); !exact && !s.afford(searchCost) {
		f, _ = class.FromTopicFilter(rootOf(f)) // without a root, the zero filter
	}
	if s.retained != nil && f != (class.Filter{}) {
		s.retained.PeekRetained(f, visit)
	}
}

func (l *Log) eachRefusal(visit func(class.Class, time.Duration)) {
	l.refusing.Lock()
	defer l.refusing.Unlock()
	for c, at := range l.refused.All() {
		visit(c, at)
	}
}

// rootOf returns the levels of f before its first wildcard.
func rootOf(f class.Filter) string {
	root, exact := f.Root()
	if exact {
		return root
	}
	return strings.TrimSuffix(root, "/")
}

// startsLike may hold for too much, but rules most topics out at their first bytes.
func startsLike(topic, root string) bool {
	topic, root = strings.TrimLeft(topic, "/."), strings.TrimLeft(root, "/.")
	for i := range len(root) {
		if root[i] >= utf8.RuneSelf {
			return true
		}
		if i == len(topic) || fold(topic[i]) != fold(root[i]) {
			return false
		}
	}
	return true
}

func fold(b byte) byte {
	switch {
	case b == '.':
		return '/'
	case 'A' <= b && b <= 'Z':
		return b + 'a' - 'A'
	}
	return b
}
