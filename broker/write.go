package broker

// mochi writes to the socket under a lock, so one stalled subscriber blocks
// publishers, replies and Close. Here a write only fills a buffer. Buffers are
// flushed in batches, and a socket that cannot take its bytes at once gets a
// goroutine until it has.

import (
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// fullBuffer is the size at which messages stay in the outbox.
	fullBuffer = 64 << 10
	// crammedBuffer is the size at which a client is not read from. Only
	// acknowledgements that it does not take can bring a buffer there.
	crammedBuffer = 2 * fullBuffer
)

type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// output is guarded by mu.
type output struct {
	mu      sync.Mutex
	written sync.Cond
	pending *buffer // nil when there is nothing to write
	split   bool    // pending ends inside a large message
	later   []byte  // packets that must follow that message
	source  *outbox // has more for pending, once there is room
	listed  bool    // in the server's unflushed
	writing bool
	due     bool // pending has been flushed, and is the writer's to take
	broken  bool
}

// Write queues whole packets. It neither blocks nor fails.
func (c *conn) Write(packets []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.broken:
	case c.split:
		c.later = append(c.later, packets...)
	default:
		b := c.buffer()
		b.bytes = append(b.bytes, packets...)
	}
	return len(packets), nil
}

// buffer returns where to append, and sees that it is flushed. The caller holds mu.
func (c *conn) buffer() *buffer {
	if c.pending == nil {
		c.pending = buffers.Get().(*buffer)
	}
	if !c.listed {
		c.listed = true
		c.server.unflushed.add(c)
	}
	return c.pending
}

// room returns how many more bytes of messages may be buffered. The caller holds mu.
func (c *conn) room() int {
	switch {
	case c.broken:
		return 0
	case c.pending == nil:
		return fullBuffer
	}
	return fullBuffer - len(c.pending.bytes)
}

// take returns the bytes that are due. If there are none, the caller stops
// being the writer. The caller holds mu.
func (c *conn) take() (b *buffer) {
	if c.due {
		b, c.pending, c.due = c.pending, nil, false
	}
	c.writing = b != nil
	c.written.Broadcast()
	return b
}

// next recycles a buffer that has been written, and takes the one after it.
func (c *conn) next(written *buffer) *buffer {
	written.bytes = written.bytes[:0]
	buffers.Put(written)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = c.due || c.source != nil
	for c.source != nil && c.room() > 0 {
		source := c.source
		c.source = nil
		c.mu.Unlock()
		source.refill()
		c.mu.Lock()
		c.due = true
	}
	return c.take()
}

// flush starts writing, and never waits for the client.
func (c *conn) flush() {
	var b *buffer
	c.mu.Lock()
	if c.listed, c.due = false, true; !c.writing {
		b = c.take()
	}
	c.mu.Unlock()
	const turns = 2 // a busy connection must not keep the caller from its own
	sent := 0
	for turn := 0; b != nil && c.direct != nil && turn < turns; turn++ {
		if sent = c.direct.write(b.bytes); sent < len(b.bytes) {
			break
		}
		b, sent = c.next(b), 0
	}
	if b != nil {
		go c.keepWriting(b, sent)
	}
}

// keepWriting is the writer until nothing is left. finish waits for it.
func (c *conn) keepWriting(b *buffer, sent int) {
	for ; b != nil; b, sent = c.next(b), 0 {
		stall := time.AfterFunc(c.server.limits().StallTimeout, c.stalled)
		_, err := c.Conn.Write(b.bytes[sent:])
		if stall.Stop(); err != nil { // what the client has sent can still be read
			c.mu.Lock()
			c.broken, c.pending, c.later = true, nil, nil
			c.mu.Unlock()
		}
	}
}

func (c *conn) stalled() {
	if c.kicked.Load() == nil {
		c.server.stats.Drops[stats.SlowReader].Add(1)
		c.server.log.Warn("disconnected a client that did not take its messages within limits.stall_timeout", c.describe()...)
		c.kick(packets.ErrQuotaExceeded)
	}
}

// awaitRoom holds back a client that sends without reading the answers.
func (c *conn) awaitRoom() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.broken && fullBuffer-c.room()+len(c.later) > crammedBuffer && c.kicked.Load() == nil {
		c.written.Wait()
	}
}

func (c *conn) awaitWriter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing {
		c.written.Wait()
	}
	c.broken = true
}
