package table

import "github.com/attesa-mqtt/attesa/internal/wire"

// Slots returns how many slots [Table.At] can be asked for.
func (t *Table) Slots() int { return len(t.slots) }

// At returns what a slot holds: a pending wait, one whose outcome is kept, or nil.
func (t *Table) At(slot int) *Wait {
	if slot < 0 || slot >= len(t.slots) {
		return nil
	}
	return t.slots[slot]
}

// Kept returns a durable wait's outcome until it is cancelled or expires, and
// otherwise nil. Meanwhile [Wait.Deadline] is when it expires.
func (w *Wait) Kept() *wire.Reply {
	if w.state != kept {
		return nil
	}
	return w.detail.outcome
}
