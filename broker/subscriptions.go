package broker

// mochi's topic tree misses a/b for a/+/#, grants a+/b, lets $share/g/# reach
// $… topics, and builds new maps for every publish. Subscriptions are kept in
// the same kind of index as waits instead.

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A subscription never changes once it is in the index, but for its position.
type subscription struct {
	session      *session
	filter       class.Filter
	group        string // of a shared subscription
	hearsReplies bool   // the filter lies among the reply topics
	noLocal      bool
	terms
	position int // among its members
}

// terms say how a session wants the messages that it subscribes to.
type terms struct {
	subscriptionIDs   []byte // encoded as properties
	qos               byte
	retainAsPublished bool
	exact             bool // the filter names one topic
}

func termsOf(asked *packets.Subscription) terms {
	t := terms{qos: asked.Qos, retainAsPublished: asked.RetainAsPublished, exact: !strings.ContainsAny(asked.Filter, "+#")}
	if asked.Identifier > 0 {
		t.subscriptionIDs = binary.AppendUvarint([]byte{packets.PropSubscriptionIdentifier}, uint64(asked.Identifier))
	}
	return t
}

func (t *terms) envelope(m *message) envelope {
	return envelope{subscriptionIDs: t.subscriptionIDs, qos: min(t.qos, m.qos), retain: t.retainAsPublished && m.retain}
}

// An audience is those who subscribe to one filter.
type audience struct {
	each   members
	groups map[string]*members // of which one member gets each message
}

type members struct {
	list []*subscription
	turn atomic.Uint32
}

type subscriptions struct {
	mu    sync.RWMutex
	index index.Index[*audience]
	count atomic.Int64
}

func (x *subscriptions) levels() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.index.Levels()
}

// replace adds sub, in place of old if there is one.
func (x *subscriptions) replace(old, sub *subscription) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.index.Get(sub.filter)
	if a == nil {
		a = &audience{}
		x.index.Set(sub.filter, a)
	}
	if m := a.members(sub.group); old != nil {
		sub.position, m.list[old.position] = old.position, sub
	} else {
		sub.position, m.list = len(m.list), append(m.list, sub)
		x.count.Add(1)
	}
}

func (a *audience) members(group string) *members {
	if group == "" {
		return &a.each
	}
	if a.groups == nil {
		a.groups = map[string]*members{}
	}
	if a.groups[group] == nil {
		a.groups[group] = &members{}
	}
	return a.groups[group]
}

func (x *subscriptions) remove(sub *subscription) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.index.Get(sub.filter)
	m := a.members(sub.group)
	x.count.Add(-1)
	last := len(m.list) - 1
	m.list[sub.position], m.list[last].position = m.list[last], sub.position
	if m.list = slices.Delete(m.list, last, last+1); last == 0 {
		delete(a.groups, sub.group)
	}
	if len(a.each.list) == 0 && len(a.groups) == 0 {
		x.index.Delete(sub.filter)
	}
}

// each visits the sessions that are to get a message of class c: of those that
// are entitled, every subscriber once, however many of its filters match, and
// one member of each group.
func (x *subscriptions) each(c class.Class, entitled func(*subscription) bool, visit func(*session, terms)) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	found := make([]*audience, 0, 8)
	x.index.Match(c, func(a *audience) { found = append(found, a) })
	var merged map[*session]terms
	if len(found) > 1 {
		merged = map[*session]terms{}
	}
	for _, a := range found {
		for _, sub := range a.each.list {
			switch {
			case !entitled(sub):
			case merged == nil:
				visit(sub.session, sub.terms)
			default:
				t := merged[sub.session]
				merged[sub.session] = terms{
					append(t.subscriptionIDs, sub.subscriptionIDs...), max(t.qos, sub.qos), t.retainAsPublished || sub.retainAsPublished, t.exact || sub.exact,
				}
			}
		}
		for _, group := range a.groups {
			if sub := group.choose(entitled); sub != nil {
				visit(sub.session, sub.terms)
			}
		}
	}
	for session, t := range merged {
		visit(session, t)
	}
}

// choose takes turns among the members, and prefers those that are connected.
func (m *members) choose(entitled func(*subscription) bool) (offline *subscription) {
	start := int(m.turn.Add(1) % uint32(len(m.list)))
	for i := range m.list {
		switch sub := m.list[(start+i)%len(m.list)]; {
		case !entitled(sub) || sub.session.abandoned.Load():
		case sub.session.online.Load():
			return sub
		case offline == nil:
			offline = sub
		}
	}
	return offline
}

// Audience returns the best presence among those who subscribe to exactly topic.
func (s *server) Audience(topic string) table.Presence {
	filter, _ := class.FromTopicFilter(topic) // every topic is a filter
	s.subscriptions.mu.RLock()
	defer s.subscriptions.mu.RUnlock()
	a := s.subscriptions.index.Get(filter)
	if a == nil {
		return table.Gone
	}
	connected := a.each.anyOnline()
	for _, group := range a.groups {
		connected = connected || group.anyOnline()
	}
	if connected {
		return table.Connected
	}
	return table.Offline
}

func (m *members) anyOnline() bool {
	return slices.ContainsFunc(m.list, func(sub *subscription) bool { return sub.session.online.Load() })
}
