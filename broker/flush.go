package broker

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// unflushed lists the connections that have been given bytes since their last flush.
type unflushed struct {
	len     atomic.Int64
	helpers atomic.Int64 // goroutines that do nothing but flush

	mu    sync.Mutex
	conns []*conn
	start int // of those that are yet to be taken
}

func (u *unflushed) add(c *conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conns = append(u.conns, c)
	u.len.Add(1)
}

// take returns the connection that has waited longest, or nil.
func (u *unflushed) take() (c *conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.start == len(u.conns) {
		return nil
	}
	c, u.conns[u.start] = u.conns[u.start], nil
	if u.start++; u.start > len(u.conns)/2 {
		u.conns, u.start = slices.Delete(u.conns, 0, u.start), 0
	}
	u.len.Add(-1)
	return c
}

// worthSharing is how many connections make it worth another core's while.
const worthSharing = 128

// Flush starts writing to every connection that has something buffered by now.
// Whoever buffers more calls it in turn, so nobody is kept flushing for others.
func (s *server) Flush() {
	u := &s.unflushed
	n, helpers := u.len.Load(), u.helpers.Load()
	if n > worthSharing*(helpers+1) && int(helpers)+1 < runtime.GOMAXPROCS(0) && u.helpers.CompareAndSwap(helpers, helpers+1) {
		go func() {
			s.Flush()
			u.helpers.Add(-1)
		}()
	}
	for ; n > 0; n-- {
		c := u.take()
		if c == nil {
			return
		}
		c.flush()
	}
}
