package transport

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/peek"
)

// longAgo is a deadline that interrupts a read.
var longAgo = time.Unix(1, 0)

// A source is the socket under a connection that has a goroutine. TLS and
// WebSocket read it only when they have passed on all that they can, which makes
// its Read the place to pass a [mark].
type source struct {
	*net.TCPConn
	conn    *Conn
	fetched int64
	// settle, if set, returns once the handler has had what the layers have passed on.
	settle func()

	mu       sync.Mutex
	deadline time.Time // for reading, as the layers have set it
	woken    bool      // longAgo stands in its place
}

func (s *source) Read(p []byte) (int, error) {
	for {
		if m := s.conn.mark.Load(); m != nil && s.hasReached(m) {
			if s.settle != nil {
				s.settle()
			}
			m.pass()
		}
		n, err := s.TCPConn.Read(p)
		s.fetched += int64(n)
		if !errors.Is(err, os.ErrDeadlineExceeded) || !s.resume() {
			return n, err
		}
	}
}

func (s *source) hasReached(m *mark) (reached bool) {
	s.control(func(fd uintptr) {
		reached = !peek.HasNews(fd)
		if !reached {
			m.place(s.fetched, fd)
			reached = m.precedes(s.fetched)
		}
	})
	return reached
}

// control does nothing if the socket is closed, which the next read reports.
func (s *source) control(use func(fd uintptr)) {
	if raw, err := s.SyscallConn(); err == nil {
		_ = raw.Control(use)
	}
}

func (s *source) SetReadDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = t
	if s.woken {
		return nil
	}
	return s.TCPConn.SetReadDeadline(t)
}

// wake makes a Read that is waiting look for a mark.
func (s *source) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.woken = true
	_ = s.TCPConn.SetReadDeadline(longAgo) // if it is closed, no Read waits
}

// resume undoes wake, and reports whether there was one.
func (s *source) resume() (woken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	woken, s.woken = s.woken, false
	_ = s.TCPConn.SetReadDeadline(s.deadline) // if it is closed, the next read says so
	return woken
}
