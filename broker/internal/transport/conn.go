package transport

import (
	"crypto/x509"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lastWrite is how long a connection that has ended may take its last bytes.
	lastWrite = time.Second
	// linger is how long input is discarded after that. Closing a socket with
	// unread input would reset it, and that can cost the other side those bytes.
	linger = 200 * time.Millisecond
)

// A medium is one of the two ways to read and write a connection.
type medium interface {
	// start begins reading, and calls the connection's finish when that ends.
	start()
	// stopReading makes it end soon.
	stopReading()
	// wakeReader makes a reader that waits for input look for a mark.
	wakeReader()
	// hasInput reports whether bytes are known to await reading.
	hasInput() bool
	// tryWrite writes without waiting. Unless it is done, write must follow with rest.
	tryWrite(data []byte) (rest []byte, done bool)
	write(data []byte) error
	// abort makes a write fail, and is safe after close.
	abort()
	close()
}

// A Conn is one connection, past its handshakes. It is safe for concurrent use.
type Conn struct {
	Remote       netip.AddrPort
	Certificates []*x509.Certificate // the client's, if TLS asked for one
	Page         *Page               // nil unless a WebSocket gave an Origin

	hub       *Hub
	medium    medium
	segments  segments
	handler   Handler
	gone      func()
	idleSince atomic.Int64 // on the hub's clock; 0 while its input is being handled

	heeded atomic.Bool
	mark   atomic.Pointer[mark] // that a catch-up is waiting for

	listed atomic.Bool // among the hub's woken
	due    atomic.Bool // the writer must look again
	writer sync.Mutex  // held by whoever writes, and for good once it is closed
	broken bool        // guarded by writer

	mu       sync.Mutex
	patience time.Duration
	silence  *time.Timer
}

// Serve starts reading for handler, and returns. It must be called once for
// every Conn. gone is called when the socket has been closed.
func (c *Conn) Serve(handler Handler, gone func()) {
	c.handler, c.gone = handler, gone
	c.medium.start()
}

// End stops reading, which leads to [Handler.Closed]. It never waits.
func (c *Conn) End() { c.medium.stopReading() }

// Wake says that the handler has bytes to take. They leave at the next [Hub.Flush].
func (c *Conn) Wake() {
	if !c.listed.Swap(true) {
		c.hub.addWoken(c)
	}
}

// Idle returns how long the connection has had no input to handle.
func (c *Conn) Idle() time.Duration {
	if c.medium.hasInput() {
		return 0
	}
	since := time.Duration(c.idleSince.Load())
	if since == 0 {
		return 0
	}
	return time.Since(c.hub.started) - since
}

func (c *Conn) setIdle(now time.Time) { c.idleSince.Store(int64(max(1, now.Sub(c.hub.started)))) }

// SetPatience says after how much idleness the handler is told so. 0 is never.
func (c *Conn) SetPatience(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.patience = d
	if c.silence != nil {
		c.silence.Stop()
		c.silence = nil
	}
	if d > 0 {
		c.silence = time.AfterFunc(d, c.checkSilence)
	}
}

// checkSilence is why a read need not move the timer.
func (c *Conn) checkSilence() {
	idle := c.Idle()
	c.mu.Lock()
	patience := c.patience
	if idle < patience {
		c.silence.Reset(patience - idle)
	}
	c.mu.Unlock()
	if patience > 0 && idle >= patience {
		c.handler.Silent()
	}
}

// consume gives data to the handler, on a goroutine that may wait.
func (c *Conn) consume(data []byte, slow func()) {
	for slow != nil || len(data) > 0 {
		if slow != nil {
			c.hub.Flush()
			slow()
			slow = nil
			continue
		}
		var used int
		used, slow = c.handler.Receive(time.Now(), data)
		data = data[used:]
	}
	c.hub.Flush()
}

// finish writes what is left after the reading has ended, and closes. The reader
// must have entered the catch-ups, which so wait for what Closed does.
func (c *Conn) finish(err error) {
	defer c.hub.running.Done()
	c.SetPatience(0)
	c.handler.Closed(err)
	c.hub.catchUps.leave(c)
	c.hub.Flush()

	giveUp := time.AfterFunc(lastWrite, c.medium.abort)
	defer giveUp.Stop()
	c.writer.Lock()
	c.writeAll()
	c.medium.close()
	c.gone()
}

// flush starts writing, and never waits for the other side.
func (c *Conn) flush() {
	const turns = 2 // a busy connection must not keep the caller from its own
	c.listed.Store(false)
	c.due.Store(true)
	for turn := 0; c.due.Load() && c.writer.TryLock(); c.writer.Unlock() {
		c.due.Store(false)
		for data := c.take(); len(data) > 0; data = c.take() {
			turn++
			rest, done := c.medium.tryWrite(data)
			if !done || turn > turns {
				go c.keepWriting(rest)
				return
			}
		}
	}
}

func (c *Conn) take() []byte {
	if c.broken {
		return nil
	}
	return c.handler.Take()
}

// keepWriting takes the writer's lock over, and holds it until nothing is left.
func (c *Conn) keepWriting(rest []byte) {
	c.write(rest)
	for {
		c.due.Store(false)
		c.writeAll()
		c.writer.Unlock()
		if !c.due.Load() || !c.writer.TryLock() {
			return
		}
	}
}

func (c *Conn) writeAll() {
	for data := c.take(); len(data) > 0; data = c.take() {
		c.write(data)
	}
}

func (c *Conn) write(data []byte) {
	stall := time.AfterFunc(c.hub.stallTimeout(), c.handler.Stalled)
	defer stall.Stop()
	if c.medium.write(data) != nil {
		c.broken = true
		c.handler.Unwritable()
	}
}
