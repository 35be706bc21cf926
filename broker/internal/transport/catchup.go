package transport

// This file finds out when all that has reached the sockets has been handled.
//
// First each loop serves the events that it has. Any input that is still
// unhandled then belongs to a connection with a reader: a worker, or a goroutine
// of its own. Each of those is given a mark, which it passes once it has handled
// what its socket held when it saw the mark.

import (
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/peek"
)

// catchUps are the calls of [Hub.CatchUp], which take turns.
type catchUps struct {
	turn    sync.Mutex
	running sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	readers map[*Conn]int // 2 while one worker is leaving and the next has begun
}

// A mark is a place in a connection's input.
type mark struct {
	conn   *Conn
	passed chan struct{}

	// These are the reader's.
	placed bool
	at     int64 // in bytes since the socket was first read
}

// Heed makes [Hub.CatchUp] wait for this connection. Until then it does not, so
// that a stranger can delay nothing.
func (c *Conn) Heed() { c.heeded.Store(true) }

// CatchUp calls done on another goroutine, once the handlers of the heeded
// connections have had all that has reached their sockets by now, a hang-up
// included. A connection that keeps sending does not prolong that. One that takes
// the stall timeout is [Handler.Overdue]. After Close, done is not called.
func (h *Hub) CatchUp(done func()) {
	u := &h.catchUps
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return
	}
	u.running.Go(func() {
		u.turn.Lock()
		defer u.turn.Unlock()
		h.poller.catchUp()
		began := time.Now()
		marks := u.markReaders()
		effort := time.Since(began)
		awaitMarks(marks, h.stallTimeout())
		done()
		time.Sleep(restFactor * effort)
	})
}

// restFactor keeps a crowd of readers from being woken without a pause.
const restFactor = 4

func (u *catchUps) close() {
	u.mu.Lock()
	u.closed = true
	u.mu.Unlock()
	u.running.Wait()
}

// enter says that c has a reader.
func (u *catchUps) enter(c *Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.readers[c]++
}

// leave says that a reader has left nothing of c's input unhandled.
func (u *catchUps) leave(c *Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.readers[c]--
	if u.readers[c] > 0 {
		return
	}
	delete(u.readers, c)
	if m := c.mark.Load(); m != nil {
		m.pass()
	}
}

func (u *catchUps) markReaders() (marks []*mark) {
	u.mu.Lock()
	for c := range u.readers {
		if c.heeded.Load() {
			m := &mark{conn: c, passed: make(chan struct{})}
			c.mark.Store(m)
			marks = append(marks, m)
		}
	}
	u.mu.Unlock()
	for _, m := range marks {
		m.conn.medium.wakeReader()
	}
	return marks
}

// awaitMarks counts its patience in ticks, so that a process which has stood
// still does not blame its clients.
func awaitMarks(marks []*mark, patience time.Duration) {
	const ticks = 10
	tick := time.NewTicker(max(1, patience/ticks))
	defer tick.Stop()
	for waited := 0; len(marks) > 0; {
		select {
		case <-marks[0].passed:
			marks = marks[1:]
		case <-tick.C:
			waited++
			if waited%ticks == 0 {
				endOverdue(marks)
			}
		}
	}
}

func endOverdue(marks []*mark) {
	for _, m := range marks {
		if c := m.conn; c.mark.Load() == m && c.handler.Overdue() {
			c.heeded.Store(false)
			m.pass()
		}
	}
}

// place puts the mark behind what the socket holds, unless it has its place.
// fetched is how much has been read from the socket.
func (m *mark) place(fetched int64, fd uintptr) {
	if !m.placed {
		m.placed = true
		m.at = fetched + int64(peek.Unread(fd))
	}
}

// precedes reports whether bytes after the mark are among so many. Reaching the
// mark is not enough, since a hang-up may stand right behind it.
func (m *mark) precedes(handled int64) bool { return handled > m.at }

func (m *mark) pass() {
	if m.conn.mark.CompareAndSwap(m, nil) {
		close(m.passed)
	}
}
