package session

import (
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

// Overdue ends a connection whose unread input has held up the waits' clocks for
// limits.stall_timeout. It spares one that only waits for the disk, because that
// client would then pass for silent through no fault of its own.
func (c *Connection) Overdue() (ended bool) {
	pool := c.registry.pool
	awaitsDisk := pool.Store != nil && (pool.Store.Behind() || c.acks.unsent.Load() > receiveMaximum/2)
	if awaitsDisk && c.output.Overfull() == nil {
		return false
	}
	if c.reason.Load() == nil {
		pool.Stats.Drops[stats.SlowReader].Add(1)
		pool.Log.Warn("disconnected a client whose packets could not be handled within limits.stall_timeout; "+
			"it did not take its messages, or sent too many requests at once", c.Describe()...)
		c.Kick(packets.ErrQuotaExceeded)
	}
	return true
}
