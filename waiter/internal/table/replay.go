package table

// This file keeps deadlines back while messages of the past are offered, so that a
// wait takes one that came in time, and none that came too late.

import "time"

// BeginReplay keeps every deadline from passing, until [Table.ReplayUpTo] or [Table.EndReplay].
func (t *Table) BeginReplay() { t.replaying = true }

// ReplayUpTo says when the message that is offered next came. Outside a replay it changes nothing.
func (t *Table) ReplayUpTo(at time.Duration) { t.replayed = max(t.replayed, at) }

// EndReplay lets time catch up.
func (t *Table) EndReplay(now time.Duration) {
	t.replaying = false
	t.Expire(now)
}

// reached returns how far time has got for deadlines.
func (t *Table) reached(now time.Duration) time.Duration {
	if t.replaying {
		return min(now, t.replayed)
	}
	return now
}
