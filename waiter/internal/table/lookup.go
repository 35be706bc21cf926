package table

// This file is for retained messages that are found after their wait was armed.
// Until then the wait has a backlog that nobody works off.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An Expectation is a wait's place for retained messages that are yet to be found.
type Expectation struct{ backlog *backlog }

// ExpectRetained makes w's new messages queue, and its time stand, until
// [Table.FoundRetained]. The retained ones will count as arriving now.
func (t *Table) ExpectRetained(now time.Duration, w *Wait) Expectation {
	t.Expire(now)
	t.finishBacklog(now, w)
	if w.state != pending || w.detail == nil {
		return Expectation{}
	}
	b := &backlog{storedAt: now}
	t.openBacklog(w, b)
	return Expectation{b}
}

// FoundRetained gives w the messages that it expects, unless it has ended or been
// interrupted since. If they are many, it reports that the caller must go on with
// [Table.WorkOff], and keeps them until then.
func (t *Table) FoundRetained(now time.Duration, w *Wait, e Expectation, stored []wire.Message) (more bool) {
	b := e.backlog
	if b == nil || !b.active {
		return false
	}
	b.stored = stored
	if _, left := t.WorkOff(now, w, Stride, nil); !left {
		w.detail.backlog = nil
		return false
	}
	b.charged = perStored * limits.Bytes(len(stored))
	t.charge(w, b.charged)
	if t.room() < 0 {
		t.End(now, w, wire.Reply{Status: wire.Rejected, Error: t.errNoBytes()})
	}
	return w.state == pending
}
