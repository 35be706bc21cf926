package upstream

import "strings"

// trees decides which subscriptions to hold: the widest of those that are needed,
// which are disjoint. It does no I/O, and is not safe for concurrent use.
//
// When a wider tree replaces narrower ones, or they replace it, the old is left
// only after the broker has granted the new, so nothing is missed. The copies
// that the overlap may bring are for [trees.isEcho].
//
// Some brokers keep a part of each tree that is left, which would grow
// without bound and deliver twice. There a tree is never left, and so that they
// stay few, the whole tree of its first level is pinned in its place.
type trees struct {
	root         tree
	needed       int        // trees that have a need, except below a permanent one
	orders       subscriber // nil while there is no connection
	leavesPartly bool
	pinned       int
	joins        uint64            // ordered so far, on any connection
	shares       map[string]*share // by user
}

// A subscriber carries out orders later, in sequence.
type subscriber interface {
	// join subscribes, and then calls [trees.joined].
	join(*tree)
	// leave unsubscribes, and calls [trees.left] once nothing more can come of it.
	leave(*tree)
}

// at returns the tree of a path, making it if need be.
func (ts *trees) at(path []string) *tree {
	t := &ts.root
	for _, level := range path {
		if t.children[level] == nil {
			if t.children == nil {
				t.children = map[string]*tree{}
			}
			t.children[level] = &tree{parent: t, level: level}
		}
		t = t.children[level]
	}
	return t
}

// add makes the messages of t arrive for n. They do once t is within a held tree.
func (ts *trees) add(t *tree, n *need) {
	first := !t.isNeeded()
	if t.needs == nil {
		t.needs = map[*need]struct{}{}
	}
	counts := !t.within((*tree).isPermanent)
	if counts {
		ts.shareOf(n.user).needs[t]++
	}
	t.needs[n] = struct{}{}
	if !first {
		return
	}
	t.counted = counts
	if counts {
		ts.needed++
	}
	if t.isHeld() { // it was about to give way to narrower ones
		t.each(ts.tidy)
	} else if !t.parent.within((*tree).isNeeded) {
		ts.cover(t)
	}
}

func (ts *trees) remove(t *tree, n *need) {
	if own := ts.shareOf(n.user).needs; own[t] > 1 {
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
		ts.needed--
	}
	if !t.within((*tree).isNeeded) {
		ts.cover(t)
	}
	ts.tidyUpwards(t)
}

// cover joins the widest needed trees in t.
func (ts *trees) cover(t *tree) {
	switch {
	case ts.orders == nil:
	case !t.isNeeded():
		for _, child := range t.children {
			ts.cover(child)
		}
	case t.state != absent:
	case ts.leavesPartly && t.level != exactly && !t.permanent && !t.pinned:
		share := ts.shareNeeding(t)
		for t.parent != &ts.root {
			t = t.parent
		}
		if !t.pinned {
			ts.pin(t, share)
		}
		ts.cover(t)
	default:
		if !t.pinned {
			t.chargedTo = ts.shareNeeding(t)
		}
		t.chargedTo.joining++
		ts.joins++
		t.state, t.joinNumber = joining, ts.joins
		t.count(+1, +1)
		ts.orders.join(t)
	}
}

// pin makes t needed for as long as the connection lasts.
func (ts *trees) pin(t *tree, s *share) {
	t.pinned, t.chargedTo = true, s
	s.pinned++
	ts.pinned++
}

// joined takes the broker's answer. Before a refusal, the stranded needs must be removed.
func (ts *trees) joined(t *tree, granted bool) {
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
			ts.pinned--
			ts.cover(t)
		}
	}
	t.each(ts.tidy)
	ts.tidyUpwards(t.parent)
}

func (ts *trees) left(t *tree) {
	t.count(0, -1)
	ts.tidyUpwards(t)
}

// tidy leaves t if others now bring all that is needed of it, and forgets it if it is idle.
func (ts *trees) tidy(t *tree) {
	if t.isHeld() && (!ts.leavesPartly || t.level == exactly) {
		replaced := t.parent.within(func(above *tree) bool { return above.isNeeded() && above.isHeld() })
		unused := len(t.children) == 0 && !t.isNeeded() || t.joiningBelow == 0 && !t.within((*tree).isNeeded)
		if replaced || unused {
			t.state = absent
			ts.orders.leave(t)
		}
	}
	if t.parent != nil && t.live == 0 && len(t.children) == 0 && !t.isNeeded() && t.parent.children[t.level] == t {
		delete(t.parent.children, t.level)
	}
}

func (ts *trees) tidyUpwards(t *tree) {
	for ; t != nil; t = t.parent {
		ts.tidy(t)
	}
}

// connect starts afresh on a new connection or, with nil, on none.
func (ts *trees) connect(orders subscriber, leavesPartly bool) {
	ts.root.each(func(t *tree) {
		t.subscription = subscription{}
		ts.tidy(t)
	})
	for _, s := range ts.shares {
		s.pinned, s.joining = 0, 0
	}
	ts.orders, ts.leavesPartly, ts.pinned = orders, leavesPartly, 0
	ts.cover(&ts.root)
}

// over visits the trees that hold a topic, widest first.
func (ts *trees) over(topic string, visit func(*tree)) {
	t := &ts.root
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
