package table

// This file is what time does to waits, and what it must not do while messages
// could be missed.

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Expire meets the conditions whose clocks have run out, ends the waits whose
// deadline has come, and forgets old outcomes. Every call that can end a wait
// does this first, so a late timer changes nothing.
func (t *Table) Expire(now time.Duration) {
	until := t.reached(now)
	for w := t.takeDue(until); w != nil; w = t.takeDue(until) {
		switch {
		case w.state == pending && !w.hasBacklog():
			t.elapse(now, w, until, t.horizon)
		case w.state == kept && w.deadline <= now:
			t.forget(w, true)
		}
		t.schedule(w)
	}
}

// elapse does to a pending wait all that was due by until, except to clocks that run
// out beyond horizon. A clock that runs out just at the deadline is in time.
func (t *Table) elapse(now time.Duration, w *Wait, until, horizon time.Duration) {
	first := len(t.events)
	for d := w.detail; d != nil && w.state == pending; {
		due := d.Due()
		if due == 0 || due > until || w.deadline != 0 && due > w.deadline {
			break
		}
		if t.heldByBridge(now, w, due) {
			break
		}
		if due > horizon {
			t.heldClocks[w] = true
			break
		}
		before := sizeOf(d)
		t.act(now, w, d.Elapse(), before)
	}
	if w.state == pending && w.deadline != 0 && t.timeoutAt(w) <= until {
		t.timeOut(now, w)
	}
	for i := first; i < len(t.events); i++ {
		t.events[i].Expired = true
	}
}

// catchUpPatience is how long a timeout waits to learn whether a clock ran out before it.
const catchUpPatience = 500 * time.Millisecond

// timeoutAt returns when w times out, or 0 for never.
func (t *Table) timeoutAt(w *Wait) time.Duration {
	switch {
	case w.deadline == 0 || w.detail == nil:
		return w.deadline
	case t.holdsClocks(w):
		return w.deadline + catchUpPatience
	}
	return max(w.deadline, t.backlogDeadline(w))
}

// holdsClocks reports whether one of w's has run out, and waits for a horizon to pass it.
func (t *Table) holdsClocks(w *Wait) bool { return t.heldClocks[w] || t.behindBridge[w] != nil }

func (t *Table) releaseClocks(w *Wait) {
	delete(t.heldClocks, w)
	delete(t.behindBridge, w)
}

func (t *Table) timeOut(now time.Duration, w *Wait) {
	outcome := wire.Reply{Status: wire.Timeout, AllOf: slices.Clone(w.Progress())}
	if w.explain || w.Durable() { // a durable outcome may be collected with explain
		t.giveReason(w.deadline, w, &outcome)
	}
	t.End(now, w, outcome)
}

// tooLate ends a wait that has outlived its deadline only for a held clock,
// if a message matters to it. That message could stop the clock, but must meet nothing.
func (t *Table) tooLate(now time.Duration, w *Wait, o *offer, at time.Duration) bool {
	if w.deadline == 0 || at < w.deadline || at < t.backlogDeadline(w) {
		return false
	}
	if w.detail.Heeds(&o.Offered) {
		t.timeOut(now, w)
	}
	return true
}

// schedule sets the alarm for the next thing that time will do to w.
func (t *Table) schedule(w *Wait) {
	if w.state == removed || w.hasBacklog() {
		return
	}
	at := t.timeoutAt(w)
	if w.detail != nil {
		due := w.detail.Due()
		if due != 0 && (at == 0 || due <= w.deadline) && !t.holdsClocks(w) {
			at = due
		}
	}
	t.wakeBy(w, at)
}

// HoldClocks keeps any clock from running out beyond horizon, since the message that
// would stop it may still be on its way.
func (t *Table) HoldClocks(horizon time.Duration) { t.horizon = horizon }

// HeardUpTo moves the horizon: every message up to it has been offered.
func (t *Table) HeardUpTo(now, horizon time.Duration) {
	t.horizon = horizon
	for w := range t.heldClocks {
		delete(t.heldClocks, w)
		t.schedule(w)
	}
	t.Expire(now)
}

// HasHeldClocks reports whether a clock is waiting for [Table.HeardUpTo].
func (t *Table) HasHeldClocks() bool { return len(t.heldClocks) > 0 }

// listen starts w's clocks, if no message can be missed.
func (t *Table) listen(now time.Duration, w *Wait) {
	if d := w.detail; d != nil && !d.unconfirmed && !t.deaf {
		d.Listen(now)
	}
	t.schedule(w)
}

// Interrupt says that messages may be missed until Resume. Durable waits go on,
// and will report a gap; all others end.
func (t *Table) Interrupt(now time.Duration) {
	t.Expire(now)
	t.deaf = true
	t.Each(func(w *Wait) { t.InterruptWait(now, w) })
}

// InterruptWait is Interrupt for one wait.
func (t *Table) InterruptWait(now time.Duration, w *Wait) {
	if !w.stores() {
		t.End(now, w, wire.Reply{Status: wire.Interrupted})
		return
	}
	t.finishBacklog(now, w)
	if d := w.detail; w.state == pending {
		before := sizeOf(d)
		t.noteGap(w)
		d.Miss()
		t.skipJournals(w)
		t.recharge(w, before)
		t.releaseClocks(w)
	}
}

// noteGap has a durable wait's outcome, or a queue's next job, say that a message may have been missed.
func (t *Table) noteGap(w *Wait) {
	if w.IsQueue() {
		t.notices = append(t.notices, Notice{Wait: w})
	} else {
		w.detail.gap = true
	}
}

// Resume says that messages arrive again. Clocks start from now.
func (t *Table) Resume(now time.Duration) {
	t.deaf = false
	t.Each(func(w *Wait) { t.listen(now, w) })
}
