package testbed

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay is a link to a TCP address that a test can cut, hold up or slow down.
type Relay struct {
	Address string // to connect to instead

	rate, delay atomic.Int64
	muted       atomic.Bool

	mu      sync.Mutex
	resumed *sync.Cond
	target  string
	conns   []net.Conn
	down    bool
	held    bool
}

// NewRelay listens on a free port until the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: l.Addr().String(), target: target}
	r.resumed = sync.NewCond(&r.mu)
	var workers sync.WaitGroup
	t.Cleanup(func() {
		_ = l.Close()
		r.Down()
		r.Resume()
		workers.Wait()
	})
	workers.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far := r.dial(near); far != nil {
				workers.Go(func() { r.copy(near, far, true) })
				workers.Go(func() { r.copy(far, near, false) })
			}
		}
	})
	return r
}

func (r *Relay) dial(near net.Conn) net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.down {
		if far, err := net.Dial("tcp", r.target); err == nil {
			r.conns = append(r.conns, near, far)
			return far
		}
	}
	_ = near.Close()
	return nil
}

// A piece is bytes on their way.
type piece struct {
	data []byte
	due  time.Time
}

func (r *Relay) copy(to, from net.Conn, inbound bool) {
	defer to.Close()
	pieces, delayed := make(chan piece, 1024), new(sync.WaitGroup)
	defer delayed.Wait()
	defer close(pieces)
	go func() {
		for p := range pieces {
			<-time.After(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices the end
			delayed.Done()
		}
	}()
	buffer := make([]byte, 2048)
	for {
		n, err := from.Read(buffer)
		if inbound {
			r.awaitResume()
		}
		if err != nil {
			return
		}
		if !inbound && r.muted.Load() {
			continue
		}
		if rate := r.rate.Load(); rate > 0 {
			<-time.After(time.Duration(n) * time.Second / time.Duration(rate))
		}
		if delay := time.Duration(r.delay.Load()); delay > 0 {
			delayed.Add(1)
			pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}
			continue
		}
		delayed.Wait()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (r *Relay) awaitResume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.held {
		r.resumed.Wait()
	}
}

func (r *Relay) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	r.resumed.Broadcast()
}

// Down ends the connections that there are, and hangs up on new ones until Up.
func (r *Relay) Down() {
	r.change(func() {
		for _, c := range r.conns {
			_ = c.Close()
		}
		r.conns, r.down = nil, true
	})
}

// Up takes connections again.
func (r *Relay) Up() {
	r.muted.Store(false)
	r.change(func() { r.down = false })
}

// Mute discards all that is sent to the target. It is ended by Down and then Up.
func (r *Relay) Mute() { r.muted.Store(true) }

// Redirect sends new connections to another target.
func (r *Relay) Redirect(target string) { r.change(func() { r.target = target }) }

// Hold reads nothing more from the target, not even its hang-up, until Resume.
func (r *Relay) Hold() { r.change(func() { r.held = true }) }

// Resume ends a Hold.
func (r *Relay) Resume() { r.change(func() { r.held = false }) }

// Throttle limits each direction of each connection to so many bytes a second, or with 0 not at all.
func (r *Relay) Throttle(rate int) { r.rate.Store(int64(rate)) }

// Delay makes each direction take so long, without limiting how much it carries.
func (r *Relay) Delay(d time.Duration) { r.delay.Store(int64(d)) }
