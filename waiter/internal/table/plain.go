package table

import (
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
)

// The plainIndex finds the waits that any message of one filter ends. It has the
// first of each filter's ring. A filter that names a topic or a tree takes only
// a number here, since the wait itself has its text.
type plainIndex struct {
	flat dense.Set // slots, by the topic or the root of the tree
	wild index.Index[*Wait]
}

func (x *plainIndex) len() int { return x.flat.Len() + x.wild.Len() }

// onlyFilter returns the filter that decides alone whether a message meets the terms.
func onlyFilter(terms *wire.Terms) (_ class.Filter, ok bool) {
	if terms.Mode != wire.Single {
		return class.Filter{}, false
	}
	c := &terms.Conditions[0]
	return c.Filters[0], len(c.Filters) == 1 && c.Where == nil && c.Silent == 0
}

// rootOf returns the topic that a filter names, or the root of its tree, or else nothing.
func rootOf(f class.Filter) string {
	if f.TopicFilter() == "#" || index.HasLevels(f) {
		return ""
	}
	return strings.TrimSuffix(f.TopicFilter(), "/#")
}

func (t *Table) firstFlat(h dense.Hash, f class.Filter) *Wait {
	if slot, ok := t.plain.flat.Find(h, func(slot int32) bool { return t.slots[slot].filter == f }); ok {
		return t.slots[slot]
	}
	return nil
}

func (t *Table) watchPlain(w *Wait) {
	var first *Wait
	if root := rootOf(w.filter); root != "" {
		h := dense.HashOf(root)
		first = t.firstFlat(h, w.filter)
		if first == nil {
			t.plain.flat.Add(h, w.slot)
		}
	} else {
		first = t.plain.wild.Get(w.filter)
		if first == nil {
			t.plain.wild.Set(w.filter, w)
		}
	}
	t.link(sameFilter, first, w)
}

func (t *Table) unwatchPlain(w *Wait) {
	if w.links[sameFilter] == unlinked {
		return
	}
	next := t.unlink(sameFilter, w)
	switch root := rootOf(w.filter); {
	case root == "" && next == nil:
		t.plain.wild.Delete(w.filter)
	case root == "":
		if t.plain.wild.Get(w.filter) == w {
			t.plain.wild.Set(w.filter, next)
		}
	case next == nil:
		t.plain.flat.Remove(dense.HashOf(root), w.slot)
	default:
		if h := dense.HashOf(root); t.firstFlat(h, w.filter) == w {
			t.plain.flat.Replace(h, w.slot, next.slot)
		}
	}
}

// findPlain visits the waits whose filter matches c.
func (t *Table) findPlain(c class.Class, visit func(*Wait)) {
	each := func(w *Wait) bool {
		visit(w)
		return true
	}
	topic := c.Topic()
	for end := len(topic); end > 0 && t.plain.flat.Len() > 0; end = strings.LastIndexByte(topic[:end], '/') {
		t.plain.flat.Find(dense.HashOf(topic[:end]), func(slot int32) bool {
			root, tree := strings.CutSuffix(t.slots[slot].filter.TopicFilter(), "/#")
			if root == topic[:end] && (tree || end == len(topic)) {
				t.around(sameFilter, t.slots[slot], each)
			}
			return false // a topic and a tree may have the same root
		})
	}
	if t.plain.wild.Len() > 0 {
		t.plain.wild.Match(c, func(first *Wait) { t.around(sameFilter, first, each) })
	}
}
