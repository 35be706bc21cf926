package outbox

import (
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Link is the connection of an [Output]. Its methods are called under the
// outbox's lock, but for Stalled.
type Link interface {
	// Wake says that the output has bytes to take.
	Wake()
	// Kick ends the connection.
	Kick(reason packets.Code)
	// Stalled says that the client has acknowledged nothing for limits.stall_timeout.
	Stalled()
}

// An Output is the bytes that one connection has yet to write. It is safe for
// concurrent use, and holds no buffer while it is empty.
type Output struct {
	// These are set before anything is written.
	Peer   codec.Peer
	Window int

	pool *Pool
	link Link
	mu   *sync.Mutex // the outbox's, from when it has had one
	own  sync.Mutex

	box        *Outbox        // while it feeds this
	local      *localMessages // set for a reader in this process
	pending    *buffer
	taken      *buffer
	split      bool         // pending ends inside a large message
	properties []byte       // what is left of that message's
	rest       wire.Payload // and of its payload
	whole      *delivery    // that message, if nothing else holds it
	later      []byte       // packets that must follow it
	broken     bool
	emptied    chan struct{} // closed at the next Take
}

// Init makes the zero Output ready.
func (w *Output) Init(pool *Pool, link Link) { w.pool, w.link, w.mu = pool, link, &w.own }

// Write adds the packets that encode appends. It neither waits nor fails.
func (w *Output) Write(encode func([]byte) []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.box != nil && w.box.disk != nil {
		w.box.pump() // what has just become safe to send goes first
	}
	switch {
	case w.broken:
	case w.split:
		w.later = encode(w.later)
	default:
		b := w.buffer()
		b.bytes = encode(b.bytes)
	}
}

// Take returns the next bytes to write, which stay valid until the next call.
func (w *Output) Take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pool.recycle(w.taken)
	if w.box != nil {
		w.box.pump()
	}
	w.taken, w.pending = w.pending, nil
	if w.box != nil {
		w.box.progress()
	}
	w.signalEmptied()
	if w.taken == nil || len(w.taken.bytes) == 0 { // no further Take may come
		w.pool.recycle(w.taken)
		w.taken = nil
		return nil
	}
	w.pool.Stats.BytesOut.Add(int64(len(w.taken.bytes)))
	w.pool.Stats.PublishesOut.Add(int64(w.taken.publishes))
	return w.taken.bytes
}

// Break says that nothing more will be taken.
func (w *Output) Break() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.broken = true
	w.pool.recycle(w.pending)
	w.pool.recycle(w.taken)
	w.pending, w.taken, w.later = nil, nil, nil
	w.signalEmptied()
}

// Overfull returns nil, unless the client sends without reading the answers.
// The channel is then closed when it has taken some.
func (w *Output) Overfull() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.overfull() {
		return nil
	}
	if w.emptied == nil {
		w.emptied = make(chan struct{})
	}
	return w.emptied
}

func (w *Output) signalEmptied() {
	if w.emptied != nil {
		close(w.emptied)
		w.emptied = nil
	}
}

func headOf(m *route.Message, e *route.Envelope) (head codec.Publish) {
	head.Topic, head.Properties, head.PayloadSize = m.Class.Topic(), m.Properties, m.Payload.Len()
	head.SubscriptionIDs, head.QoS, head.Retain = e.SubscriptionIDs, e.QoS, e.Retain
	if !m.Expires.IsZero() {
		head.Expiry = wire.ExpiryInterval(m.Expires)
	}
	return head
}

// writeWhole buffers a QoS 0 message if that can be done in one piece.
func (w *Output) writeWhole(m *route.Message, e *route.Envelope) bool {
	head := headOf(m, e)
	size := w.Peer.PublishSize(&head)
	if w.split || size > min(largeBuffer, w.Peer.MaxPacket) || size > w.roomFor(size) {
		return false
	}
	b := w.buffer()
	out := w.Peer.AppendPublishHead(b.bytes, &head)
	b.bytes = append(append(append(out, m.Payload.Before...), m.Payload.Shared...), m.Payload.After...)
	b.publishes++
	return true
}

// continuePayload buffers as much of rest as there is room for, and reports
// whether that was all.
func (w *Output) continuePayload() bool {
	w.roomFor(len(w.properties) + w.rest.Len())
	b := w.buffer()
	for _, piece := range [...]*[]byte{&w.properties, &w.rest.Before, &w.rest.Shared, &w.rest.After} {
		n := min(len(*piece), max(0, w.room()))
		b.bytes, *piece = append(b.bytes, (*piece)[:n]...), (*piece)[n:]
	}
	w.split = len(w.properties)+w.rest.Len() > 0
	if !w.split {
		b.bytes = append(b.bytes, w.later...)
		w.later = nil
		w.properties = nil
		w.rest = wire.Payload{}
	}
	return !w.split
}
