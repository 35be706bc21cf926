package table

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// An offer is one message on its way past the waits.
type offer struct {
	match.Offered
	candidates []*Wait
	froms      []*fromGroup
	journals   []journalUpdate
	sample     *sample
	copied     *wire.Message // for backlogs
	delayed    bool          // its acknowledgement already awaits the disk
	deferred   bool          // a durable wait has it in its backlog
}

func (t *Table) startOffer(m *wire.Message, stored bool) *offer {
	t.offer.Start(m, stored)
	return &t.offer
}

func (t *Table) endOffer() {
	t.samples.release(t.offer.sample)
	candidates := t.offer.candidates
	clear(candidates)
	t.offer = offer{}
	if cap(candidates) <= worthKeeping {
		t.offer.candidates = candidates[:0]
	}
}

func (o *offer) consider(w *Wait) {
	if !w.candidate {
		w.candidate, o.candidates = true, append(o.candidates, w)
	}
}

// Offer gives a message to every wait that it matters to, and returns how many
// took it. It is deferred if a durable wait will act on it only in [Table.WorkOff].
// The events may share m's memory, but the table keeps none of it.
func (t *Table) Offer(now time.Duration, m *wire.Message) (took int, deferred bool) {
	t.Expire(now)
	t.samples.offered++
	o := t.startOffer(m, false)
	for _, c := range m.Classes {
		t.findPlain(c, o.consider)
		if t.buckets.Len() == 0 {
			continue
		}
		t.buckets.Match(c, func(b *bucket) {
			if m.IsForAll() {
				t.remember(b, o)
			}
			b.index.Find(&o.Reading.Fields, o.consider)
			t.findOverTime(b, &o.Message, o, false)
		})
	}
	t.findStakes(m, o)
	joined := t.joined
	try := (*Table).try
	if m.ArmedBefore != 0 {
		try = (*Table).tryLate
	}
	for _, w := range o.candidates {
		w.candidate = false
		if try(t, now, w, o) {
			took++
		} else if m.MayBeNews {
			t.sayIfMissed(now, w, o)
		}
	}
	t.takeNotes(o, joined)
	deferred = o.deferred
	t.endOffer()
	return took, deferred
}

// Preview returns the terms of the waits that a large message may matter to,
// without reading its payload. m must have a Reading. The result is whole once
// that has no questions postponed.
func (t *Table) Preview(m *wire.Message) (terms []*wire.Terms) {
	o := &t.offer
	for _, c := range m.Classes {
		t.findPlain(c, o.consider)
		t.buckets.Match(c, func(b *bucket) {
			b.index.Preview(&m.Reading.Fields, o.consider)
			t.findOverTime(b, m, o, true)
		})
	}
	t.findStakes(m, o)
	plain := map[bool]bool{} // one stands for all that want the value in the same way
	for _, w := range o.candidates {
		w.candidate = false
		if w.detail != nil {
			terms = append(terms, &w.detail.Terms)
		} else if !plain[w.raw] {
			plain[w.raw], terms = true, append(terms, new(w.Terms()))
		}
	}
	t.endOffer()
	return terms
}

// try reports whether w takes the message, and acts on that.
func (t *Table) try(now time.Duration, w *Wait, o *offer) bool {
	o.ShowTo(t.grants(w.requester()))
	d := w.detail
	if d == nil {
		// The index has matched the filter, but perhaps to a class that is now hidden.
		if o.Stored || len(o.Visible) < len(o.Classes) && !slices.ContainsFunc(o.Visible, w.filter.Matches) {
			return false
		}
		t.End(now, w, wire.Reply{Status: wire.Matched, Match: o.Match(w.raw)})
		return true
	}
	if t.catchUp(w, o.Classes) && t.room() < 0 {
		t.rejectForSize(now, w)
	}
	if o.StopWill && w.stores() {
		return false
	}
	if d.Durable && d.unsaved > 0 && !o.delayed && d.Heeds(&o.Offered) {
		o.delayed = true
		t.awaitDisk(w)
	}
	switch {
	case w.state != pending:
		return false
	case w.hasBacklog():
		return t.postpone(now, w, o)
	case t.tooLate(now, w, o, t.reached(now)):
		return false
	}
	before := sizeOf(d)
	result := d.Hear(now, &o.Offered, t.room())
	t.act(now, w, result, before)
	t.schedule(w)
	return result.Took()
}

// act does what follows from a result. before is the wait's size without it.
func (t *Table) act(now time.Duration, w *Wait, r match.Result, before size) {
	d := w.detail
	grew := t.recharge(w, before)
	if r.Complete {
		t.report(now, w, r)
	}
	switch {
	case w.state != pending:
	case grew && t.room() < 0:
		t.rejectForSize(now, w)
	case r.Changed && d.Durable:
		d.unsaved++
		t.emit(w, &wire.Reply{}).Save = w.record()
	case r.Changed:
		t.unwatchSettled(w)
	}
}

func (t *Table) rejectForSize(now time.Duration, w *Wait) {
	const why = "what the wait must remember of each class has passed limits.max_wait_bytes (%s); narrow its filters"
	t.End(now, w, wire.Reply{Status: wire.Rejected, Error: wire.Errorf(wire.Limit, why, t.Limits.MaxWaitBytes)})
}

// report sends a match, which is the outcome of any wait but a follow.
func (t *Table) report(now time.Duration, w *Wait, r match.Result) {
	d := w.detail
	t.releaseArmed(now, w)
	reply := wire.Reply{Status: wire.Matched, Match: r.Match, AllOf: d.Progress}
	if c := &d.Conditions[r.Condition]; d.Mode != wire.AllOf || c.Failure {
		reply.Condition, reply.AllOf = c.Name, nil
	}
	if !d.Follow {
		t.End(now, w, reply)
		return
	}
	t.retellFrom(d)
	d.seq++
	if w.IsQueue() {
		t.notices = append(t.notices, Notice{Wait: w, Reply: reply})
		return
	}
	reply.Seq = d.seq
	t.emit(w, &reply)
}

// A size is the bytes that a wait has gathered since it was armed.
type size struct{ matches, classes int64 }

func sizeOf(d *detail) (s size) {
	s.matches, s.classes = d.Size()
	return s
}

// recharge accounts for a change in size, and reports whether w remembers more of classes.
func (t *Table) recharge(w *Wait, before size) (grew bool) {
	after := sizeOf(w.detail)
	t.charge(w, limits.Bytes(after.matches+after.classes-before.matches-before.classes))
	return after.classes > before.classes
}

func (t *Table) charge(w *Wait, bytes limits.Bytes) {
	w.detail.bytes += bytes
	t.bytes += bytes
}
