package web

// This file finds out when the messages that have reached HTTP's sockets have been
// given to the waits, so that no for or silent is met while one of them is unread.

import (
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A catch-up counts its patience in ticks, so that a process which has stood still
// does not blame its clients.
const (
	catchUpTick = time.Millisecond
	// strangerTicks is all that a request may delay a clock before it is whole and has logged in.
	strangerTicks = 250
	// restFactor keeps a crowd of connections from being looked at without a pause.
	restFactor = 4
)

// sendBuffer is fixed because Linux wakes a writer only when a third of it is
// free. With megabytes there, a slow reader would look like a stalled one.
const sendBuffer = 128 << 10

// An intake is a listener that knows its connections.
type intake struct {
	*net.TCPListener
	rounds atomic.Uint64 // of accepting; all that earlier rounds accepted is in conns

	turn    sync.Mutex // of the catch-ups
	running sync.WaitGroup

	mu     sync.Mutex
	closed bool
	conns  map[*conn]bool
}

func newIntake(l *net.TCPListener) *intake {
	return &intake{TCPListener: l, conns: map[*conn]bool{}}
}

// Accept starts another round whenever a catch-up interrupts it with a deadline.
func (in *intake) Accept() (net.Conn, error) {
	for {
		in.rounds.Add(1)
		tcp, err := in.AcceptTCP()
		if err == nil {
			return in.adopt(tcp), nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
		_ = in.SetDeadline(time.Time{}) // if it is closed, the next round says so
	}
}

func (in *intake) adopt(tcp *net.TCPConn) *conn {
	_ = tcp.SetWriteBuffer(sendBuffer) // the default only serves less well
	c := newConn(tcp, in)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.conns[c] = true
	return c
}

func (in *intake) forget(c *conn) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.conns, c)
}

// CatchUp calls done on another goroutine, once each connection's unanswered request
// has given its messages to the waiter. After Close, done is not called.
func (s *Server) CatchUp(done func()) {
	in := s.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return
	}
	in.running.Go(func() {
		in.turn.Lock()
		defer in.turn.Unlock()
		tick := time.NewTicker(catchUpTick)
		defer tick.Stop()
		in.awaitAccepted(tick.C)
		began := time.Now()
		marks := in.markBusy()
		effort := time.Since(began)
		awaitMarks(marks, tick.C, int(s.settings.Load().Limits.StallTimeout/catchUpTick))
		done()
		time.Sleep(restFactor * effort)
	})
}

// endCatchUps returns once none is running.
func (in *intake) endCatchUps() {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()
	in.running.Wait()
}

// awaitAccepted returns once the connections that have been made are in conns.
func (in *intake) awaitAccepted(tick <-chan time.Time) {
	raw, _ := in.SyscallConn() // which fails only on a nil listener
	ticks := 0
	for ; ticks < strangerTicks && hasNews(raw); ticks++ {
		<-tick
	}
	round := in.rounds.Load()
	if in.SetDeadline(time.Unix(1, 0)) != nil { // it is closed
		return
	}
	for ; ticks < strangerTicks && in.rounds.Load() == round; ticks++ {
		<-tick
	}
}

// A mark is passed when its connection has handed over one more request, or has none.
type mark struct {
	conn   *conn
	handed uint64
}

func (in *intake) markBusy() (marks []mark) {
	in.mu.Lock()
	conns := slices.Collect(maps.Keys(in.conns))
	in.mu.Unlock()
	for _, c := range conns {
		if now, busy := c.look(); busy {
			marks = append(marks, mark{c, now.handed})
		}
	}
	return marks
}

func awaitMarks(marks []mark, tick <-chan time.Time, stallTicks int) {
	for ticks := 0; len(marks) > 0 && ticks < max(stallTicks, strangerTicks); ticks++ {
		<-tick
		marks = slices.DeleteFunc(marks, func(m mark) bool {
			now, busy := m.conn.look()
			return !busy || now.handed > m.handed || ticks >= strangerTicks && now.stage != publishing
		})
	}
}
