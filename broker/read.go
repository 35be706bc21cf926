package broker

// mochi waits for CONNECT for ever, and overflows on a keep-alive above
// 43690 s. So the deadlines are kept here.

import (
	"cmp"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// readSize is the buffer of a connection that cannot borrow a block while it waits.
const readSize = 4 << 10

// A block is borrowed for one read, so that an idle connection holds none.
type block [64 << 10]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

type input struct {
	block  *block
	own    []byte // instead, for TLS and WebSocket
	unread []byte // in one of the two
	frames frames
	fault  error         // follows the bytes that have been returned
	reads  atomic.Uint32 // counts their beginnings and ends, so it is odd during one

	keepalive time.Duration
	patience  time.Duration // that the deadline was last set with; 0 for none
	renewed   time.Time     // when that was
}

// SetDeadline ignores mochi, which would move the deadline for every packet.
func (c *conn) SetDeadline(time.Time) error { return nil }

// Read gives mochi one packet at a time, of those that the shortcut leaves.
func (c *conn) Read(p []byte) (n int, err error) {
	for c.fault == nil && (len(c.unread) == 0 || c.shortcut()) {
		if len(c.unread) == 0 {
			c.fault = c.fill()
		}
	}
	if c.fault != nil {
		return 0, c.fault
	}
	n, c.fault = c.frames.follow(c.unread[:copy(p, c.unread)], c.server)
	c.unread = c.unread[n:]
	if n == 0 {
		return 0, c.fault
	}
	return n, nil
}

// fill waits for more bytes.
func (c *conn) fill() (err error) {
	if c.unread = nil; c.block != nil {
		blocks.Put(c.block)
		c.block = nil
	}
	if err := c.beforeWaiting(); err != nil {
		return err
	}
	c.reads.Add(1)
	defer c.reads.Add(1)
	if c.direct != nil {
		c.block, c.unread, err = c.direct.read()
		return err
	}
	if c.own == nil {
		c.own = make([]byte, readSize)
	}
	n, err := io.ReadAtLeast(c.Conn, c.own, 1)
	c.unread = c.own[:n]
	return err
}

// beforeWaiting sends what the packets read so far have caused, in one batch.
func (c *conn) beforeWaiting() error {
	c.server.Flush()
	c.awaitRoom()
	c.renewDeadline()
	if c.kicked.Load() != nil { // its deadline may just have been overwritten
		return net.ErrClosed
	}
	return nil
}

// renewDeadline is lazy, since the deadline only has to be about right.
func (c *conn) renewDeadline() {
	patience := c.keepalive * 3 / 2
	if c.frames.reserved > 0 && c.session != nil {
		stall := c.server.limits().StallTimeout
		patience = min(cmp.Or(patience, stall), stall)
	}
	if patience == c.patience && (patience == 0 || time.Since(c.renewed) < patience/32) {
		return
	}
	var deadline time.Time
	if c.patience, c.renewed = patience, time.Now(); patience > 0 {
		deadline = c.renewed.Add(patience)
	}
	_ = c.SetReadDeadline(deadline) // the read reports a closed socket
}
