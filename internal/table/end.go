package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// End gives a wait its outcome, unless it has one already. A reply without a
// status drops the wait without a word.
func (t *Table) End(now time.Duration, w *Wait, outcome wire.Reply) {
	if w.state != pending {
		return
	}
	if !w.Durable() || outcome.Status != wire.Matched { // or else Saved does it
		t.unwatch(w)
	}
	if d := w.detail; d != nil {
		outcome.Gap = d.gap
		if d.terms.Mode == wire.Barrier {
			t.leave(w)
		}
	}
	e := w.event(outcome)
	e.Ended, e.Waited, e.Expired = true, now-w.since, outcome.Status == wire.Timeout
	if w.Durable() && outcome.Status != wire.Cancelled {
		e.Reply.Match = t.hold(w, outcome.Match)
		t.keep(w, e.Reply, now+t.ResultTTL)
		e.Save = w.record()
	} else {
		e.Forget = w.Durable()
		t.remove(w)
	}
	if e.Durable {
		w.detail.unsaved++
	}
	t.events = append(t.events, e)
}

// remove undoes insert.
func (t *Table) remove(w *Wait) {
	if w.state == kept {
		t.kept--
	}
	w.state = removed
	t.setDeadline(w, 0)
	if w.id != "" {
		t.ids.Remove(idHash(w.inbox, w.id), w.slot)
	}
	w.owner.disown(w)
	if w.inbox.unlink(w); w.inbox.first == nil {
		delete(t.inboxes, w.inbox.topic)
	}
	t.slots[w.slot], t.free = nil, append(t.free, w.slot)
	if w.detail != nil {
		t.bytes -= w.detail.bytes
	}
}

// NextDeadline returns when Expire next has work to do, or 0 for never.
func (t *Table) NextDeadline() time.Duration {
	if len(t.deadlines) == 0 {
		return 0
	}
	return t.deadlines[0].deadline
}

// Expire ends the waits whose deadline has come, and forgets old outcomes.
// Every call that can end a wait does this first, so a late timer changes nothing.
func (t *Table) Expire(now time.Duration) {
	for len(t.deadlines) > 0 && t.deadlines[0].deadline <= now {
		if w := t.deadlines[0]; w.state == kept {
			t.forget(w, true)
		} else {
			t.End(now, w, wire.Reply{Status: wire.Timeout, AllOf: w.Progress()})
		}
	}
}

// Cancel ends the wait, or clears the kept outcome, that has this key. Without
// an id it ends all of the reply topic's waits but the durable ones. It returns
// how many there were: 0 means that a match or the deadline got there first.
func (t *Table) Cancel(now time.Duration, key wire.Key) (cancelled int) {
	t.Expire(now)
	if key.ID == "" {
		for w := range t.inboxes[key.ReplyTo].transient {
			t.End(now, w, wire.Reply{Status: wire.Cancelled})
			cancelled++
		}
		return cancelled
	}
	switch w := t.Find(key); {
	case w == nil:
		return 0
	case w.state == kept:
		t.forget(w, false)
	default:
		t.End(now, w, wire.Reply{Status: wire.Cancelled})
	}
	return 1
}

// Interrupt says that messages may be missed from now on. Durable waits go on,
// and will report a gap; all others end.
func (t *Table) Interrupt(now time.Duration) {
	t.Expire(now)
	t.Each(func(w *Wait) { t.InterruptWait(now, w) })
}

// InterruptWait is Interrupt for one wait.
func (t *Table) InterruptWait(now time.Duration, w *Wait) {
	if w.Durable() {
		w.detail.gap = true
	} else {
		t.End(now, w, wire.Reply{Status: wire.Interrupted})
	}
}
