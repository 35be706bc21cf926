package mqttconn

import (
	"context"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// A socket is what paho takes for the network. Goroutines of its own read ahead
// and write behind, so it sees the link as it is, however busy paho may be.
type socket struct {
	net.Conn
	owner   *Conn
	silent  atomic.Bool // for over a second, with no excuse
	local   bool
	in      *inbound
	out     *outbound
	pings   pings
	acks    earlyAcks
	flushed chan struct{} // closed once nothing more will be written

	demanded atomic.Int64 // the broker's own keep alive in seconds, or 0
}

func newSocket(c *Conn) *socket {
	s := &socket{owner: c, flushed: make(chan struct{})}
	s.in, s.out = newInbound(s), newOutbound(s)
	return s
}

// open dials. A failure ends the connection.
func (s *socket) open(u *url.URL) (err error) {
	c := s.owner
	if c.options.Dial != nil {
		s.Conn, err = c.options.Dial(c.ctx)
	} else {
		s.Conn, err = c.options.dial(c.ctx, u)
	}
	if err != nil {
		c.fail(err)
		return err
	}
	peer, isTCP := s.RemoteAddr().(*net.TCPAddr)
	s.local = isTCP && peer.IP.IsLoopback()
	go s.in.run()
	go s.out.run()
	go s.keepAlive()
	context.AfterFunc(c.ctx, s.abort)
	return nil
}

// abort ends the socket's goroutines, and through a failing Read those of paho.
func (s *socket) abort() {
	s.out.close()
	s.in.discard()
	_ = s.Conn.Close()
}

// Read tells paho of the end only once nobody is handing it a packet, since
// paho would then keep that caller waiting for half a minute.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.in.take(p)
	if err != nil {
		s.out.stopAdmitting()
	}
	return n, err
}

// Write never blocks and never fails: Read reports a broken link.
func (s *socket) Write(packet []byte) (int, error) {
	switch o, kind := &s.owner.options, packet[0]>>4; {
	case kind == packets.Puback && o.AckBursts:
		s.acks.pass(packet, s.out)
	case kind == packets.Pingreq && o.Timing.PingEvery > 0: // keepAlive's are enough
	default:
		s.out.add(packet)
	}
	return len(packet), nil
}

// Close hangs up after what has been written.
func (s *socket) Close() error {
	s.out.close()
	return nil
}

// SetDeadline does nothing, as the connection keeps its own time.
func (s *socket) SetDeadline(time.Time) error { return nil }
