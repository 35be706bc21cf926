package table

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// An offer is one message on its way past the waits. It works out each part of
// a reply when the first wait needs it, and shares it with the others.
type offer struct {
	message    wire.Message
	payload    where.Payload
	stored     bool // a retained message from before the wait
	delayed    bool // its acknowledgement already awaits the disk
	candidates []*Wait

	values  [2]wire.Value // as an array's elements, and raw
	user    string
	classes []class.Class // those that user may receive; nil until asked
	matches [2]*wire.Match
}

func (o *offer) reset(m wire.Message, stored bool) {
	if clear(o.candidates); cap(o.candidates) > worthKeeping {
		o.candidates = nil
	}
	*o = offer{message: m, payload: where.NewPayload(m.Payload), stored: stored, candidates: o.candidates[:0]}
}

// showTo limits the message to the classes that user may receive.
func (o *offer) showTo(user string, world World) {
	if o.classes == nil || user != o.user {
		o.user, o.matches = user, [2]*wire.Match{}
		o.classes = slices.DeleteFunc(slices.Clone(o.message.Classes), func(c class.Class) bool { return !world.MayReceive(user, c) })
	}
}

func (o *offer) meets(c *wire.Condition) bool {
	return (c.Retained || !o.stored) && c.MetBy(o.classes, &o.payload)
}

func (o *offer) match(raw bool) *wire.Match {
	i, m := 0, &o.message
	if raw {
		i = 1
	}
	if o.values[i].JSON == nil {
		o.values[i] = wire.ValueOf(m.Payload, raw)
	}
	if o.matches[i] == nil {
		o.matches[i] = &wire.Match{
			Value: o.values[i], Classes: o.classes,
			SourceGUID: m.SourceGUID, SourceDes: m.SourceDes, Plain: m.Plain, Retained: o.stored,
		}
	}
	return o.matches[i]
}

// Offer gives a message to every wait that it matches, and returns how many.
func (t *Table) Offer(now time.Duration, m wire.Message) (matched int) {
	t.Expire(now)
	o := &t.offer
	o.reset(m, m.Replayed)
	for _, c := range m.Classes {
		t.watches.find(c, &o.payload, func(w *Wait) {
			if !w.candidate {
				w.candidate, o.candidates = true, append(o.candidates, w)
			}
		})
	}
	for _, w := range o.candidates {
		if w.candidate = false; t.try(now, w, o) {
			matched++
		}
	}
	o.reset(wire.Message{}, false)
	return matched
}

// OfferRetained gives stored retained messages to the conditions of one wait
// that ask for them. All count as arriving at once.
func (t *Table) OfferRetained(now time.Duration, w *Wait, stored []wire.Message) {
	t.Expire(now)
	o, terms := &t.offer, w.Terms()
	if terms.Mode == wire.AnyOf && !terms.Follow { // the earliest condition wins the tie
		earliest, winner := len(terms.Conditions), stored[:0]
		for i, m := range stored {
			o.reset(m, true)
			o.showTo(w.owner.user, t.world)
			if met := o.firstMet(terms.Conditions[:earliest]); met >= 0 {
				earliest, winner = met, stored[i:i+1]
			}
		}
		stored = winner
	}
	for i := 0; i < len(stored) && w.state == pending; i++ {
		o.reset(stored[i], true)
		t.try(now, w, o)
	}
	o.reset(wire.Message{}, false)
}

func (o *offer) firstMet(conditions []wire.Condition) int {
	for i := range conditions {
		if o.meets(&conditions[i]) {
			return i
		}
	}
	return -1
}

// try reports whether the message meets a condition of w, and acts on that.
func (t *Table) try(now time.Duration, w *Wait, o *offer) bool {
	o.showTo(w.owner.user, t.world)
	d := w.detail
	if d == nil {
		// The index has matched the filter, but perhaps to a class that is now hidden.
		if o.stored || len(o.classes) < len(o.message.Classes) && !slices.ContainsFunc(o.classes, w.watch.filter.Matches) {
			return false
		}
		t.End(now, w, wire.Reply{Status: wire.Matched, Match: o.match(w.raw)})
		return true
	}
	if d.unsaved > 0 && !o.delayed && o.firstMet(d.terms.Conditions) >= 0 {
		o.delayed = true
		t.awaitDisk(w)
	}
	if w.state != pending {
		return false
	}
	if d.terms.Mode == wire.AllOf {
		return t.advance(now, w, o)
	}
	met := o.firstMet(d.terms.Conditions)
	if met < 0 {
		return false
	}
	t.Confirm(w)
	reply := wire.Reply{Status: wire.Matched, Condition: d.terms.Conditions[met].Name, Match: o.match(w.raw)}
	if d.terms.Follow {
		d.seq++
		reply.Seq = d.seq
		t.events = append(t.events, w.event(reply))
	} else {
		t.End(now, w, reply)
	}
	return true
}

// advance lets the message meet any conditions of an all_of that are still open.
func (t *Table) advance(now time.Duration, w *Wait, o *offer) bool {
	d := w.detail
	var held *wire.Match
	for i := range d.progress {
		if d.progress[i].Match == nil && o.meets(&d.terms.Conditions[i]) {
			held = t.hold(w, o.match(w.raw)) // the reply repeats the value for each
			d.progress[i].Match = held
			if !d.terms.Durable { // or else Saved does it
				t.watches.removeField(&d.watches[i])
			}
		}
	}
	switch {
	case held == nil:
		return false
	case !slices.ContainsFunc(d.progress, func(p wire.Progress) bool { return p.Match == nil }):
		t.Confirm(w)
		t.End(now, w, wire.Reply{Status: wire.Matched, AllOf: d.progress})
	case d.terms.Durable:
		e := w.event(wire.Reply{})
		e.Save = w.record()
		d.unsaved++
		t.events = append(t.events, e)
	}
	return true
}
