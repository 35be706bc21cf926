package table

import (
	"cmp"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A watch is a condition's one entry in the index: in the bucket of one of its
// filters, under its tests.
type watch struct {
	entry    where.Entry[*Wait]
	bucket   *bucket // nil when it is not in the index
	audience *audience
	stored   *sample // a retained message that it was given
}

// A bucket holds the watches of one filter.
type bucket struct {
	filter    class.Filter
	index     where.Index[*Wait]
	audiences []*audience
}

// watch enters each condition that is yet to be met in the index.
func (t *Table) watch(w *Wait) {
	if w.filter != (class.Filter{}) {
		t.watchPlain(w)
		return
	}
	d := w.detail
	d.watches = make([]watch, len(d.Conditions))
	for i := range d.watches {
		if d.Settled(i) {
			continue
		}
		c, x := &d.Conditions[i], &d.watches[i]
		x.entry.Value, x.bucket = w, t.chooseBucket(c, c.Where)
		x.bucket.index.Add(&x.entry, t.watchOverTime(w, i))
		if c.Where != nil || d.InOrder { // any other is met by the first message of its filters
			x.audience = t.joinAudience(x.bucket, w, c)
		}
	}
}

// chooseBucket takes the one with the fewest collisions. Among many waits that share
// a site or a status and differ in an order or a transaction, that finds the
// part which differs, so a message looks at few waits that it does not end.
func (t *Table) chooseBucket(c *wire.Condition, tests where.Tests) (best *bucket) {
	for _, f := range c.Filters {
		b := t.buckets.Get(f)
		if b == nil {
			b = &bucket{filter: f}
			t.buckets.Set(f, b)
			return b
		}
		if best == nil ||
			cmp.Or(b.index.Collisions(tests)-best.index.Collisions(tests), len(b.audiences)-len(best.audiences)) < 0 {
			best = b
		}
	}
	return best
}

func (t *Table) unwatch(w *Wait) {
	t.unwatchPlain(w)
	for i := 0; w.detail != nil && i < len(w.detail.watches); i++ {
		t.removeWatch(&w.detail.watches[i])
	}
}

// unwatchSettled takes out the conditions to which no message can matter any more.
func (t *Table) unwatchSettled(w *Wait) {
	for i := range w.detail.watches {
		if w.detail.Settled(i) {
			t.removeWatch(&w.detail.watches[i])
		}
	}
}

func (t *Table) removeWatch(x *watch) {
	b := x.bucket
	if b == nil {
		return
	}
	t.unwatchFrom(x)
	t.leaveJournal(x)
	b.index.Remove(&x.entry)
	if b.index.Empty() {
		t.buckets.Delete(b.filter)
	}
	t.leaveAudience(b, x.audience)
	t.samples.release(x.stored)
	*x = watch{}
}
