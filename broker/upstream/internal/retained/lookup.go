// Package retained reads the upstream broker's retained messages for the waits
// that ask for them.
package retained

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/probe"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
)

// A Session is what lookups use of the waiter's time on one connection.
type Session struct {
	Main *loopback.Conn // on which live messages arrive
	// Mark calls then after all live messages so far, and while no other is handled.
	Mark   func(then func())
	Dialer loopback.Dialer
	Quirks probe.Quirks
	Log    *slog.Logger
	// MayReceive judges by the grants of this moment. It is called under the lookups' lock.
	MayReceive func(*subscriptions.Need, class.Class) bool
	// MayHaveOverflowed reports whether a backlog could have filled the broker's queue.
	MayHaveOverflowed func(mqttconn.Position) bool
}

// Lookups are the waits whose retained messages are being read. They are safe for
// concurrent use, and call no wait under their lock.
//
// A lookup starts once its wait's live messages arrive, so a racing publish is
// live, or stored, or both. Both is sorted out by noting what the wait hears live.
type Lookups struct {
	session Session
	started *queue.Queue[*lookup] // each is in it once at most, so limits.max_waits bounds it

	mu     sync.Mutex
	byNeed map[*subscriptions.Need]*lookup
	askers index.Index[map[asker]struct{}]
}

// New returns lookups that are read once [Lookups.Run] is called.
func New(s Session) *Lookups {
	return &Lookups{session: s, started: queue.New[*lookup](queue.NoLimit), byNeed: map[*subscriptions.Need]*lookup{}}
}

type lookup struct {
	*Lookups
	need    *subscriptions.Need
	since   time.Time // when it was queued
	reading bool
	shares  bool // its batch has other lookups
	alone   bool // a batch had no room for its messages, so it is read again, alone
	heard   map[finding]struct{}
	found   map[string]wire.Message // by topic
	failure *wire.Error
	partial bool // the broker may have dropped some of its messages
}

// An asker is one condition that asks for retained messages.
type asker struct {
	*lookup
	condition *wire.Condition
}

type finding struct {
	condition *wire.Condition
	class     class.Class
}

func retainedConditions(n *subscriptions.Need) (conditions []*wire.Condition) {
	for i := range n.Conditions {
		if n.Conditions[i].Retained {
			conditions = append(conditions, &n.Conditions[i])
		}
	}
	return conditions
}

// IsAsked reports whether any of a need's conditions asks for retained messages.
func IsAsked(n *subscriptions.Need) bool {
	return slices.ContainsFunc(n.Conditions, func(c wire.Condition) bool { return c.Retained })
}

// Add gives a new need a lookup, if it asks for retained messages.
func (ls *Lookups) Add(n *subscriptions.Need) {
	if !IsAsked(n) {
		return
	}
	l := &lookup{Lookups: ls, need: n, heard: map[finding]struct{}{}, found: map[string]wire.Message{}}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.byNeed[n] = l
	for _, condition := range retainedConditions(n) {
		f := subscriptions.Narrowest(condition)
		if ls.askers.Get(f) == nil {
			ls.askers.Set(f, map[asker]struct{}{})
		}
		ls.askers.Get(f)[asker{l, condition}] = struct{}{}
	}
}

// Start has a need's retained messages read, and reports whether it has a lookup.
func (ls *Lookups) Start(n *subscriptions.Need) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byNeed[n]
	if l != nil {
		l.start()
	}
	return l != nil
}

// Remove ends a need's lookup, if it has one.
func (ls *Lookups) Remove(n *subscriptions.Need) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byNeed[n]; l != nil {
		l.end()
	}
}

func (l *lookup) start() {
	l.since = time.Now()
	l.started.Force(l, 1)
}

func (l *lookup) end() {
	for _, condition := range retainedConditions(l.need) {
		f := subscriptions.Narrowest(condition)
		delete(l.askers.Get(f), asker{l, condition})
		if len(l.askers.Get(f)) == 0 {
			l.askers.Delete(f)
		}
	}
	delete(l.byNeed, l.need)
}

func (l *lookup) hasEnded() bool { return l.byNeed[l.need] != l }

// each visits the askers whose filters select a class that their user may receive.
func (ls *Lookups) each(c class.Class, visit func(asker)) {
	ls.askers.Match(c, func(askers map[asker]struct{}) {
		for s := range askers {
			if subscriptions.Selects(s.condition, c) && ls.session.MayReceive(s.need, c) {
				visit(s)
			}
		}
	})
}

// HearLive takes each live message, on the main connection's handler.
func (ls *Lookups) HearLive(m wire.Message) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.askers.Len() == 0 {
		return
	}
	ls.each(m.Classes[0], func(s asker) {
		switch {
		case !s.condition.Heeds(&m):
		case len(s.heard) < ls.session.Dialer.Limits().MaxRetained:
			s.heard[finding{s.condition, m.Classes[0]}] = struct{}{}
		case s.condition.MindsFailures():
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
		if overtaken && c.MindsFailures() {
			return false
		}
		counts = counts || !overtaken && c.Heeds(&m)
	}
	return counts
}
