package broker

// mochi's delivery stalls or deadlocks on a client's Receive Maximum, drops
// messages without a word past its inflight limit, confuses a client's packet
// ids with its own, and replays offline queues out of order. So each session
// has one ordered queue here, with its own packet ids and window.

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// maxWindow is how many messages a client may leave unacknowledged, unless its
// Receive Maximum is lower.
const maxWindow = 1024

// A delivery is a message for one session.
type delivery struct {
	*message
	envelope envelope
	received bool // QoS 2: PUBREC has come, so only PUBREL is ever sent again
}

// An outbox holds what a session has yet to take. Nothing leaves it unsent
// without being counted and logged.
type outbox struct {
	sessionKey
	server    *server
	online    atomic.Bool
	abandoned atomic.Bool  // the session is to end, and takes nothing more
	maxPacket atomic.Int32 // of its last connection

	mu      sync.Mutex
	conn    *conn       // nil while offline
	expiry  *time.Timer // set while offline
	waiting []delivery  // never sent
	flying  []delivery  // sent, and not yet acknowledged
	resent  int         // how many of flying this connection has been sent
	lastID  uint16
	rest    body     // of a large message that the connection has the start of
	partial delivery // that message, if nothing else holds it
	size    tally

	stall *time.Timer // set while the window is full
	acked bool        // since stall was set
}

// send queues a message. The fate is Unheard if the session does not take it.
func (o *outbox) send(m *message, e envelope) link.Fate {
	o.mu.Lock()
	c := o.conn
	if o.abandoned.Load() || c == nil && e.qos == 0 && !m.reply {
		o.mu.Unlock()
		return link.Unheard
	}
	if c != nil && e.qos == 0 && len(o.waiting) == 0 && o.resent == len(o.flying) && c.writeWhole(m, &e) {
		o.mu.Unlock()
		return link.Queued
	}
	d := delivery{message: m.keep(), envelope: e}
	o.waiting = append(o.waiting, d)
	o.charge(&d, 1)
	o.pump()
	size := o.size.bytes
	o.mu.Unlock()
	return o.server.checkQueues(o, size)
}

// writeWhole buffers a message if that can be done in one piece.
func (c *conn) writeWhole(m *message, e *envelope) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.split || m.packetSize(e, c.v5) > min(c.room(), c.maxPacket) {
		return false
	}
	b, rest := c.buffer(), m.body(c.v5)
	b.bytes, _ = rest.move(m.appendHeader(b.bytes, e, c.v5), fullBuffer)
	return true
}

func (o *outbox) refill() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pump()
}

// pump moves messages to the connection while its buffer and window have room.
func (o *outbox) pump() {
	c := o.conn
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.split || o.resent < len(o.flying) || len(o.waiting) > 0 {
		switch {
		case c.room() <= 0:
			c.source = o
			return
		case c.split:
			o.continueMessage(c)
		case o.windowFull(c):
			o.watchWindow(c)
			return
		case o.resent < len(o.flying):
			o.resend(c)
		default:
			o.startNext(c)
		}
	}
}

func (o *outbox) windowFull(c *conn) bool {
	if o.resent == len(o.flying) && o.waiting[0].envelope.qos == 0 {
		return false
	}
	return o.resent >= c.window || o.resent == len(o.flying) && o.resent > 0 && o.flying[0].envelope.id == o.nextID()
}

func (o *outbox) nextID() uint16 { return o.lastID%65535 + 1 }

func (o *outbox) startNext(c *conn) {
	d := o.waiting[0]
	o.waiting = dropFirst(o.waiting)
	switch {
	case d.expired():
		o.drop(&d, stats.MessageExpired, "dropped a queued message that passed its Message Expiry Interval")
		return
	case !o.fits(c, &d):
		return
	case d.envelope.qos == 0:
		o.partial = d
	default:
		o.lastID = o.nextID()
		d.envelope.id = o.lastID
		o.flying = append(o.flying, d)
		o.resent++
	}
	o.startMessage(c, &d)
}

func (o *outbox) resend(c *conn) {
	switch d := &o.flying[o.resent]; {
	case d.received:
		b, pubrel := c.buffer(), acknowledgement(packets.Pubrel, d.envelope.id)
		b.bytes = append(b.bytes, pubrel[:]...)
	case o.fits(c, d):
		d.envelope.duplicate = true
		o.startMessage(c, d)
	default:
		o.flying = slices.Delete(o.flying, o.resent, o.resent+1)
		return
	}
	o.resent++
}

// fits drops a message that the client has said it cannot take.
func (o *outbox) fits(c *conn, d *delivery) bool {
	if d.packetSize(&d.envelope, c.v5) <= c.maxPacket {
		return true
	}
	o.drop(d, stats.TooLarge, "dropped a message over the client's Maximum Packet Size")
	return false
}

func (o *outbox) drop(d *delivery, why stats.Drop, text string) {
	o.charge(d, -1)
	o.server.stats.Drops[why].Add(1)
	o.server.log.Warn(text, append(o.describe(), "topic", d.class.Topic())...)
}

func (o *outbox) startMessage(c *conn, d *delivery) {
	b := c.buffer()
	b.bytes, o.rest = d.appendHeader(b.bytes, &d.envelope, c.v5), d.body(c.v5)
	o.continueMessage(c)
}

func (o *outbox) continueMessage(c *conn) {
	b, done := c.buffer(), false
	b.bytes, done = o.rest.move(b.bytes, max(0, c.room()))
	if c.split = !done; done {
		b.bytes, c.later = append(b.bytes, c.later...), nil
		o.endMessage()
	}
}

func (o *outbox) endMessage() {
	if o.partial.message != nil {
		o.charge(&o.partial, -1)
	}
	o.partial, o.rest = delivery{}, body{}
}

// acknowledged takes a PUBACK, PUBREC or PUBCOMP from the session's connection.
func (o *outbox) acknowledged(kind byte, id uint16, reason byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.acked = true
	i := slices.IndexFunc(o.flying, func(d delivery) bool { return d.envelope.id == id })
	if kind == packets.Pubrec && reason < packets.ErrUnspecifiedError.Code {
		if i >= 0 {
			o.flying[i].received = true
		}
		o.conn.acknowledge(packets.Pubrel, id)
		return
	}
	if i < 0 {
		return
	}
	o.charge(&o.flying[i], -1)
	copy(o.flying[1:], o.flying[:i]) // it is nearly always the first
	if o.flying = dropFirst(o.flying); i < o.resent {
		o.resent--
	}
	o.pump()
}

func dropFirst(queue []delivery) []delivery {
	const worthKeeping = 16
	queue[0] = delivery{}
	switch {
	case len(queue) > 1:
		return queue[1:]
	case cap(queue) > worthKeeping:
		return nil
	}
	return queue[:0]
}
