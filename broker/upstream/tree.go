package upstream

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

// A tree is a topic with all below it or, at the level [exactly], a topic alone.
type tree struct {
	parent    *tree
	level     string
	children  map[string]*tree
	needs     map[*need]struct{}
	permanent bool
	counted   bool // in trees.needed
	subscription
}

// A subscription is what a tree has of one connection.
type subscription struct {
	state        treeState
	pinned       bool   // needed for as long as the connection lasts
	joinNumber   uint64 // of its latest join, in trees.joins
	chargedTo    *share // which it counts towards while it is joining or pinned
	joiningBelow int
	live         int // joins that have not ended in left or a refusal
	liveBelow    int
	echoes       map[uint64]int // copies that may yet come, by hash
}

func (t *tree) filter() string {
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

func (t *tree) isNeeded() bool    { return t.permanent || t.pinned || len(t.needs) > 0 }
func (t *tree) isHeld() bool      { return t.state == held }
func (t *tree) isPermanent() bool { return t.permanent }

// within reports whether the test holds for t or any tree above it.
func (t *tree) within(test func(*tree) bool) bool {
	for ; t != nil; t = t.parent {
		if test(t) {
			return true
		}
	}
	return false
}

// each visits t and all below it, children first. visit may prune its tree.
func (t *tree) each(visit func(*tree)) {
	for _, child := range t.children {
		child.each(visit)
	}
	visit(t)
}

func (t *tree) count(joining, live int) {
	t.live += live
	for above := t.parent; above != nil; above = above.parent {
		above.joiningBelow += joining
		above.liveBelow += live
	}
	if live < 0 {
		t.each((*tree).forgetEchoes)
		for above := t.parent; above != nil; above = above.parent {
			above.forgetEchoes()
		}
	}
}

// stranded returns the needs that cannot be met if the broker refuses t.
func (t *tree) stranded() (needs []*need) {
	if !t.pinned {
		return slices.Collect(maps.Keys(t.needs))
	}
	t.each(func(below *tree) {
		if !below.within(func(at *tree) bool { return at.permanent || at != t && at.state != absent }) {
			needs = slices.AppendSeq(needs, maps.Keys(below.needs))
		}
	})
	return needs
}

// overlaps reports whether the broker may hold a subscription above or below t.
func (t *tree) overlaps() bool {
	return t.liveBelow > 0 || t.parent.within(func(above *tree) bool { return above.live > 0 })
}
