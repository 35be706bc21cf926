package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// CancelEach is [Table.Cancel] for all of the waits and kept outcomes that are chosen.
func (t *Table) CancelEach(now time.Duration, chosen func(*Wait) bool) (cancelled int) {
	t.Expire(now)
	for _, w := range t.slots {
		if w == nil || !chosen(w) {
			continue
		}
		if w.state == kept {
			t.forget(w, false)
		} else {
			t.End(now, w, wire.Reply{Status: wire.Cancelled})
		}
		cancelled++
	}
	return cancelled
}
