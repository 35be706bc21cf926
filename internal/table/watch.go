package table

import (
	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A watch is a condition's one entry in the index. It names something that any
// message must have to meet the condition: one of its filters and, if it tests a
// field for equality, that field's value. Watches of the same thing form a ring.
type watch struct {
	wait       *Wait
	prev, next *watch // nil when it is not in the index
	filter     class.Filter
}

type fieldWatch struct {
	watch
	path where.Path // empty if the filter is all
	key  where.Key
}

// fieldRings holds the rings of one filter, by field and by value.
type fieldRings map[where.Path]map[where.Key]*watch

type watchIndex struct {
	byFilter index.Index[*watch]
	byField  index.Index[fieldRings]
}

func (x *watchIndex) len() int { return x.byFilter.Len() + x.byField.Len() }

// bytes estimates the memory of the filters with a "+", which waits share.
func (x *watchIndex) bytes() limits.Bytes {
	return index.LevelBytes * limits.Bytes(x.byFilter.Levels()+x.byField.Levels())
}

// watch enters each condition that is yet to be met in the index.
func (t *Table) watch(w *Wait) {
	d := w.detail
	if d == nil {
		w.watch.wait = w
		t.watches.add(&w.watch, "", "")
		return
	}
	d.watches = make([]fieldWatch, len(d.terms.Conditions))
	for i := range d.watches {
		if d.progress == nil || d.progress[i].Match == nil {
			fw := &d.watches[i]
			*fw = t.watches.leastCrowded(&d.terms.Conditions[i])
			fw.wait = w
			t.watches.add(&fw.watch, fw.path, fw.key)
		}
	}
}

func (t *Table) unwatch(w *Wait) {
	if w.detail == nil {
		t.watches.remove(&w.watch, "", "")
		return
	}
	for i := range w.detail.watches {
		t.watches.removeField(&w.detail.watches[i])
	}
}

// leastCrowded chooses what to index a condition by. Among many waits that
// share a site or a status and differ in an order or a transaction, that finds
// the part which differs, so a message looks at few waits that it does not end.
func (x *watchIndex) leastCrowded(c *wire.Condition) (best fieldWatch) {
	fewest := -1
	consider := func(f class.Filter, path where.Path, key where.Key) {
		if n := x.ring(f, path, key).crowd(); fewest < 0 || n < fewest {
			best, fewest = fieldWatch{watch{filter: f}, path, key}, n
		}
	}
	for _, f := range c.Filters {
		keyed := false
		for path, key := range c.Where.Equalities() {
			consider(f, path, key)
			keyed = true
		}
		if !keyed {
			consider(f, "", "")
		}
	}
	return best
}

func (x *watchIndex) ring(f class.Filter, path where.Path, key where.Key) *watch {
	if path == "" {
		return x.byFilter.Get(f)
	}
	return x.byField.Get(f)[path][key]
}

// setRing makes first the start of its ring; nil removes the ring.
func (x *watchIndex) setRing(f class.Filter, path where.Path, key where.Key, first *watch) {
	switch {
	case path == "" && first == nil:
		x.byFilter.Delete(f)
	case path == "":
		x.byFilter.Set(f, first)
	case first == nil:
		fields := x.byField.Get(f)
		if delete(fields[path], key); len(fields[path]) == 0 {
			delete(fields, path)
		}
		if len(fields) == 0 {
			x.byField.Delete(f)
		}
	default:
		fields := x.byField.Get(f)
		if fields == nil {
			fields = fieldRings{}
			x.byField.Set(f, fields)
		}
		if fields[path] == nil {
			fields[path] = map[where.Key]*watch{}
		}
		fields[path][key] = first
	}
}

func (x *watchIndex) add(w *watch, path where.Path, key where.Key) {
	first := x.ring(w.filter, path, key)
	if first == nil {
		w.prev, w.next = w, w
		x.setRing(w.filter, path, key, w)
		return
	}
	w.prev, w.next = first.prev, first
	w.prev.next, first.prev = w, w
}

func (x *watchIndex) remove(w *watch, path where.Path, key where.Key) {
	switch {
	case w.next == nil:
		return
	case w.next == w:
		x.setRing(w.filter, path, key, nil)
	case x.ring(w.filter, path, key) == w:
		x.setRing(w.filter, path, key, w.next)
	}
	w.prev.next, w.next.prev = w.next, w.prev
	w.prev, w.next = nil, nil
}

func (x *watchIndex) removeField(fw *fieldWatch) { x.remove(&fw.watch, fw.path, fw.key) }

// find visits every wait that a message of class c might concern, some twice.
func (x *watchIndex) find(c class.Class, payload *where.Payload, visit func(*Wait)) {
	x.byFilter.Match(c, func(first *watch) { first.each(visit) })
	x.byField.Match(c, func(fields fieldRings) {
		for path, rings := range fields {
			if key, ok := payload.Field(path).Key(); ok {
				rings[key].each(visit)
			}
		}
	})
}

// each visits the waits of the ring that starts at w, if there is one.
func (w *watch) each(visit func(*Wait)) {
	for at := w; at != nil; {
		visit(at.wait)
		if at = at.next; at == w {
			return
		}
	}
}

// crowd counts the ring that starts at w, as far as the number matters.
func (w *watch) crowd() (n int) {
	const crowded = 64
	for at := w; at != nil && n < crowded && (n == 0 || at != w); at = at.next {
		n++
	}
	return n
}
