package broker

// mochi allocates whatever length a packet claims, even before CONNECT; waits
// for CONNECT for ever; overflows on a keep-alive above 43690 s; and takes a
// DISCONNECT that has only a reason code for a normal one. So the lengths,
// the deadlines and that code are followed here, as the bytes go by.

import (
	"net"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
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
	renewed   time.Time // when the deadline was last moved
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
	if n, c.fault = c.frames.follow(p[:n], c.server.limits()); n == 0 && c.fault != nil {
		return 0, c.fault
	}
	return n, err
}

// beforeWaiting sends what the packets read so far have caused, in one batch.
func (c *conn) beforeWaiting() error {
	c.server.Flush()
	c.awaitRoom()
	if c.keepalive > 0 && time.Since(c.renewed) > c.keepalive/16 {
		c.renewed = time.Now()
		_ = c.SetReadDeadline(c.renewed.Add(c.keepalive * 3 / 2)) // the read reports a closed socket
	}
	if c.kicked.Load() != nil { // its deadline may just have been overwritten
		return net.ErrClosed
	}
	return nil
}

// frames follows where packets begin and end.
type frames struct {
	first          byte // of the current packet
	header         int  // how much of its header has been seen; 0 in its body
	left           int  // of its body
	connected      bool // it is not the first packet
	leftAbnormally bool // a DISCONNECT had a reason code that keeps the will
	inReason       bool
}

// follow returns how much of data mochi may see, and why not more.
func (f *frames) follow(data []byte, l *limits.Limits) (int, error) {
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case f.header == 0 && f.left > 0:
			if f.inReason {
				f.inReason, f.leftAbnormally = false, b != packets.CodeDisconnect.Code
			}
			skip := min(f.left, len(data)-i)
			f.left, i = f.left-skip, i+skip-1
		case f.header == 0 && !f.connected && b != packets.Connect<<4:
			return i, because(packets.ErrProtocolViolation, "this is not MQTT; TLS and WebSocket each need a listener of their own")
		case f.header == 0:
			f.first, f.header = b, 1
		default:
			f.left |= int(b&0x7f) << (7 * (f.header - 1))
			if f.header++; b < 0x80 {
				if err := f.admit(l); err != nil {
					return i, err
				}
			} else if f.header == 5 {
				return i, packets.ErrMalformedVariableByteInteger
			}
		}
	}
	return len(data), nil
}

// admit checks the packet whose header has just ended.
func (f *frames) admit(l *limits.Limits) error {
	size := limits.Bytes(f.header + f.left)
	switch {
	case !f.connected && size > l.MaxConnectSize:
		return because(packets.ErrPacketTooLarge, "a CONNECT of %d bytes is over limits.max_connect_size (%s)", size, l.MaxConnectSize)
	case f.connected && size > l.MaxPacketSize:
		return because(packets.ErrPacketTooLarge, "a packet of %d bytes is over limits.max_packet_size (%s)", size, l.MaxPacketSize)
	}
	f.header, f.connected, f.inReason = 0, true, f.first>>4 == packets.Disconnect && f.left > 0
	return nil
}
