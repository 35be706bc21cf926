package table

import (
	"github.com/attesa-mqtt/attesa/internal/wire"

	"github.com/attesa-mqtt/attesa/internal/link"
)

type ledger struct {
	link.Ledger
	numbers map[*Wait]uint64
}

// KeepLedger has l told of the waits that c arms from now on. Nil ends that.
func (c *Client) KeepLedger(l link.Ledger) {
	switch {
	case l == nil:
		c.ledger = nil
	case c.ledger == nil:
		c.ledger = &ledger{Ledger: l}
	default:
		c.ledger.Ledger = l
	}
}

// A LedgerEntry is an event that a ledger must be told of.
type LedgerEntry struct {
	ledger link.Ledger
	number uint64
	armed  bool
}

// Tell makes the call of e, which has an Entry.
func (e *Event) Tell(r *link.Receipt) {
	if entry := e.Entry; entry.armed {
		entry.ledger.Armed(entry.number, e.To, e.Reply.ID, r)
	} else {
		entry.ledger.Ended(entry.number)
	}
}

func (t *Table) enterInLedger(w *Wait) {
	l := w.owner().ledger
	if l == nil || w.Durable() {
		return
	}
	if l.numbers == nil {
		l.numbers = map[*Wait]uint64{}
	}
	t.ledgered++
	l.numbers[w] = t.ledgered
	t.emit(w, &wire.Reply{}).Entry = &LedgerEntry{l.Ledger, t.ledgered, true}
}

// leaveLedger returns the entry that says so, for [Table.note], or nil if w is in none.
func (w *Wait) leaveLedger() *LedgerEntry {
	l := w.owner().ledger
	if l == nil || l.numbers[w] == 0 {
		return nil
	}
	entry := &LedgerEntry{ledger: l.Ledger, number: l.numbers[w]}
	delete(l.numbers, w)
	return entry
}

func (t *Table) note(w *Wait, entry *LedgerEntry) {
	if entry != nil {
		t.emit(w, &wire.Reply{}).Entry = entry
	}
}
