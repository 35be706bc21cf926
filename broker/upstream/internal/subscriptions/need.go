package subscriptions

import (
	"maps"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Need is what one wait asks of the broker.
type Need struct {
	User       string
	Conditions []wire.Condition
	// Ready tells the wait its retained messages, or why it must end.
	Ready func([]wire.Message, *wire.Error)

	trees    []*Tree // nil once it is removed
	served   bool    // its messages have begun to arrive
	servedAt uint64  // Set.joins at that time
}

// Selects reports whether a plain publish of class c passes the filters of any condition.
func (n *Need) Selects(c class.Class) bool {
	return slices.ContainsFunc(n.Conditions, func(condition wire.Condition) bool { return Selects(&condition, c) })
}

// Keep makes a filter's tree permanent. It comes before the first connection.
func (set *Set) Keep(f class.Filter) { set.at(pathOf(f)).permanent = true }

// Add orders the subscriptions that n lacks, unless that passes the limits. With
// nil there are none. Its conditions must have passed [Check].
func (set *Set) Add(n *Need, l *limits.Limits) *wire.Error {
	for i := range n.Conditions {
		t := set.at(pathOf(Narrowest(&n.Conditions[i])))
		if err := set.admit(n.User, t, l); err != nil {
			set.tidyUpwards(t)
			set.Remove(n)
			return err
		}
		if !slices.Contains(n.trees, t) {
			n.trees = append(n.trees, t)
			set.add(t, n)
		}
	}
	return nil
}

// Remove ends the subscriptions that only n needed. It may be called again.
func (set *Set) Remove(n *Need) {
	for _, t := range n.trees {
		set.remove(t, n)
	}
	n.trees = nil
}

// CanBeServed reports whether all of n's messages arrive, and it has yet to be told so.
func (n *Need) CanBeServed() bool {
	return !n.served && !slices.ContainsFunc(n.trees, func(t *Tree) bool { return !t.within((*Tree).isHeld) })
}

// NoteServed records that n's wait now counts on its messages.
func (set *Set) NoteServed(n *Need) {
	n.served = true
	n.servedAt = set.joins
}

// IsJoining reports whether any subscription awaits the broker's answer.
func (set *Set) IsJoining() bool { return set.root.joiningBelow > 0 }

// EachNeed visits every need, once for each of its trees. visit may remove it.
func (set *Set) EachNeed(visit func(*Need)) { set.root.EachNeed(visit) }

// EachNeed is [Set.EachNeed] for t and all below it.
func (t *Tree) EachNeed(visit func(*Need)) {
	t.each(func(below *Tree) {
		for n := range below.needs {
			visit(n)
		}
	})
}

// NeedsOver returns the needs whose trees hold a topic.
func (set *Set) NeedsOver(topic string) (needs []*Need) {
	set.over(topic, func(t *Tree) { needs = slices.AppendSeq(needs, maps.Keys(t.needs)) })
	return needs
}
