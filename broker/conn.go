package broker

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

// A conn is one client's connection, as mochi sees it. Unless a field says
// otherwise, only the connection's own goroutine changes it.
type conn struct {
	net.Conn // carries MQTT: tcp itself, or TLS or WebSocket over it
	tcp      net.Conn
	direct   *direct // nil unless the socket can be used without waiting
	server   *server
	listener int
	input
	output

	excess       bool // past limits.max_connections
	certificates []*x509.Certificate
	page         *page // nil unless a WebSocket gave an Origin
	loggingIn    context.Context
	loggedIn     context.CancelFunc
	login        atomic.Pointer[login]

	client       *mqtt.Client
	v5           bool
	nameless     bool // it asked for a persistent session without a client id
	window       int  // how many messages may be unacknowledged
	maxPacket    int
	will         *will
	leftPolitely bool // so the will is void
	session      *session
	resumed      bool
	subAck       subAck
	answered     bool // mochi has sent a DISCONNECT itself

	kicked   atomic.Pointer[packets.Code] // set by anyone
	released chan struct{}                // closed once the session is free for another connection
}

func newConn(s *server, tcp net.Conn, listener int) *conn {
	c := &conn{Conn: tcp, tcp: tcp, server: s, listener: listener, released: make(chan struct{})}
	c.written.L = &c.mu
	return c
}

// kick makes the connection end, for a reason that an MQTT 5 client is told.
// Anyone may call it, under any lock but the connection's.
func (c *conn) kick(reason packets.Code) {
	if c.kicked.CompareAndSwap(nil, &reason) {
		_ = c.SetReadDeadline(time.Unix(1, 0)) // if it is closed, it has ended anyway
		c.mu.Lock()
		c.written.Broadcast()
		c.mu.Unlock()
	}
}

// Close does nothing, because mochi calls it before the last packets have left.
func (c *conn) Close() error { return nil }

// finish writes what is left, and closes this side. Closing a socket that has
// unread input would reset it, and that can cost the client our last packets.
func (c *conn) finish() {
	const writeWithin, linger = time.Second, 200 * time.Millisecond
	defer time.AfterFunc(writeWithin, func() { c.tcp.Close() }).Stop()
	if reason := c.kicked.Load(); reason != nil && c.v5 && c.session != nil {
		_, _ = c.Write([]byte{packets.Disconnect << 4, 2, reason.Code, 0})
	}
	c.flush()
	c.awaitWriter()
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = c.tcp.SetReadDeadline(time.Now().Add(linger))
	_, _ = io.Copy(io.Discard, c.tcp)
}

// report accounts for the error that ended the connection.
func (c *conn) report(err error) {
	code, violation := errors.AsType[packets.Code](err)
	switch timedOut := errors.Is(err, os.ErrDeadlineExceeded); {
	case c.kicked.Load() != nil:
	case timedOut && c.session == nil:
		c.refused(stats.Connection, errNoConnect)
	case timedOut:
		c.server.log.Info("disconnected a client that was silent past its keep-alive, or for limits.stall_timeout inside a large packet", c.describe()...)
		c.kick(packets.ErrKeepAliveTimeout)
	case violation && code.Code >= packets.ErrUnspecifiedError.Code:
		c.refused(stats.Packet, err)
		if !c.answered {
			c.kick(code)
		}
	}
	c.server.log.Debug("a connection ended", append(c.describe(), "reason", err)...)
}

// refused counts and logs something that the client was not allowed to do.
func (c *conn) refused(what stats.Refusal, why error) {
	c.server.refused(what, why, c.describe())
}

func (s *server) refused(what stats.Refusal, why error, who []any) {
	s.stats.Refusals[what].Add(1)
	s.log.Warn("refused a "+what.String(), append(who, "reason", why)...)
}

// describe returns attributes for the log.
func (c *conn) describe() []any {
	if l := c.login.Load(); l != nil {
		return append(l.describe(), "from", c.tcp.RemoteAddr().String())
	}
	return []any{"from", c.tcp.RemoteAddr().String()}
}

// because gives a reason code words of our own.
func because(code packets.Code, format string, args ...any) packets.Code {
	return packets.Code{Code: code.Code, Reason: fmt.Sprintf(format, args...)}
}
