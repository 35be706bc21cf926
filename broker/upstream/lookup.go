package upstream

import (
	"maps"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/where"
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

func (s seeker) isMetBy(m wire.Message) bool {
	payload := where.NewPayload(m.Payload)
	return s.condition.MetBy(m.Classes, &payload)
}

func (ls *lookups) hearLive(m wire.Message) {
	if ls.seekers.Len() == 0 {
		return
	}
	ls.each(m.Classes[0], func(s seeker) {
		if len(s.heard) < ls.session.limits().MaxRetained && s.isMetBy(m) {
			s.heard[finding{s.condition, m.Classes[0]}] = struct{}{}
		}
	})
}

// result returns the stored messages by topic, but for those that a live one has
// overtaken: a follow would see them twice, or the older after the newer.
func (l *lookup) result() (stored []wire.Message) {
	conditions := retainedConditions(l.need)
	for _, topic := range slices.Sorted(maps.Keys(l.found)) {
		m := l.found[topic]
		if slices.ContainsFunc(conditions, func(condition *wire.Condition) bool {
			_, overtaken := l.heard[finding{condition, m.Classes[0]}]
			return !overtaken && seeker{l, condition}.isMetBy(m)
		}) {
			stored = append(stored, m)
		}
	}
	return stored
}
