package subscriptions

import (
	"maps"
	"slices"
	"strings"
)

type treeState uint8

const (
	absent treeState = iota
	joining
	held
)

// A Tree is a topic with all below it or, at the level [exactly], a topic alone.
type Tree struct {
	parent    *Tree
	level     string
	children  map[string]*Tree
	needs     map[*Need]struct{}
	permanent bool
	counted   bool // in Set.needed
	subscription
}

// A subscription is what a tree has of one connection.
type subscription struct {
	state        treeState
	pinned       bool   // needed for as long as the connection lasts
	joinNumber   uint64 // of its latest join, in Set.joins
	chargedTo    *share // which it counts towards while it is joining or pinned
	joiningBelow int
	live         int // joins that have not ended in left or a refusal
	liveBelow    int
	echoes       map[uint64]int // copies that may yet come, by hash
}

// Filter returns the topic filter of its subscription.
func (t *Tree) Filter() string {
	var levels []string
	for at := t; at.parent != nil; at = at.parent {
		levels = append(levels, at.level)
	}
	slices.Reverse(levels)
	if t.level == exactly {
		return strings.Join(levels[:len(levels)-1], "/")
	}
	return strings.Join(levels, "/") + "/#"
}

func (t *Tree) isNeeded() bool { return t.permanent || t.pinned || len(t.needs) > 0 }
func (t *Tree) isHeld() bool   { return t.state == held }

// IsPermanent reports whether upstream.subscribe names it.
func (t *Tree) IsPermanent() bool { return t.permanent }

// within reports whether the test holds for t or any tree above it.
func (t *Tree) within(test func(*Tree) bool) bool {
	for ; t != nil; t = t.parent {
		if test(t) {
			return true
		}
	}
	return false
}

// each visits t and all below it, children first. visit may prune its tree.
func (t *Tree) each(visit func(*Tree)) {
	for _, child := range t.children {
		child.each(visit)
	}
	visit(t)
}

func (t *Tree) count(joining, live int) {
	t.live += live
	for above := t.parent; above != nil; above = above.parent {
		above.joiningBelow += joining
		above.liveBelow += live
	}
	if live < 0 {
		t.each((*Tree).forgetEchoes)
		for above := t.parent; above != nil; above = above.parent {
			above.forgetEchoes()
		}
	}
}

// Stranded returns the needs that cannot be met if the broker refuses t.
func (t *Tree) Stranded() (needs []*Need) {
	if !t.pinned {
		return slices.Collect(maps.Keys(t.needs))
	}
	t.each(func(below *Tree) {
		if !below.within(func(at *Tree) bool { return at.permanent || at != t && at.state != absent }) {
			needs = slices.AppendSeq(needs, maps.Keys(below.needs))
		}
	})
	return needs
}

// Overlaps reports whether the broker may hold a subscription above or below t.
func (t *Tree) Overlaps() bool {
	return t.liveBelow > 0 || t.parent.within(func(above *Tree) bool { return above.live > 0 })
}
