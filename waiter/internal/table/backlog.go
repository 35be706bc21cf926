package table

// A wait that asks for retained messages may be given a hundred thousand. It works
// them off a stride at a time, so that nobody else is held up and a follow's reader
// can keep pace. Meanwhile its new messages queue behind them, and its time stands.

import (
	"bytes"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

const (
	// Stride is the bytes of messages that are worked off under one lock.
	Stride = 64 << 10
	// perMessage is what a message in a backlog counts for beside its payload.
	perMessage = 256
	// perStored is the memory of a retained message in a backlog; its payload is the broker's.
	perStored = 128
	// maxTrials bounds the messages times the conditions that are worked off under one lock.
	maxTrials = 1024
)

type backlog struct {
	stored    []wire.Message
	storedAt  time.Duration
	live      []arrival
	liveBytes limits.Bytes
	charged   limits.Bytes // for stored
	best      match.Result // any_of: the earliest condition that a stored message has met

	active  bool          // there is work left
	behind  bool          // a follow's reader was behind in the last stride
	pacedTo time.Duration // until when a reader that is behind pauses the follow
}

type arrival struct {
	*wire.Message
	at      time.Duration
	horizon time.Duration // the table's at that time; a later one says nothing of this message
}

func (w *Wait) hasBacklog() bool {
	return w.detail != nil && w.detail.backlog != nil && w.detail.backlog.active
}

func (b *backlog) next() *wire.Message {
	switch {
	case len(b.stored) > 0:
		return &b.stored[0]
	case len(b.live) > 0:
		return b.live[0].Message
	}
	return nil
}

func weight(m *wire.Message) limits.Bytes { return limits.Bytes(perMessage + len(m.Payload)) }

// OfferRetained gives stored retained messages to the conditions of one wait
// that ask for them. All count as arriving at once. If they are many, it reports
// that the caller must go on with [Table.WorkOff], and keeps them until then.
func (t *Table) OfferRetained(now time.Duration, w *Wait, stored []wire.Message) (more bool) {
	if len(stored) == 0 {
		t.Expire(now)
		t.finishBacklog(now, w)
		return false
	}
	return t.FoundRetained(now, w, t.ExpectRetained(now, w), stored)
}

func (t *Table) stride() limits.Bytes {
	return max(perMessage, min(Stride, t.Limits.MaxQueuedBytesPerClient/16))
}

func (t *Table) openBacklog(w *Wait, b *backlog) {
	t.watchBacklog(w)
	w.detail.backlog, b.active = b, true
	if w.stores() {
		t.deferring++
	}
}

func (t *Table) closeBacklog(now time.Duration, w *Wait) {
	if !w.hasBacklog() {
		return
	}
	b := w.detail.backlog
	delete(t.backlogged, w)
	t.charge(w, -b.charged-b.liveBytes)
	*b = backlog{pacedTo: b.pacedTo}
	if b.pacedTo == 0 {
		b.pacedTo = now + t.Limits.StallTimeout
	}
	if w.stores() {
		t.deferring--
	}
}

// Deferring reports whether any durable wait has a backlog.
func (t *Table) Deferring() bool { return t.deferring > 0 }

// postpone queues a new message behind the backlog.
func (t *Table) postpone(now time.Duration, w *Wait, o *offer) (took bool) {
	d := w.detail
	if !d.Heeds(&o.Offered) {
		return false
	}
	if o.copied == nil {
		o.copied = new(o.Clone())
	}
	b := d.backlog
	b.live, b.liveBytes = append(b.live, arrival{o.copied, now, t.horizon}), b.liveBytes+weight(o.copied)
	t.charge(w, weight(o.copied))
	o.deferred = o.deferred || w.stores()
	switch {
	case d.Follow && (t.room() < 0 || b.liveBytes > t.Limits.MaxQueuedBytesPerClient/2):
		t.End(now, w, wire.Reply{Status: wire.Interrupted})
	case t.room() < 0:
		t.End(now, w, wire.Reply{Status: wire.Rejected, Error: t.errNoBytes()})
	}
	return w.state == pending
}

// LargeNext returns a copy of the next message of w's backlog, if it is so large
// that [Table.WorkOff] takes it only after [match.ReadAhead].
func (t *Table) LargeNext(w *Wait) *wire.Message {
	if !w.hasBacklog() {
		return nil
	}
	if next := w.detail.backlog.next(); next != nil && weight(next) > t.stride() {
		return new(*next)
	}
	return nil
}

// WorkOff gives w about budget bytes of its backlog, and at most a stride. It
// returns how many it gave, and whether any are left. ahead is nil, or what
// LargeNext returned.
func (t *Table) WorkOff(
	now time.Duration, w *Wait, budget limits.Bytes, ahead *wire.Message,
) (done limits.Bytes, more bool) {
	for trials := 0; w.hasBacklog() && done < min(budget, t.stride()) && trials < maxTrials; {
		trials += len(w.detail.Conditions)
		var reading *wire.Reading
		if large := t.LargeNext(w); large != nil {
			if ahead == nil || ahead.Plain != large.Plain || !bytes.Equal(ahead.Payload, large.Payload) {
				break
			}
			reading = ahead.Reading
		}
		done += t.workOffOne(now, w, reading)
	}
	if w.hasBacklog() && t.horizon < now && slices.ContainsFunc(w.detail.Conditions, hasClock) {
		t.heldClocks[w] = true // so that the horizon keeps up with the messages that queue
	}
	return done, w.hasBacklog()
}

func hasClock(c wire.Condition) bool { return c.For > 0 || c.Silent > 0 }

func (t *Table) finishBacklog(now time.Duration, w *Wait) {
	for w.hasBacklog() {
		t.workOffOne(now, w, nil)
	}
}

func (t *Table) workOffOne(now time.Duration, w *Wait, reading *wire.Reading) (done limits.Bytes) {
	b := w.detail.backlog
	if next := b.next(); next != nil {
		m := *next
		m.Reading, done = reading, weight(next)
		if len(b.stored) > 0 {
			b.stored = b.stored[1:]
			t.hearStored(now, w, &m)
		} else {
			came := b.live[0]
			b.live[0] = arrival{}
			b.live, b.liveBytes = b.live[1:], b.liveBytes-done
			t.charge(w, -done)
			t.hearLate(now, w, &m, came.at, came.horizon)
		}
	}
	if w.hasBacklog() && b.next() == nil {
		t.closeBacklog(now, w)
		t.schedule(w)
	}
	return done
}

func (t *Table) hearStored(now time.Duration, w *Wait, m *wire.Message) {
	d, b, o := w.detail, w.detail.backlog, t.startOffer(m, true)
	defer t.endOffer()
	o.ShowTo(t.grants(w.requester()))
	t.rememberStored(d, o)
	before := sizeOf(d)
	r := d.Hear(b.storedAt, &o.Offered, t.room())
	if d.Mode == wire.AnyOf && !d.Follow { // the earliest condition wins the tie
		if r.Complete && (!b.best.Complete || r.Condition < b.best.Condition) {
			b.best = r
		}
		r.Complete = false
		if b.best.Complete && (len(b.stored) == 0 || b.best.Condition == 0) {
			r = b.best
		}
	}
	if d.Mode == wire.AllOf && len(d.Progress) < len(d.Conditions) {
		r = b.failureFirst(r)
	}
	t.act(now, w, r, before)
}

// failureFirst holds back the success of an all_of while a stored message may yet fail it.
func (b *backlog) failureFirst(r match.Result) match.Result {
	if r.Match != nil {
		return r
	}
	if r.Complete {
		b.best = r
	}
	switch {
	case !b.best.Complete:
		return r
	case len(b.stored) == 0:
		return b.best
	}
	return match.Result{}
}

// hearLate gives w a message as if it were still the time at which that came.
func (t *Table) hearLate(now time.Duration, w *Wait, m *wire.Message, at, horizon time.Duration) {
	t.elapse(now, w, at, horizon)
	if w.state != pending {
		return
	}
	d, o := w.detail, t.startOffer(m, false)
	defer t.endOffer()
	o.ShowTo(t.grants(w.requester()))
	if t.tooLate(now, w, o, at) {
		return
	}
	before := sizeOf(d)
	t.act(now, w, d.Hear(at, &o.Offered, t.room()), before)
}

// ReaderIsBehind pauses a follow if it is the retained messages that have filled its
// reader's queue, and reports whether the caller must start calling [Table.WorkOff]
// again. Any other follow is not paused, and the caller must interrupt it.
func (t *Table) ReaderIsBehind(now time.Duration, w *Wait) (paused, restart bool) {
	b := w.detail.backlog
	if w.state != pending || b == nil || !b.active && now >= b.pacedTo {
		return false, false
	}
	restart, b.behind = !b.active, true
	if restart {
		t.openBacklog(w, b)
	}
	return true, restart
}

// TakeBehind reports whether w's reader has been behind since the last call.
func (t *Table) TakeBehind(w *Wait) (behind bool) {
	if w.hasBacklog() {
		behind, w.detail.backlog.behind = w.detail.backlog.behind, false
	}
	return behind
}
