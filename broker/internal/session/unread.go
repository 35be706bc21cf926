package session

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// unreadSize is about what a connection holds while it is not read from: its
	// reader's block, and the kernel's receive buffer.
	unreadSize = 256 * limits.KiB
	// leastUnread may always be held back for as long as limits.stall_timeout allows.
	leastUnread = 16
	// furtherPatience is how long a further one may be.
	furtherPatience = 250 * time.Millisecond
)

// awaitRoom holds back a client that sends without reading the answers.
func (c *Connection) awaitRoom() {
	var giveUp <-chan time.Time
	most := c.limits().MaxQueuedBytes
	if unread := &c.registry.unread; unread.Take(unreadSize, max(most, leastUnread*unreadSize)) {
		defer unread.Add(-unreadSize)
	} else {
		giveUp = time.After(furtherPatience)
	}
	for emptied := c.output.Overfull(); emptied != nil; emptied = c.output.Overfull() {
		select {
		case <-emptied:
		case <-c.kicked:
			return
		case <-giveUp:
			c.registry.pool.Stats.Drops[stats.SlowReader].Add(1)
			c.registry.pool.Log.Warn("disconnected a client that sends without reading the answers, "+
				"since others that do so already fill limits.max_queued_bytes", c.Describe()...)
			c.Kick(packets.ErrQuotaExceeded)
			return
		}
	}
}
