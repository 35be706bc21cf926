package upstream

import (
	"maps"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/match"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// lookups are the waits whose retained messages are being read. They are guarded
// by the remote's lock.
//
// A lookup starts once its wait's live messages arrive, so a racing publish is
// live, or stored, or both. Both is sorted out by noting what the wait hears live.
type lookups struct {
	session *session
	seekers index.Index[map[seeker]struct{}]
	queue   []*lookup
	wake    signal
}

type lookup struct {
	*lookups
	need    *need
	since   time.Time // when it was queued
	reading bool
	shares  bool // its batch has other lookups
	crowded bool // a batch had no room for its messages, so it is read again, alone
	heard   map[finding]struct{}
	found   map[string]wire.Message // by topic
	failure *wire.Error
	partial bool // the broker may have dropped some of its messages
}

// A seeker is one condition that asks for retained messages.
type seeker struct {
	*lookup
	condition *wire.Condition
}

type finding struct {
	condition *wire.Condition
	class     class.Class
}

func retainedConditions(n *need) (conditions []*wire.Condition) {
	for i := range n.conditions {
		if n.conditions[i].Retained {
			conditions = append(conditions, &n.conditions[i])
		}
	}
	return conditions
}

// watch gives a new need a lookup, if it asks for retained messages.
func (ls *lookups) watch(n *need) {
	for _, condition := range retainedConditions(n) {
		if n.lookup == nil {
			n.lookup = &lookup{lookups: ls, need: n, heard: map[finding]struct{}{}, found: map[string]wire.Message{}}
		}
		f := narrowest(condition)
		if ls.seekers.Get(f) == nil {
			ls.seekers.Set(f, map[seeker]struct{}{})
		}
		ls.seekers.Get(f)[seeker{n.lookup, condition}] = struct{}{}
	}
}

func (l *lookup) start() {
	l.since, l.queue = time.Now(), append(l.queue, l)
	l.wake.raise()
}

func (l *lookup) end() {
	for _, condition := range retainedConditions(l.need) {
		f := narrowest(condition)
		delete(l.seekers.Get(f), seeker{l, condition})
		if len(l.seekers.Get(f)) == 0 {
			l.seekers.Delete(f)
		}
	}
	l.need.lookup = nil
}

func (l *lookup) hasEnded() bool { return l.need.lookup != l }

// each visits the seekers whose filters select a class that their user may receive.
func (ls *lookups) each(c class.Class, visit func(seeker)) {
	ls.seekers.Match(c, func(seekers map[seeker]struct{}) {
		for s := range seekers {
			if selects(s.condition, c) && ls.session.mayReceive(s.need, c) {
				visit(s)
			}
		}
	})
}

func (ls *lookups) hearLive(m wire.Message) {
	if ls.seekers.Len() == 0 {
		return
	}
	ls.each(m.Classes[0], func(s seeker) {
		switch {
		case !match.Heeds(s.condition, &m):
		case len(s.heard) < ls.session.limits().MaxRetained:
			s.heard[finding{s.condition, m.Classes[0]}] = struct{}{}
		case match.MindsFailures(s.condition):
			s.failure = errTooManyRetained
		}
	})
}

// result returns the stored messages by topic, but for those that a live one has
// overtaken: a follow would see them twice, or the older after the newer.
func (l *lookup) result() (stored []wire.Message) {
	conditions := retainedConditions(l.need)
	for _, topic := range slices.Sorted(maps.Keys(l.found)) {
		if m := l.found[topic]; l.stillCounts(m, conditions) {
			stored = append(stored, m)
		}
	}
	return stored
}

// stillCounts reports whether a stored message is news to some condition, and
// would take none back to a state that a live message has ended.
func (l *lookup) stillCounts(m wire.Message, conditions []*wire.Condition) (counts bool) {
	for _, c := range conditions {
		_, overtaken := l.heard[finding{c, m.Classes[0]}]
		if overtaken && match.MindsFailures(c) {
			return false
		}
		counts = counts || !overtaken && match.Heeds(c, &m)
	}
	return counts
}
