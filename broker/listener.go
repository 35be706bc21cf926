package broker

// mochi's listeners end for good at one accept error, and can deadlock or panic
// when they are closed. So none is registered, and connections are accepted here.

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// spareConnections may be open past limits.max_connections, to be told so.
	spareConnections = 64
	// socketBuffer keeps the kernel from taking megabytes for each client, which
	// would also make a slow reader look stalled.
	socketBuffer = 128 << 10
)

var errNoConnect = errors.New("no CONNECT came within limits.connect_timeout")

func (s *server) listen(listeners []config.Listener) error {
	lc := net.ListenConfig{KeepAlive: 5 * time.Minute} // Go's 15 s would keep sleeping devices awake
	lc.SetMultipathTCP(false)
	for _, l := range listeners {
		listener, err := lc.Listen(context.Background(), "tcp", l.Address)
		if err != nil {
			return err
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

func (s *server) closeListeners() {
	for _, l := range s.listeners {
		l.Close()
	}
}

func (s *server) accept(listener int) {
	for pause := time.Duration(0); ; {
		tcp, err := s.listeners[listener].Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Error("cannot accept a connection; if files have run out, raise the limit on open files", "error", err)
			pause = min(2*pause+5*time.Millisecond, time.Second)
			select {
			case <-time.After(pause):
			case <-s.stopping.Done():
			}
			continue
		}
		pause = 0
		c := newConn(s, tcp, listener)
		over := int(s.stats.Connections.Add(1)) - s.limits().MaxConnections
		if c.excess = over > 0; over > spareConnections {
			c.refused(stats.Connection, errTooManyConnections)
			c.hangUp()
			continue
		}
		s.running.Go(c.serve)
	}
}

// serve is a connection's goroutine.
func (c *conn) serve() {
	s := c.server
	defer c.hangUp()
	c.loggingIn, c.loggedIn = context.WithTimeout(s.stopping, s.limits().ConnectTimeout)
	defer c.loggedIn()
	if err := c.handshake(); err != nil {
		if errors.Is(c.loggingIn.Err(), context.DeadlineExceeded) {
			err = errNoConnect
		}
		c.refused(stats.Connection, err)
		return
	}
	s.mu.Lock()
	admitted := s.stopping.Err() == nil
	if admitted {
		s.conns[c] = struct{}{}
	}
	s.mu.Unlock()
	if !admitted {
		return
	}

	c.report(c.runEngine())
	c.frames.release(s)
	s.release(c)
	s.Flush()
	c.finish()
}

func (c *conn) hangUp() {
	c.tcp.Close()
	c.server.mu.Lock()
	delete(c.server.conns, c)
	c.server.mu.Unlock()
	c.server.stats.Connections.Add(-1)
}

// handshake sets up whatever lies between TCP and MQTT.
func (c *conn) handshake() (err error) {
	defer context.AfterFunc(c.loggingIn, func() { c.tcp.Close() })()
	if err := c.tcp.(*net.TCPConn).SetWriteBuffer(socketBuffer); err != nil {
		return err
	}
	l := c.server.service.Config().Listeners[c.listener]
	if l.TLS != nil {
		secure := tls.Server(c.tcp, l.TLS)
		if err := secure.Handshake(); err != nil {
			return err
		}
		c.Conn, c.certificates = secure, secure.ConnectionState().PeerCertificates
	}
	if l.WebSocket != nil {
		if err := c.upgrade(l); err != nil {
			return err
		}
	}
	if c.Conn == c.tcp {
		c.direct = newDirect(c.tcp)
	}
	deadline, _ := c.loggingIn.Deadline()
	return c.SetReadDeadline(deadline)
}
