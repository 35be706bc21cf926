package transport

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// quickRead is the most that a loop handles by itself. A client that sends more
// at once gets a goroutine until it pauses, so that its neighbours do not wait.
const quickRead = 2 << 10

// A block is borrowed for reading, so that an idle connection holds none.
type block [32 << 10]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// The bits of a polled's state. Whoever sets owned is the reader until it clears it.
const (
	owned = 1 << iota
	readable
	hungUp
	stopped
)

// polled is a connection that a loop reads.
type polled struct {
	socket
	conn   *Conn
	loop   *loop
	secure *tls.Conn // over socket, or nil
	state  atomic.Uint32
}

// adopt takes a socket out of Go's poller. Without a descriptor to spare it
// returns nil, and leaves tcp as it was.
func (p *poller) adopt(c *Conn, tcp *net.TCPConn, secure *tls.Conn) medium {
	if p == nil {
		return nil
	}
	s := &polled{conn: c, secure: secure, loop: p.loops[p.turn.Add(1)%uint32(len(p.loops))]}
	s.segments = &c.segments
	s.state.Store(owned)
	var err error
	s.fd, err = duplicate(tcp)
	if err != nil {
		return nil
	}
	if s.loop.add(s) != nil {
		unix.Close(s.fd)
		return nil
	}
	tcp.Close()
	if secure != nil {
		secure.NetConn().(*carrier).Conn = recordLayer{tcp, &s.socket}
	}
	return s
}

func (s *polled) start() {
	s.state.Or(readable) // TLS may have read past its handshake
	s.conn.hub.poller.handOver(job{socket: s})
}

func (s *polled) stopReading() {
	if s.state.Or(owned|stopped)&owned == 0 {
		s.conn.hub.catchUps.enter(s.conn)
		go job{socket: s}.run()
	}
}

// wakeReader has nothing to do, since a worker never waits for input.
func (s *polled) wakeReader() {}

// notify notes an event, and reports whether the caller is now the reader.
func (s *polled) notify(events uint32) bool {
	s.wakeWaiter()
	var bits uint32
	switch {
	case events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0:
		bits = readable | hungUp
	case events&unix.EPOLLIN != 0:
		bits = readable
	default:
		return false
	}
	return s.state.Or(owned|bits)&owned == 0
}

// release stops being the reader, unless something has happened since the last read.
func (s *polled) release(now time.Time) bool {
	s.conn.setIdle(now)
	if s.state.CompareAndSwap(owned, 0) {
		return true
	}
	s.conn.idleSince.Store(0)
	return false
}

// read returns what has arrived, perhaps with the error that follows it.
func (s *polled) read(b *block) ([]byte, error) {
	s.conn.idleSince.Store(0)
	state := s.state.And(owned | stopped)
	if state&stopped != 0 {
		return nil, net.ErrClosed
	}
	s.drained, s.closing = false, state&hungUp != 0
	source := io.Reader(&s.socket)
	if s.secure != nil {
		source = s.secure
	}
	for size := 0; size < len(b); {
		n, err := source.Read(b[size:])
		size += n
		if err == errDrained { //nolint:errorlint // TLS passes it on as it is
			return b[:size], nil
		}
		if err != nil {
			return b[:size], err
		}
	}
	s.state.Or(readable | state&hungUp)
	return b[:], nil
}

// serveInLoop handles one small read, and hands anything more over, with the
// block. It returns the block that the loop goes on with.
func (s *polled) serveInLoop(now time.Time, b *block) *block {
	j := job{socket: s, block: b}
	j.data, j.err = s.read(b)
	if len(j.data) <= quickRead && j.err == nil {
		var used int
		used, j.slow = s.conn.handler.Receive(now, j.data)
		j.data = j.data[used:]
		if j.slow == nil && s.release(now) {
			return b
		}
	}
	s.conn.hub.poller.handOver(j)
	return blocks.Get().(*block)
}

// A job is a reader's work, from where a loop left it.
type job struct {
	socket *polled
	block  *block
	slow   func()
	data   []byte
	err    error
}

// run reads until the socket is drained, or has ended. It must have entered the catch-ups.
func (j job) run() {
	s := j.socket
	if j.block == nil {
		j.block = blocks.Get().(*block)
	}
	s.conn.consume(j.data, j.slow)
	for j.err == nil && !s.release(time.Now()) {
		m := s.conn.mark.Load()
		if m != nil {
			m.place(s.fetched, uintptr(s.fd))
		}
		j.data, j.err = s.read(j.block)
		s.conn.consume(j.data, nil)
		if m != nil && m.precedes(s.passedOn) {
			m.pass()
		}
	}
	blocks.Put(j.block)
	if j.err != nil {
		go s.conn.finish(j.err) // which may take a second, and should not keep a worker
		return
	}
	s.conn.hub.catchUps.leave(s.conn)
}

func (s *polled) tryWrite(data []byte) ([]byte, bool) {
	if s.secure == nil {
		n, _ := s.send(data) // an error is left for write to find
		return data[n:], n == len(data)
	}
	rest, done, _ := s.sendSecurely(data)
	return rest, done
}

func (s *polled) write(data []byte) error {
	return s.retry(nil, func() (done bool, err error) {
		if s.secure != nil {
			data, done, err = s.sendSecurely(data)
			return done, err
		}
		n, err := s.send(data)
		data = data[n:]
		return len(data) == 0, err
	})
}

// sendSecurely encrypts a piece at a time, for as long as the kernel takes the records.
func (s *polled) sendSecurely(data []byte) (rest []byte, done bool, err error) {
	for {
		done, err = s.sendRecords()
		if !done || len(data) == 0 {
			return data, done, err
		}
		n := min(len(data), maxRecords/4)
		if _, err := s.secure.Write(data[:n]); err != nil {
			return data, false, err
		}
		data = data[n:]
	}
}

func (s *polled) close() {
	if s.secure != nil && s.secure.CloseWrite() == nil {
		_ = s.retry(nil, s.sendRecords)
	}
	s.closeWrite()
	s.loop.remove(s)
	s.socket.close()
}
