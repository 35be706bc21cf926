package outbox

// This file bounds what connections hold beside their queues. Each may have a
// small buffer and a small window. Large ones are leased from a budget, and a
// connection that gets none is only slower.

import (
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	// smallBuffer and largeBuffer are the sizes at which messages stay in the outbox.
	smallBuffer = 2 << 10
	largeBuffer = 64 << 10
	// The overfull sizes are those at which a client is not read from. Only answers
	// that it does not take can bring a buffer there.
	smallOverfull = 4 * smallBuffer
	largeOverfull = 2 * largeBuffer

	// smallWindow is how many stored messages may always be unacknowledged.
	smallWindow = 16
	// largeWindowSize is about the memory of up to MaxWindow, whose text is in the store alone.
	largeWindowSize = 128 * limits.KiB

	// leastLeases keeps a low limits.max_queued_bytes from slowing a few clients.
	leastLeases = 16
)

type buffer struct {
	bytes     []byte
	publishes int
	large     bool // it is leased
}

var (
	smallBuffers = sync.Pool{New: func() any { return new(buffer) }}
	largeBuffers = sync.Pool{New: func() any { return &buffer{large: true} }}
)

// leaseBuffer returns an empty large buffer, or nil if too many are in use.
func (p *Pool) leaseBuffer() *buffer {
	if !p.buffers.Take(largeOverfull, max(p.Limits().MaxQueuedBytes, leastLeases*largeOverfull)) {
		return nil
	}
	return largeBuffers.Get().(*buffer)
}

// recycle takes back any buffer, or nil.
func (p *Pool) recycle(b *buffer) {
	if b == nil {
		return
	}
	b.bytes, b.publishes = b.bytes[:0], 0
	switch {
	case b.large:
		p.buffers.Add(-largeOverfull)
		largeBuffers.Put(b)
	case cap(b.bytes) <= 2*smallBuffer:
		smallBuffers.Put(b)
	}
}

// buffer returns where to append, and sees that it is taken.
func (w *Output) buffer() *buffer {
	if w.pending == nil {
		w.pending = smallBuffers.Get().(*buffer)
		w.link.Wake()
	}
	return w.pending
}

// room returns how many more bytes of messages may be buffered.
func (w *Output) room() int {
	switch {
	case w.broken:
		return 0
	case w.local != nil:
		return largeBuffer - w.local.size
	case w.pending == nil:
		return smallBuffer
	case w.pending.large:
		return largeBuffer - len(w.pending.bytes)
	}
	return smallBuffer - len(w.pending.bytes)
}

// roomFor is room, after trying for a large buffer if size needs one.
func (w *Output) roomFor(size int) int {
	room := w.room()
	if room >= size || w.broken || w.local != nil || w.pending != nil && w.pending.large {
		return room
	}
	large := w.pool.leaseBuffer()
	if large == nil {
		return room
	}
	small := w.buffer()
	large.bytes, large.publishes = append(large.bytes, small.bytes...), small.publishes
	w.pending = large
	w.pool.recycle(small)
	return w.room()
}

// overfull reports whether the answers that are buffered must be taken before the client is read from.
func (w *Output) overfull() bool {
	size := len(w.later)
	if w.pending != nil {
		size += len(w.pending.bytes)
	}
	if size <= smallOverfull {
		return false
	}
	w.roomFor(largeBuffer)
	return size > largeOverfull || w.pending == nil || !w.pending.large
}

// windowHasRoom reports whether one more message may be unacknowledged. One that
// is held in memory is charged to its queue, and needs no lease.
func (o *Outbox) windowHasRoom() bool {
	switch n := len(o.flying); {
	case n >= o.output.Window:
		return false
	case n < smallWindow || o.largeWindow || o.disk == nil || o.bridge:
		return true
	}
	most := max(o.pool.Limits().MaxQueuedBytes/2, leastLeases*largeWindowSize)
	o.largeWindow = o.pool.windows.Take(largeWindowSize, most)
	return o.largeWindow
}

// shrinkWindow gives a large window back once it is nearly empty.
func (o *Outbox) shrinkWindow() {
	if o.largeWindow && len(o.flying) <= smallWindow/4 {
		o.flying, o.largeWindow = slices.Clone(o.flying), false
		o.pool.windows.Add(-largeWindowSize)
	}
}
