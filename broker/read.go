package broker

// mochi waits for CONNECT for ever, and overflows on a keep-alive above
// 43690 s. So the deadlines are kept here.

import (
	"cmp"
	"net"
	"sync"
	"time"
)

// readSize is the buffer that mochi keeps for each connection.
const readSize = 512

// A block is borrowed for one read, so that an idle connection holds none.
type block [64 << 10]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

type input struct {
	block  *block
	unread []byte // in block
	frames frames
	fault  error // follows the bytes that have been returned

	keepalive time.Duration
	patience  time.Duration // that the deadline was last set with; 0 for none
	renewed   time.Time     // when that was
}

// SetDeadline ignores mochi, which would move the deadline for every packet.
func (c *conn) SetDeadline(time.Time) error { return nil }

func (c *conn) Read(p []byte) (n int, err error) {
	if c.fault != nil {
		return 0, c.fault
	}
	if len(c.unread) == 0 {
		if err := c.beforeWaiting(); err != nil {
			return 0, err
		}
		if c.direct == nil {
			n, err = c.Conn.Read(p)
		} else {
			c.block, c.unread, err = c.direct.read()
		}
	}
	if c.block != nil {
		n = copy(p, c.unread)
		if c.unread = c.unread[n:]; len(c.unread) == 0 {
			blocks.Put(c.block)
			c.block, c.unread = nil, nil
		}
	}
	if n, c.fault = c.frames.follow(p[:n], c.server); n == 0 && c.fault != nil {
		return 0, c.fault
	}
	return n, err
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
