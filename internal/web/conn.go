package web

// This file follows how far a connection has got with its input, for a catch-up.

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/attesa-mqtt/attesa/internal/base/peek"
)

// A stage is where a connection is in a request.
type stage uint8

const (
	idle       stage = iota // it has no whole header
	arriving                // it has yet to log in, or to send all of its body
	publishing              // the request's messages are on their way to the waits
	answering               // the request has no message, or no more
	closed
)

// progress is a connection at one moment.
type progress struct {
	stage    stage
	handed   uint64 // requests that have come to answering
	awaiting bool   // a Read waits for the socket, so the layers above have done all that they can
	readOn   bool   // it has read while answering, which may be the next request
}

// A conn is a socket under TLS and HTTP.
type conn struct {
	*net.TCPConn
	raw    syscall.RawConn
	intake *intake

	mu  sync.Mutex
	now progress
}

func newConn(tcp *net.TCPConn, in *intake) *conn {
	raw, _ := tcp.SyscallConn() // which fails only on a nil connection
	return &conn{TCPConn: tcp, raw: raw, intake: in}
}

// connUnder returns the conn of what an intake has accepted.
func connUnder(c net.Conn) *conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*conn)
}

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, connUnder(c))
}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

// Read says that it has stopped waiting before it takes anything. So input is
// always to be seen either in the socket or in the progress.
func (c *conn) Read(p []byte) (int, error) {
	c.update(func(now *progress) { now.awaiting = true })
	err := peek.AwaitNews(c.raw)
	c.update(func(now *progress) {
		now.awaiting = false
		now.readOn = now.readOn || err == nil
	})
	return c.TCPConn.Read(p) // which meets err too, and words it as a read's
}

func (c *conn) Close() error {
	c.update(func(now *progress) { now.stage = closed })
	c.intake.forget(c)
	return c.TCPConn.Close()
}

func (c *conn) update(change func(*progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now.stage != closed {
		change(&c.now)
	}
}

// follow takes the HTTP server's word on where requests begin and end.
func (c *conn) follow(state http.ConnState) {
	switch state {
	case http.StateActive:
		c.update(func(now *progress) { now.stage = arriving })
	case http.StateIdle:
		c.update(func(now *progress) { now.stage = idle })
	}
}

// arrived says that the request is whole, and has logged in.
func (c *conn) arrived() {
	c.update(func(now *progress) {
		if now.stage == arriving {
			now.stage = publishing
		}
	})
}

// handedOver says that the request has no message left for the waits. It must come
// before the response, to which the client may answer with its next request.
func (c *conn) handedOver() {
	c.update(func(now *progress) {
		if now.stage != answering {
			now.stage = answering
			now.handed++
		}
		now.readOn = false
	})
}

// look reports whether c may have a message that the waits have not been given.
func (c *conn) look() (now progress, busy bool) {
	unread := hasNews(c.raw) // first, since input moves from the socket to the progress
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.now.stage {
	case idle:
		busy = unread || !c.now.awaiting
	case arriving, publishing:
		busy = true
	case answering:
		busy = unread || c.now.readOn
	}
	return c.now, busy
}

func hasNews(c syscall.RawConn) (has bool) {
	_ = c.Control(func(fd uintptr) { has = peek.HasNews(fd) }) // one that is closed has none
	return has
}

// messagePaths are those of the requests that can stop a clock: by a message, or by using a fence.
var messagePaths = []string{"/v1/publish", "/v1/wait", "/console/publish", "/v1/renew", "/v1/release"}
