// Package subscriptions decides which of the upstream broker's trees the waiter
// subscribes to, from what its waits need. It does no I/O.
package subscriptions

import "strings"

// A Set decides which subscriptions to hold: the widest of those that are needed,
// which are disjoint. It is not safe for concurrent use.
//
// When a wider tree replaces narrower ones, or they replace it, the old is left
// only after the broker has granted the new, so nothing is missed. The copies
// that the overlap may bring are for [Set.IsEcho].
//
// Some brokers keep a part of each tree that is left, which would grow
// without bound and deliver twice. There a tree is never left, and so that they
// stay few, the whole tree of its first level is pinned in its place.
type Set struct {
	root         Tree
	needed       int        // trees that have a need, except below a permanent one
	orders       Subscriber // nil while there is no connection
	leavesPartly bool
	pinned       int
	joins        uint64            // ordered so far, on any connection
	shares       map[string]*share // by user
}

// A Subscriber carries out orders later, in sequence.
type Subscriber interface {
	// Join subscribes, and then calls [Set.Joined].
	Join(*Tree)
	// Leave unsubscribes, and calls [Set.Left] once nothing more can come of it.
	Leave(*Tree)
}

// at returns the tree of a path, making it if need be.
func (set *Set) at(path []string) *Tree {
	t := &set.root
	for _, level := range path {
		if t.children[level] == nil {
			if t.children == nil {
				t.children = map[string]*Tree{}
			}
			t.children[level] = &Tree{parent: t, level: level}
		}
		t = t.children[level]
	}
	return t
}

// add makes the messages of t arrive for n. They do once t is within a held tree.
func (set *Set) add(t *Tree, n *Need) {
	first := !t.isNeeded()
	if t.needs == nil {
		t.needs = map[*Need]struct{}{}
	}
	counts := !t.within((*Tree).IsPermanent)
	if counts {
		set.shareOf(n.User).needs[t]++
	}
	t.needs[n] = struct{}{}
	if !first {
		return
	}
	t.counted = counts
	if counts {
		set.needed++
	}
	if t.isHeld() { // it was about to give way to narrower ones
		t.each(set.tidy)
	} else if !t.parent.within((*Tree).isNeeded) {
		set.cover(t)
	}
}

func (set *Set) remove(t *Tree, n *Need) {
	if own := set.shareOf(n.User).needs; own[t] > 1 {
		own[t]--
	} else {
		delete(own, t)
	}
	delete(t.needs, n)
	if len(t.needs) > 0 {
		return
	}
	if t.counted {
		t.counted = false
		set.needed--
	}
	if !t.within((*Tree).isNeeded) {
		set.cover(t)
	}
	set.tidyUpwards(t)
}

// cover joins the widest needed trees in t.
func (set *Set) cover(t *Tree) {
	switch {
	case set.orders == nil:
	case !t.isNeeded():
		for _, child := range t.children {
			set.cover(child)
		}
	case t.state != absent:
	case set.leavesPartly && t.level != exactly && !t.permanent && !t.pinned:
		share := set.shareNeeding(t)
		for t.parent != &set.root {
			t = t.parent
		}
		if !t.pinned {
			set.pin(t, share)
		}
		set.cover(t)
	default:
		if !t.pinned {
			t.chargedTo = set.shareNeeding(t)
		}
		t.chargedTo.joining++
		set.joins++
		t.state, t.joinNumber = joining, set.joins
		t.count(+1, +1)
		set.orders.Join(t)
	}
}

// pin makes t needed for as long as the connection lasts.
func (set *Set) pin(t *Tree, s *share) {
	t.pinned, t.chargedTo = true, s
	s.pinned++
	set.pinned++
}

// Joined takes the broker's answer. Before a refusal, the stranded needs must be removed.
func (set *Set) Joined(t *Tree, granted bool) {
	t.chargedTo.joining--
	if granted {
		t.state = held
		t.count(-1, 0)
	} else {
		t.state = absent
		t.count(-1, -1)
		if t.pinned {
			t.pinned = false
			t.chargedTo.pinned--
			set.pinned--
			set.cover(t)
		}
	}
	t.each(set.tidy)
	set.tidyUpwards(t.parent)
}

// Left says that nothing more can come by a subscription that was ended.
func (set *Set) Left(t *Tree) {
	t.count(0, -1)
	set.tidyUpwards(t)
}

// tidy leaves t if others now bring all that is needed of it, and forgets it if it is idle.
func (set *Set) tidy(t *Tree) {
	if t.isHeld() && (!set.leavesPartly || t.level == exactly) {
		replaced := t.parent.within(func(above *Tree) bool { return above.isNeeded() && above.isHeld() })
		unused := len(t.children) == 0 && !t.isNeeded() || t.joiningBelow == 0 && !t.within((*Tree).isNeeded)
		if replaced || unused {
			t.state = absent
			set.orders.Leave(t)
		}
	}
	idle := t.live == 0 && len(t.children) == 0 && !t.isNeeded()
	if idle && t.parent != nil && t.parent.children[t.level] == t {
		delete(t.parent.children, t.level)
	}
}

func (set *Set) tidyUpwards(t *Tree) {
	for ; t != nil; t = t.parent {
		set.tidy(t)
	}
}

// Connect starts afresh on a new connection or, with nil, on none.
func (set *Set) Connect(orders Subscriber, leavesPartly bool) {
	set.root.each(func(t *Tree) {
		t.subscription = subscription{}
		set.tidy(t)
	})
	for _, s := range set.shares {
		s.pinned, s.joining = 0, 0
	}
	set.orders = orders
	set.leavesPartly = leavesPartly
	set.pinned = 0
	set.cover(&set.root)
}

// over visits the trees that hold a topic, widest first.
func (set *Set) over(topic string, visit func(*Tree)) {
	t := &set.root
	for level := range strings.SplitSeq(topic, "/") {
		t = t.children[level]
		if t == nil {
			return
		}
		visit(t)
	}
	t = t.children[exactly]
	if t != nil {
		visit(t)
	}
}
