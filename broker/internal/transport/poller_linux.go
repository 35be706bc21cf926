package transport

import (
	"encoding/binary"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// roundLength is how many connections a loop serves between two flushes.
	roundLength = manyWoken / 2
	// yieldAfter is how long a busy loop keeps its core from other goroutines.
	yieldAfter = time.Millisecond
)

// A poller has the loops, and the workers that take over what a loop must not do.
type poller struct {
	loops   []*loop
	turn    atomic.Uint32
	jobs    chan job
	looping sync.WaitGroup
	working sync.WaitGroup
}

// A loop waits for the events of its sockets, which Go's own poller never sees.
type loop struct {
	hub   *Hub
	fd    int
	epoll *os.File // so that it sleeps in Go's poller, without a thread

	marker int           // an eventfd, whose event queues behind those of the sockets
	marked chan struct{} // is told when the loop has served that event

	mu      sync.Mutex
	sockets map[int32]*polled
}

func startPoller(h *Hub, loops int) (*poller, error) {
	if loops == 0 {
		return nil, nil
	}
	p := &poller{jobs: make(chan job)}
	for range loops {
		l, err := newLoop(h)
		if err != nil {
			p.stop()
			return nil, err
		}
		p.loops = append(p.loops, l)
		p.looping.Go(l.run)
	}
	for range 2 * runtime.GOMAXPROCS(0) {
		p.working.Go(func() {
			for j := range p.jobs {
				j.run()
			}
		})
	}
	return p, nil
}

func newLoop(h *Hub) (*loop, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(fd, true) // it cannot fail on a new descriptor
	l := &loop{hub: h, fd: fd, marked: make(chan struct{}, 1), sockets: map[int32]*polled{}}
	l.epoll = os.NewFile(uintptr(fd), "epoll")
	l.marker, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		l.epoll.Close()
		return nil, os.NewSyscallError("eventfd", err)
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(l.marker)}
	if err := unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, l.marker, &event); err != nil {
		l.close()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return l, nil
}

func (l *loop) close() {
	l.epoll.Close()
	unix.Close(l.marker)
}

// catchUp returns once every socket that has input now has been read by its
// loop, or has a worker. The kernel reports events in the order in which they came.
func (p *poller) catchUp() {
	if p == nil {
		return
	}
	one := binary.NativeEndian.AppendUint64(nil, 1)
	for _, l := range p.loops {
		_, _ = unix.Write(l.marker, one) // it fails only when its count of 64 bits is full
	}
	for _, l := range p.loops {
		<-l.marked
	}
}

func (p *poller) stop() {
	if p == nil {
		return
	}
	for _, l := range p.loops {
		l.close()
	}
	p.looping.Wait()
	close(p.jobs)
	p.working.Wait()
}

// handOver prefers a worker, whose stack has grown already.
func (p *poller) handOver(j job) {
	j.socket.conn.hub.catchUps.enter(j.socket.conn)
	select {
	case p.jobs <- j:
	default:
		go j.run()
	}
}

func (l *loop) add(s *polled) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := unix.EpollCtl(l.fd, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{
		Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(s.fd),
	})
	if err == nil {
		l.sockets[int32(s.fd)] = s
	}
	return err
}

func (l *loop) remove(s *polled) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.fd, unix.EPOLL_CTL_DEL, s.fd, nil) // closing removes it too, unless a child process has a copy
	delete(l.sockets, int32(s.fd))
}

func (l *loop) run() {
	raw, err := l.epoll.SyscallConn()
	if err != nil {
		return // stopped already
	}
	var (
		events  [roundLength]unix.EpollEvent
		b       = blocks.Get().(*block)
		yielded time.Time
	)
	_ = raw.Read(func(fd uintptr) (done bool) { // it returns when the poller stops
		yielded = time.Time{}
		for {
			n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd,
				uintptr(unsafe.Pointer(&events)), roundLength, 0, 0, 0)
			if errno == unix.EINTR {
				continue
			}
			if errno != 0 || n == 0 {
				return false
			}
			now := time.Now()
			b = l.serve(now, events[:n], b)
			if yielded.IsZero() {
				yielded = now
			} else if now.Sub(yielded) > yieldAfter {
				runtime.Gosched()
				yielded = time.Time{}
			}
		}
	})
}

// serve gives each socket with input one read. It returns the block for the next round.
func (l *loop) serve(now time.Time, events []unix.EpollEvent, b *block) *block {
	var sockets [roundLength]*polled
	l.mu.Lock()
	for i := range events {
		sockets[i] = l.sockets[events[i].Fd]
	}
	l.mu.Unlock()
	for i, s := range sockets[:len(events)] {
		switch {
		case int(events[i].Fd) == l.marker:
			l.marked <- struct{}{}
		case s != nil && s.notify(events[i].Events):
			b = s.serveInLoop(now, b)
		}
	}
	if l.hub.waking.Load() > manyWoken {
		go l.hub.Flush()
	} else {
		l.hub.Flush()
	}
	return b
}
