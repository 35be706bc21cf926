package broker

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

// open starts sending to a connection, with what was unacknowledged first.
func (o *outbox) open(c *conn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.conn, o.expiry, o.resent = c, nil, 0
	o.online.Store(true)
	if o.maxPacket.Store(int32(c.maxPacket)); o.abandoned.Load() {
		c.kick(packets.ErrQuotaExceeded)
	}
	o.pump()
}

// close stops sending.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.online.Store(false)
	if o.partial.message != nil && o.partial.reply {
		o.waiting, o.partial = append([]delivery{o.partial}, o.waiting...), delivery{}
	}
	if o.endMessage(); o.stall != nil {
		o.stall.Stop()
	}
	o.conn, o.stall = nil, nil
}

// expireWith names the timer that ends the session while it is offline.
func (o *outbox) expireWith(expiry *time.Timer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.expiry = expiry; o.abandoned.Load() {
		expiry.Reset(0)
	}
}

// abandon empties the outbox and makes its session end, so that the client
// learns of the loss when it finds no session. It returns how many messages
// were lost, and false if the session was ending already.
func (o *outbox) abandon(reason packets.Code) (lost int, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.abandoned.Swap(true) {
		return 0, false
	}
	if o.conn != nil {
		o.conn.kick(reason)
	} else if o.expiry != nil {
		o.expiry.Reset(0)
	}
	return o.empty(), true
}

// discard empties the outbox of a session that has ended.
func (o *outbox) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.abandoned.Store(true)
	if unsent := len(o.waiting); o.empty() > 0 && (unsent > 0 || o.expiry != nil) {
		o.server.stats.Drops[stats.SessionExpired].Add(1)
		o.server.log.Warn("a session ended with messages queued for it", append(o.describe(), "unsent", unsent)...)
	}
}

// empty leaves a message that the connection has the start of to be finished.
func (o *outbox) empty() (lost int) {
	for _, queue := range [][]delivery{o.waiting, o.flying} {
		for i := range queue {
			o.charge(&queue[i], -1)
			lost++
		}
	}
	if o.partial.message != nil {
		o.charge(&o.partial, -1)
	}
	o.waiting, o.flying, o.resent, o.partial = nil, nil, 0, delivery{}
	return lost
}

// unsent counts the messages that a connected client has yet to be sent.
func (o *outbox) unsent() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.conn == nil {
		return 0
	}
	return len(o.waiting) + len(o.flying) - o.resent + len(o.rest[2])
}

// watchWindow disconnects a client that reads, but acknowledges nothing while
// more is waiting. The caller holds the outbox.
func (o *outbox) watchWindow(c *conn) {
	if o.stall != nil {
		return
	}
	o.acked = false
	o.stall = time.AfterFunc(o.server.limits().StallTimeout, func() {
		defer o.server.Flush()
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.conn != c {
			return
		}
		if o.stall = nil; o.acked {
			o.pump() // which watches again if the window is still full
		} else {
			c.stalled()
		}
	})
}
