package table

// This file is about a message that a broker kept while the waiter was away.

import "time"

// Backdate gives a standing wait the age of its queue.
func (w *Wait) Backdate(since time.Duration) { w.since = since }

// tryLate is try for a late message. Only a wait that is surely older gets it.
func (t *Table) tryLate(now time.Duration, w *Wait, o *offer) bool {
	if !w.stores() || w.since >= o.ArmedBefore {
		return false
	}
	took := t.try(now, w, o)
	if w.state == pending { // the next message may be one that the broker did not keep
		before := sizeOf(w.detail)
		w.detail.Miss()
		t.recharge(w, before)
	}
	return took
}
