package where

import (
	"cmp"
	"hash/maphash"
)

// An interval is the range of numbers that a set of tests admits for one path,
// and a node in a tree of such ranges. The tree is ordered by lower bound, and
// balanced by random priorities (a treap). A nil bound is no bound.
type interval[T any] struct {
	entry        *Entry[T]
	lower, upper *test
	highest      *test // the upper bound that admits most, in this subtree
	left, right  *interval[T]
	serial       uint64 // orders equal lower bounds
	priority     uint64
}

// newInterval returns nil if no test orders.
func newInterval[T any](e *Entry[T], ts Tests) (i *interval[T]) {
	for n := range ts {
		t := &ts[n]
		if !t.operator.orders() || i != nil && t.route != i.route() {
			continue
		}
		if i == nil {
			i = &interval[T]{entry: e}
		}
		if t.operator == gt || t.operator == ge {
			i.lower = t
		} else {
			i.upper = t
		}
	}
	return i
}

func (i *interval[T]) route() route { return cmp.Or(i.lower, i.upper).route }

func (i *interval[T]) identify(serial uint64) {
	i.serial, i.priority = serial, maphash.Comparable(seed, serial)
}

// compareBounds orders two lower bounds or two upper ones along the number line.
func compareBounds(a, b *test) int {
	beside := [...]int{lt: -1, gt: +1, ne: 0}
	return cmp.Or(a.operands[0].number.compare(b.operands[0].number), beside[a.operator]-beside[b.operator])
}

func (i *interval[T]) before(j *interval[T]) bool {
	switch {
	case i.lower == nil && j.lower == nil:
		return i.serial < j.serial
	case i.lower == nil || j.lower == nil:
		return i.lower == nil
	}
	return cmp.Or(compareBounds(i.lower, j.lower), cmp.Compare(i.serial, j.serial)) < 0
}

// updated brings highest up to date with i's children.
func (i *interval[T]) updated() *interval[T] {
	i.highest = i.upper
	for _, child := range [...]*interval[T]{i.left, i.right} {
		if child != nil && i.highest != nil && (child.highest == nil || compareBounds(child.highest, i.highest) > 0) {
			i.highest = child.highest
		}
	}
	return i
}

// with returns the root of the tree once it has added.
func (i *interval[T]) with(added *interval[T]) *interval[T] {
	switch {
	case i == nil || added.priority > i.priority:
		added.left, added.right = i.split(added)
		return added.updated()
	case added.before(i):
		i.left = i.left.with(added)
	default:
		i.right = i.right.with(added)
	}
	return i.updated()
}

func (i *interval[T]) split(at *interval[T]) (before, after *interval[T]) {
	switch {
	case i == nil:
		return nil, nil
	case i.before(at):
		i.right, after = i.right.split(at)
		return i.updated(), after
	default:
		before, i.left = i.left.split(at)
		return before, i.updated()
	}
}

// without returns the root of the tree once it has lost removed.
func (i *interval[T]) without(removed *interval[T]) *interval[T] {
	switch {
	case i == removed:
		return i.left.join(i.right)
	case removed.before(i):
		i.left = i.left.without(removed)
	default:
		i.right = i.right.without(removed)
	}
	return i.updated()
}

func (i *interval[T]) join(after *interval[T]) *interval[T] {
	switch {
	case i == nil || after == nil:
		return cmp.Or(i, after)
	case i.priority > after.priority:
		i.right = i.right.join(after)
		return i.updated()
	default:
		after.left = i.join(after.left)
		return after.updated()
	}
}

// overlapping visits the entries that admit some number from lowest to highest.
func (i *interval[T]) overlapping(lowest, highest number, visit func(T)) {
	for ; i != nil && i.highest.admits(lowest); i = i.right {
		i.left.overlapping(lowest, highest, visit)
		if !i.lower.admits(highest) {
			return
		}
		if i.upper.admits(lowest) {
			visit(i.entry.Value)
		}
	}
}
