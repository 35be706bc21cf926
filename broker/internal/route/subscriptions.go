package route

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
)

// A Subscriber is whoever has subscriptions.
type Subscriber interface {
	comparable
	// Presence must not wait for a lock.
	Presence() link.Presence
}

// A Subscription never changes once it has been added.
type Subscription[S Subscriber] struct {
	Subscriber S
	Filter     class.Filter
	Group      string // of a shared subscription
	Terms
	NoLocal bool

	position int32 // among its members
}

// An audience is those who subscribe to one filter.
type audience[S Subscriber] struct {
	each   members[S]
	groups map[string]*members[S] // of which one member gets each message
}

type members[S Subscriber] struct {
	list []*Subscription[S]
	turn atomic.Uint32
}

// Subscriptions are safe for concurrent use. The zero value is empty and ready.
type Subscriptions[S Subscriber] struct {
	mu    sync.RWMutex
	index index.Index[*audience[S]]
}

// Levels returns the size of the tree that filters with a "+" take.
func (x *Subscriptions[S]) Levels() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.index.Levels()
}

// Add adds sub, in place of old if that is not nil. The two have one filter and group.
func (x *Subscriptions[S]) Add(sub, old *Subscription[S]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.index.Get(sub.Filter)
	if a == nil {
		a = &audience[S]{}
		x.index.Set(sub.Filter, a)
	}
	m := a.members(sub.Group)
	if old != nil {
		sub.position, m.list[old.position] = old.position, sub
	} else {
		sub.position, m.list = int32(len(m.list)), append(m.list, sub)
	}
}

func (a *audience[S]) members(group string) *members[S] {
	if group == "" {
		return &a.each
	}
	if a.groups == nil {
		a.groups = map[string]*members[S]{}
	}
	if a.groups[group] == nil {
		a.groups[group] = &members[S]{}
	}
	return a.groups[group]
}

// Remove takes out a subscription that was added.
func (x *Subscriptions[S]) Remove(sub *Subscription[S]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.index.Get(sub.Filter)
	m := a.members(sub.Group)
	last := len(m.list) - 1
	m.list[sub.position], m.list[last].position = m.list[last], sub.position
	m.list = slices.Delete(m.list, last, last+1)
	if last == 0 {
		delete(a.groups, sub.Group)
	}
	if len(a.each.list) == 0 && len(a.groups) == 0 {
		x.index.Delete(sub.Filter)
	}
}

// Each visits those who are to get a message of class c: of those that are
// entitled, every subscriber once, however many of its filters match, and one
// member of each group.
func (x *Subscriptions[S]) Each(c class.Class, entitled func(*Subscription[S]) bool, visit func(S, Terms)) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	found := make([]*audience[S], 0, 8)
	x.index.Match(c, func(a *audience[S]) { found = append(found, a) })
	var merged map[S]Terms
	if len(found) > 1 {
		merged = map[S]Terms{}
	}
	for _, a := range found {
		for _, sub := range a.each.list {
			switch {
			case !entitled(sub):
			case merged == nil:
				visit(sub.Subscriber, sub.Terms)
			default:
				merged[sub.Subscriber] = merged[sub.Subscriber].merge(sub.Terms)
			}
		}
		if a.groups == nil { // even an empty range over a map costs
			continue
		}
		for _, group := range a.groups {
			if sub := group.choose(entitled); sub != nil {
				visit(sub.Subscriber, sub.Terms)
			}
		}
	}
	if merged == nil {
		return
	}
	for subscriber, terms := range merged {
		visit(subscriber, terms)
	}
}

// choose takes turns among the members, and prefers those that are connected.
func (m *members[S]) choose(entitled func(*Subscription[S]) bool) (offline *Subscription[S]) {
	start := int((m.turn.Load() + 1) % uint32(len(m.list)))
	for i := range m.list {
		sub := m.list[(start+i)%len(m.list)]
		switch presence := sub.Subscriber.Presence(); {
		case presence == link.Gone || !entitled(sub):
		case presence == link.Connected:
			m.turn.Add(1)
			return sub
		case offline == nil:
			offline = sub
		}
	}
	if offline != nil {
		m.turn.Add(1)
	}
	return offline
}

// Audience returns the best presence among those who subscribe with exactly this filter.
// Only one for whom hears holds counts as connected.
func (x *Subscriptions[S]) Audience(f class.Filter, hears func(S) bool) link.Presence {
	x.mu.RLock()
	defer x.mu.RUnlock()
	a := x.index.Get(f)
	if a == nil {
		return link.Gone
	}
	connected := a.each.anyConnected(hears)
	for _, group := range a.groups {
		connected = connected || group.anyConnected(hears)
	}
	if connected {
		return link.Connected
	}
	return link.Offline
}

func (m *members[S]) anyConnected(hears func(S) bool) bool {
	return slices.ContainsFunc(m.list, func(sub *Subscription[S]) bool {
		return sub.Subscriber.Presence() == link.Connected && hears(sub.Subscriber)
	})
}
