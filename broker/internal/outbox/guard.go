package outbox

import (
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// Void reports whether a guarded message must not be sent any more, even if it was
// before. It then counts as dropped. It is safe under any lock.
func (o *Outbox) Void(m *route.Message) bool {
	switch {
	case m.Guard == nil:
		return false
	case m.Expired():
		o.noteDrop(stats.MessageExpired, "dropped a queued message that has expired", m)
	case o.pool.Lapses.Recalls(m):
		o.noteDrop(stats.LeaseRanOut, "dropped a queued message whose sender's lease has run out", m)
	default:
		return false
	}
	return true
}
