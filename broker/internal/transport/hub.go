// Package transport carries the bytes of connections: TCP, TLS and WebSocket.
// It knows nothing of what they mean.
//
// On Linux a few loops read all TCP and TLS connections, so an idle one has no
// goroutine and no buffer. Elsewhere, and for WebSocket, each has a goroutine.
// A [Handler] cannot tell the two apart.
package transport

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Handler speaks the protocol on one connection. Receive and Closed are never
// called at the same time, and neither are two calls of Take.
type Handler interface {
	// Receive is given bytes that it may not keep, and must not wait. It uses
	// them all, unless it returns slow: that is called where waiting harms no other
	// connection, and Receive then gets the rest.
	Receive(now time.Time, data []byte) (used int, slow func())
	// Take returns the next bytes to write, which stay valid until the next call.
	// After it has returned none, it is not called until [Conn.Wake].
	Take() []byte
	// Silent says that nothing has come for the time given to [Conn.SetPatience].
	Silent()
	// Stalled says that the other side has stopped taking what is written.
	Stalled()
	// Overdue says that the connection's input has held up a [Hub.CatchUp] for the
	// stall timeout. It is waited for again, unless the handler will use no more of it.
	Overdue() (ended bool)
	// Unwritable says that nothing more will be taken. There may be more to read.
	Unwritable()
	// Closed says that nothing more will be read, and may wait. What Take has
	// after it is still written.
	Closed(err error)
}

// A Hub serves connections. It is safe for concurrent use.
type Hub struct {
	stallTimeout func() time.Duration
	started      time.Time
	poller       *poller // nil where every connection has a goroutine
	running      sync.WaitGroup
	handshakes   handshakes
	catchUps     catchUps

	waking  atomic.Int64 // the length of woken[first:]
	helpers atomic.Int64 // goroutines that do nothing but flush
	mu      sync.Mutex
	woken   []*Conn
	first   int
}

// NewHub returns a hub with that many loops. With none, or where the system has
// none, every connection has a goroutine.
func NewHub(loops int, stallTimeout func() time.Duration) (*Hub, error) {
	h := &Hub{stallTimeout: stallTimeout, started: time.Now(), handshakes: newHandshakes()}
	h.catchUps.readers = map[*Conn]int{}
	var err error
	h.poller, err = startPoller(h, loops)
	return h, err
}

// Close waits until every connection is closed, and stops the loops.
func (h *Hub) Close() {
	h.running.Wait()
	h.catchUps.close()
	h.poller.stop()
}

// manyWoken is how many connections are worth another core's while.
const manyWoken = 128

// Flush starts writing to every connection that has been woken by now. Whoever
// wakes more calls it in turn, so nobody is kept flushing for others. After a
// call of a [Handler], the hub flushes by itself.
func (h *Hub) Flush() {
	n, helpers := h.waking.Load(), h.helpers.Load()
	if n > manyWoken*(helpers+1) && int(helpers)+1 < runtime.GOMAXPROCS(0) &&
		h.helpers.CompareAndSwap(helpers, helpers+1) {
		go func() {
			h.Flush()
			h.helpers.Add(-1)
		}()
	}
	for ; n > 0; n-- {
		c := h.nextWoken()
		if c == nil {
			return
		}
		c.flush()
	}
}

func (h *Hub) addWoken(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.woken = append(h.woken, c)
	h.waking.Add(1)
}

// nextWoken returns the connection that has waited longest, or nil.
func (h *Hub) nextWoken() *Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first == len(h.woken) {
		return nil
	}
	c := h.woken[h.first]
	h.woken[h.first] = nil
	h.first++
	if h.first > len(h.woken)/2 {
		h.woken, h.first = slices.Delete(h.woken, 0, h.first), 0
	}
	h.waking.Add(-1)
	return c
}
