package table

// Slots returns how many slots [Table.At] can be asked for.
func (t *Table) Slots() int { return len(t.slots) }

// At returns what a slot holds: a pending wait, one whose outcome is kept, or nil.
// An outcome is kept until it is cancelled, or expires at [Wait.Deadline].
func (t *Table) At(slot int) *Wait {
	if slot < 0 || slot >= len(t.slots) {
		return nil
	}
	return t.slots[slot]
}
