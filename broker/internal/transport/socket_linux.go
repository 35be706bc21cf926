package transport

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/attesa-mqtt/attesa/internal/base/peek"
)

// maxRecords bounds what TLS may write by itself to a client that does not read.
const maxRecords = 256 << 10

// errDrained is temporary, so TLS survives it and can be read again.
var errDrained error = drainedError{}

type drainedError struct{}

func (drainedError) Error() string   { return "nothing more has arrived" }
func (drainedError) Timeout() bool   { return true }
func (drainedError) Temporary() bool { return true }

// A socket is a descriptor that never blocks. Its system calls still go through
// Go's scheduler: with raw ones a lone client's round trip took four times as long.
type socket struct {
	fd       int
	segments *segments
	waiter   atomic.Pointer[chan struct{}] // is told of each event

	// These are the reader's.
	drained  bool
	closing  bool  // the other side has closed, so a short read is not the last
	fetched  int64 // bytes, in all
	passedOn int64 // fetched, at the last Read: TLS reads only when it has no whole record left

	mu      sync.Mutex
	closed  bool
	records *[]byte // what TLS has written, and the kernel has yet to take
}

var recordBuffers = sync.Pool{New: func() any { return new([]byte) }}

func duplicate(tcp *net.TCPConn) (fd int, err error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}

// transfer reads or writes once. It returns errDrained where it would have to wait.
func (s *socket) transfer(call func(fd int, data []byte) (int, error), data []byte) (int, error) {
	for {
		switch n, err := call(s.fd, data); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EAGAIN):
			return 0, errDrained
		case !errors.Is(err, unix.EINTR):
			return 0, err
		}
	}
}

// Read takes a short read to mean that the socket is empty, which saves the
// system call that would say so.
func (s *socket) Read(p []byte) (int, error) {
	s.passedOn = s.fetched
	if s.drained {
		return 0, errDrained
	}
	n, err := s.transfer(unix.Read, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	s.fetched += int64(n)
	s.drained = n < len(p) && !s.closing
	return n, err
}

// send returns how much the kernel took, which may be nothing.
func (s *socket) send(data []byte) (int, error) {
	n, err := s.transfer(s.segments.write, data)
	if errors.Is(err, errDrained) {
		return 0, nil
	}
	return n, err
}

// A recordLayer is a socket as TLS sees it. Writing only collects records.
type recordLayer struct {
	net.Conn // closed, and kept for its addresses
	socket   *socket
}

func (r recordLayer) Read(p []byte) (int, error) { return r.socket.Read(p) }

func (r recordLayer) Write(p []byte) (int, error) {
	s := r.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		s.records = recordBuffers.Get().(*[]byte)
	}
	if len(*s.records) > maxRecords {
		return 0, unix.ENOBUFS
	}
	*s.records = append(*s.records, p...)
	return len(p), nil
}

func (s *socket) sendRecords() (done bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		return true, nil
	}
	n, err := s.send(*s.records)
	*s.records = append((*s.records)[:0], (*s.records)[n:]...)
	if len(*s.records) > 0 {
		return false, err
	}
	recordBuffers.Put(s.records)
	s.records = nil
	return true, nil
}

// retry calls try after each of the socket's events, until it is done or giveUp fires.
// Only the writer calls it.
func (s *socket) retry(giveUp <-chan time.Time, try func() (done bool, err error)) error {
	event := make(chan struct{}, 1)
	s.waiter.Store(&event)
	defer s.waiter.Store(nil)
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-event:
		case <-giveUp:
			return nil
		}
	}
}

func (s *socket) wakeWaiter() {
	if event := s.waiter.Load(); event != nil {
		select {
		case *event <- struct{}{}:
		default:
		}
	}
}

func (s *socket) hasInput() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && peek.Unread(uintptr(s.fd)) > 0
}

func (s *socket) abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		s.wakeWaiter()
	}
}

// closeWrite ends this side, and discards input until the other ends or has had its time.
func (s *socket) closeWrite() {
	_ = unix.Shutdown(s.fd, unix.SHUT_WR)
	discard, end := make([]byte, streamBuffer), time.Now().Add(linger)
	_ = s.retry(time.After(linger), func() (bool, error) {
		for time.Now().Before(end) {
			if n, err := s.transfer(unix.Read, discard); n == 0 {
				return !errors.Is(err, errDrained), nil
			}
		}
		return true, nil
	})
}

func (s *socket) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	unix.Close(s.fd)
}
