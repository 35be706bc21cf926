package table

import "github.com/attesa-mqtt/attesa/internal/wire"

// Record returns what the store must have of the durable wait with this key, or nil if there is none.
func (t *Table) Record(key wire.Key) *wire.DurableWait {
	if w := t.Find(key); w != nil && w.Durable() {
		return w.record()
	}
	return nil
}
