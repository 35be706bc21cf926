package route

import "github.com/attesa-mqtt/attesa/waiter/class"

// A Cursor goes on with a replay later, and holds no message meanwhile. It passes
// over what was stored since it was made: its subscriber has that further down its
// queue, and would otherwise get a topic's newest value before an older one.
type Cursor struct {
	retained *Retained
	filter   class.Filter
	from     string // the next topic, or one before it
	newest   uint64 // the last serial that it visits
}

// CursorAt returns a cursor whose first message is m. Only the visit of [Retained.Replay] may call it.
func (r *Retained) CursorAt(f class.Filter, m *Message) *Cursor {
	return &Cursor{retained: r, filter: f, from: m.Class.Topic(), newest: r.lastSerial}
}

// Next visits messages until visit returns false, and reports whether there may be more.
func (c *Cursor) Next(visit func(*Message) bool) (more bool) {
	stopped := false
	each := func(m *Message) bool {
		if m.serial > c.newest || visit(m) {
			return true
		}
		stopped, c.from = true, m.Class.Topic()+"\x00"
		return false
	}
	for from, left := c.from, true; left; {
		from, left = c.retained.replayFrom(from, c.filter, each)
	}
	return stopped
}

// StandsFor says that m is stored in place of old without being delivered, so that a
// cursor must still visit it. Only the deliver of [Retained.Set] may call it.
func (m *Message) StandsFor(old *Message) { m.serial = old.serial }
