package transport_test

// On Linux, what is written on loopback has arrived when the write returns.

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/transport"
)

// catchUp returns what look sees at the moment when the hub has caught up.
func catchUp[T any](hub *transport.Hub, look func() T) <-chan T {
	seen := make(chan T, 1)
	hub.CatchUp(func() { seen <- look() })
	return seen
}

func nothing() struct{} { return struct{}{} }

// heeded connects a client whose input is counted by a slow step, which calls wait first.
func (b *bed) heeded(handled *atomic.Int64, wait func()) (client, *peer) {
	c, p := b.connect(func(_ *peer, data []byte) (int, func()) {
		return len(data), func() {
			wait()
			handled.Add(int64(len(data)))
		}
	})
	p.conn.Heed()
	return c, p
}

func TestACatchUpEndsAfterAllThatHasReachedTheSockets(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		var handled atomic.Int64
		quick, p := b.connect(func(_ *peer, data []byte) (int, func()) {
			handled.Add(int64(len(data)))
			return len(data), nil
		})
		p.conn.Heed()
		slow, _ := b.heeded(&handled, func() {})
		sent := 0
		for round := range 200 {
			data := noise([]int{1, 100, 3000, 20_000}[round%4])
			for _, c := range []client{quick, slow} {
				sent += must(c.Write(data))
			}
			if got := await(t, "it caught up", catchUp(b.hub, handled.Load)); got != int64(sent) {
				t.Fatalf("round %d: %d of %d bytes were handled", round, got, sent)
			}
		}
	})
}

func TestACatchUpWaitsForAHangUpToBeHandled(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		for range 10 {
			c, p := b.heeded(new(atomic.Int64), func() {})
			must(c.Write([]byte("last")))
			c.tcp.Close()
			if await(t, "it caught up", catchUp(b.hub, func() int { return len(p.closed) })) == 0 {
				t.Fatal("the handler had not been told of the end")
			}
		}
	})
}

func TestAFloodDoesNotProlongACatchUp(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		b.stall.Store(int64(time.Hour))
		var handled atomic.Int64
		// Each read is handled only after more was written, so the socket is never found empty.
		wrote, data := make(chan struct{}), noise(1000)
		c, _ := b.heeded(&handled, func() { <-wrote })
		defer close(wrote)
		sent := must(c.Write(data))
		seen := catchUp(b.hub, handled.Load)
		for {
			must(c.Write(data))
			select {
			case wrote <- struct{}{}:
			case got := <-seen:
				if got < int64(sent) {
					t.Errorf("%d of %d bytes were handled", got, sent)
				}
				return
			}
		}
	})
}

func TestAStuckConnectionIsEndedSoThatACatchUpCanEnd(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		b.stall.Store(int64(20 * time.Millisecond))
		free := make(chan struct{})
		defer close(free)
		c, p := b.heeded(new(atomic.Int64), func() { <-free })
		must(c.Write([]byte("x")))
		if await(t, "it caught up", catchUp(b.hub, func() int { return len(p.stalled) })) == 0 {
			t.Fatal("it went past a connection that had not been ended")
		}
		b.stall.Store(int64(time.Hour))
		await(t, "the next went past it", catchUp(b.hub, nothing))
	})
}

func TestAStrangerDoesNotDelayACatchUp(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		b.stall.Store(int64(time.Hour))
		stuck, free := make(chan struct{}), make(chan struct{})
		defer close(free)
		stick := sync.OnceFunc(func() {
			close(stuck)
			<-free
		})
		c, _ := b.connect(func(_ *peer, data []byte) (int, func()) { return len(data), stick })
		must(c.Write([]byte("x")))
		await(t, "it was stuck", stuck)
		await(t, "it caught up", catchUp(b.hub, nothing))
	})
}
