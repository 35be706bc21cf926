package transport

// This file keeps TLS handshakes from taking all the cores. Thousands that are
// ready to compute would stand before every connected client in Go's scheduler.

import (
	"context"
	"crypto/tls"
	"runtime"

	"github.com/attesa-mqtt/attesa/internal/base/peek"
)

// handshakes admits as many at a time as half of the cores. One that waits for
// its client holds no place, so a slow client delays nobody.
type handshakes struct {
	computing chan struct{}
	// beginning admits to the queue for computing those that have not been answered
	// yet. The others so go first, and a crowd finishes some before it begins more.
	beginning chan struct{}
}

func newHandshakes() handshakes {
	n := max(1, runtime.GOMAXPROCS(0)/2)
	return handshakes{computing: make(chan struct{}, n), beginning: make(chan struct{}, n)}
}

// shake does the server's handshake on a source.
func (h *handshakes) shake(ctx context.Context, s *source, config *tls.Config) (*tls.Conn, error) {
	paced := &handshake{source: s, all: h, cancelled: ctx.Done()}
	defer paced.leave()
	under := &carrier{Conn: paced}
	secure := tls.Server(under, config)
	err := secure.Handshake()
	under.Conn = s
	return secure, err
}

// A handshake is a source whose reads return only with a place among the handshakes.
type handshake struct {
	*source
	all       *handshakes
	cancelled <-chan struct{}
	computing bool
	answered  bool
}

func (h *handshake) Read(p []byte) (int, error) {
	ready := false
	h.control(func(fd uintptr) { ready = peek.HasNews(fd) })
	if !ready {
		h.leave()
	}
	n, err := h.source.Read(p)
	if err == nil && !h.computing && !h.enter() {
		return 0, context.Canceled
	}
	return n, err
}

// Write keeps the place: the socket's buffer takes all that a handshake sends.
func (h *handshake) Write(p []byte) (int, error) {
	h.answered = true
	return h.source.Write(p)
}

func (h *handshake) enter() bool {
	if !h.answered {
		if !h.take(h.all.beginning) {
			return false
		}
		defer func() { <-h.all.beginning }()
	}
	h.computing = h.take(h.all.computing)
	return h.computing
}

func (h *handshake) take(places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-h.cancelled:
		return false
	}
}

func (h *handshake) leave() {
	if h.computing {
		h.computing = false
		<-h.all.computing
	}
}
