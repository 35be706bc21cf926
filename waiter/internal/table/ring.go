package table

// A ring is a circle of waits that have something in common, oldest first.
type ring int

const (
	sameReplyGroup ring = iota
	sameFilter
	rings
)

// links are the slots of a wait's neighbours in a ring.
type links struct{ prev, next int32 }

// unlinked is the links of a wait that is not in the ring.
var unlinked = links{-1, -1}

// link adds w to the end of the ring that starts at first, or starts one if that is nil.
func (t *Table) link(r ring, first, w *Wait) {
	if first == nil {
		w.links[r] = links{w.slot, w.slot}
		return
	}
	last := first.links[r].prev
	w.links[r] = links{last, first.slot}
	t.slots[last].links[r].next, first.links[r].prev = w.slot, w.slot
}

// unlink takes w out, and returns the wait that followed it, or nil if it was alone.
func (t *Table) unlink(r ring, w *Wait) *Wait {
	l := w.links[r]
	w.links[r] = unlinked
	if l.next == w.slot {
		return nil
	}
	t.slots[l.prev].links[r].next, t.slots[l.next].links[r].prev = l.next, l.prev
	return t.slots[l.next]
}

// around visits the ring that starts at first, until visit returns false.
// visit may take out the wait that it is given.
func (t *Table) around(r ring, first *Wait, visit func(*Wait) bool) {
	if first == nil {
		return
	}
	last := first.links[r].prev
	for w := first; ; {
		next, isLast := w.links[r].next, w.slot == last
		if !visit(w) || isLast {
			return
		}
		w = t.slots[next]
	}
}
