package mochihook

// The waiter sends under its lock, and a publish through mochi can block or come
// back to the waiter. So what it sends is queued, and published by a goroutine
// that lasts while its queue has anything.

import (
	"slices"
	"sync"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

const (
	// packetOverhead is the most that mochi adds to a topic, Correlation Data and
	// payload: the headers, and an expiry, an alias and a subscription's identifier.
	packetOverhead = 32
	queuedOverhead = 256
	copies         = "" // names the one queue of all copies; each reply topic has its own
	pollInterval   = 2 * time.Millisecond
)

// connection is the host as a [link.Embedded].
type connection struct{ *host }

type outbox struct {
	mu     sync.Mutex
	queues map[string]*queue.Queue[outgoing]
	bytes  limits.Bytes
}

type outgoing struct {
	topic       string
	payload     wire.Payload
	correlation []byte
	retain      bool
	guard       *guard // nil unless a request published it
	do          func() // if set, it is done in place of a publish
}

func (m *outgoing) packet() packets.Packet {
	pk := packets.Packet{
		FixedHeader: packets.FixedHeader{Type: packets.Publish, Qos: 1, Retain: m.retain},
		PacketID:    1,
		TopicName:   m.topic,
		Payload:     m.payload.Bytes(),
		Properties:  packets.Properties{CorrelationData: m.correlation},
	}
	if m.guard != nil && !m.guard.Expires.IsZero() {
		pk.Properties.MessageExpiryInterval = wire.ExpiryInterval(m.guard.Expires)
	}
	return pk
}

func (m *outgoing) cost() limits.Bytes {
	return limits.Bytes(queuedOverhead + len(m.topic) + len(m.correlation) + m.payload.Len())
}

// Send queues a reply, cut down to what its readers take.
func (c connection) Send(to link.Address, reply *wire.Reply, _ *link.Receipt) link.SendResult {
	readers := c.readersOf(to.Topic)
	most := to.MaxReply
	for _, cl := range readers {
		if size := int(min(cl.Properties.Props.MaximumPacketSize, 1<<28)); size > 0 {
			room := max(1, size-packetOverhead-len(to.Topic)-len(to.Correlation))
			if most == 0 || room < most {
				most = room
			}
		}
	}
	behind := c.enqueue(to.Topic, outgoing{
		topic:       to.Topic,
		payload:     reply.Encode(nil, most),
		correlation: to.Correlation,
	})
	switch {
	case len(readers) == 0:
		return link.Unheard
	case behind || !slices.ContainsFunc(readers, func(cl *mqtt.Client) bool { return !cl.Closed() || c.hasRoom(cl) }):
		return link.Behind
	}
	return link.Queued
}

// CannotStore has no objection: sessions are mochi's business.
func (connection) CannotStore([]class.Class) error { return nil }

// Publish queues the copies of a message that came through the publish topic.
func (c connection) Publish(all []link.Copy, _ *link.Receipt) {
	for _, each := range all {
		m := outgoing{topic: each.Class.Topic(), payload: each.Payload}
		if len(each.Holding) > 0 {
			m.guard = &guard{Holding: each.Holding}
		}
		c.enqueue(copies, m)
	}
}

// Flush has nothing to do, since a queue never waits for it.
func (connection) Flush() {}

// enqueue reports whether the queue is now so long that a follow must end.
func (h *host) enqueue(name string, m outgoing) (behind bool) {
	o, l := &h.outbox, &h.service.Config().Limits
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queues[name]
	if o.bytes+m.cost() > l.MaxQueuedBytes || q != nil && limits.Bytes(q.Size())+m.cost() > l.MaxQueuedBytesPerClient {
		h.service.Log.Warn("dropped a reply or copy at limits.max_queued_bytes or max_queued_bytes_per_client",
			"topic", m.topic)
		for _, cl := range h.exactReaders(m.topic) {
			go cl.Stop(packets.ErrQuotaExceeded) // so that it does not wait for what was lost; closing TLS can block
		}
		return true
	}
	return h.add(name, m) > l.MaxQueuedBytesPerClient/2
}

// force is enqueue for what has been admitted already.
func (h *host) force(name string, m outgoing) {
	h.outbox.mu.Lock()
	defer h.outbox.mu.Unlock()
	h.add(name, m)
}

// add returns the size of the queue. The caller holds the outbox.
func (h *host) add(name string, m outgoing) limits.Bytes {
	o := &h.outbox
	q := o.queues[name]
	if q == nil {
		q = queue.New[outgoing](queue.NoLimit) // the limits above can be reloaded
		o.queues[name] = q
		go h.publishAll(name, q)
	}
	q.Force(m, int(m.cost()))
	o.bytes += m.cost()
	return limits.Bytes(q.Size())
}

// take removes a queue's oldest message, or the queue itself if it is empty.
func (o *outbox) take(name string, q *queue.Queue[outgoing]) (m outgoing, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	m, ok = q.TryTake()
	if !ok {
		delete(o.queues, name)
		return m, false
	}
	o.bytes -= m.cost()
	return m, true
}

func (h *host) publishAll(name string, q *queue.Queue[outgoing]) {
	for m, ok := h.outbox.take(name, q); ok; m, ok = h.outbox.take(name, q) {
		if m.do != nil {
			m.do()
			continue
		}
		if name != copies {
			for _, cl := range h.readersOf(m.topic) {
				h.awaitRoom(cl)
			}
		}
		if err := h.server.InjectPacket(h.publisher(m.guard), m.packet()); err != nil {
			h.service.Log.Warn("mochi refused a reply or copy", "topic", m.topic, "reason", err)
		}
	}
}

// hasRoom reports whether a client is well short of the limits at which mochi drops messages.
func (h *host) hasRoom(cl *mqtt.Client) bool {
	c := h.server.Options.Capabilities
	return cl.State.Inflight.Len() <= min(int(c.MaximumInflight), int(c.MaximumClientWritesPending))/2
}

// awaitRoom returns once a client has room or its connection has ended, which
// it does after limits.stall_timeout. mochi has no event to wait for.
func (h *host) awaitRoom(cl *mqtt.Client) {
	for start := time.Now(); !cl.Closed() && !h.hasRoom(cl); time.Sleep(pollInterval) {
		if time.Since(start) > h.service.Config().Limits.StallTimeout {
			h.service.Log.Warn("disconnected a client that does not take its replies", "client", cl.ID)
			cl.Stop(packets.ErrQuotaExceeded)
		}
	}
}

// OnPublishDropped disconnects a client for which mochi has dropped a reply, so
// that it does not wait for it.
func (h *Hook) OnPublishDropped(cl *mqtt.Client, pk packets.Packet) {
	if _, isReply := h.prefix.ReplyOwner(pk.TopicName); isReply && slices.Contains(h.readersOf(pk.TopicName), cl) {
		h.service.Log.Warn("disconnected a client whose reply mochi dropped at MaximumClientWritesPending",
			"client", cl.ID)
		cl.Stop(packets.ErrQuotaExceeded)
	}
}

// drain gives connected clients up to five seconds to acknowledge what is queued.
// It leaves the queues that mochi has blocked by then, until the server closes.
func (h *host) drain() {
	deadline := time.Now().Add(5 * time.Second)
	for h.owesReplies() && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
	}
}

func (h *host) owesReplies() bool {
	h.outbox.mu.Lock()
	queued := len(h.outbox.queues) > 0
	h.outbox.mu.Unlock()
	if queued {
		return true
	}
	for _, cl := range h.server.Clients.GetAll() {
		if !cl.Closed() && slices.ContainsFunc(cl.State.Inflight.GetAll(false), func(pk packets.Packet) bool {
			return pk.Origin == h.self.ID
		}) {
			return true
		}
	}
	return false
}
