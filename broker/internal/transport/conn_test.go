package transport_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestBytesKeepTheirOrderWhateverTheSizeOfTheWrites(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, _ := b.connect(echo)
		data, chance := noise(2<<20), rand.New(rand.NewPCG(1, 2))
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() {
			for rest := data; len(rest) > 0; {
				n := min(len(rest), 1+chance.IntN(1<<chance.IntN(18)))
				if _, err := c.Write(rest[:n]); err != nil {
					t.Error(err)
					return
				}
				rest = rest[n:]
			}
		})
		c.expect(t, data)
	})
}

func TestNoInputIsLeftUnreadAtTheEdgeOfABuffer(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, _ := b.connect(echo)
		for _, edge := range []int{2, 2 << 10, 4 << 10, 16 << 10, 32 << 10, 64 << 10} {
			for size := edge - 1; size <= edge+1; size++ {
				c.expectEcho(t, string(noise(size)))
			}
		}
	})
}

func TestWhatCameBeforeServeIsRead(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, conn := b.open()
		must(c.Write([]byte("early")))
		b.serve(conn, echo)
		c.expect(t, []byte("early"))
	})
}

func TestAllInputComesBeforeClosed(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		for _, size := range []int{1, 3 << 10, 32 << 10, 100 << 10} {
			var got []byte
			c, p := b.connect(func(_ *peer, data []byte) (int, func()) {
				got = append(got, data...)
				return len(data), nil
			})
			must(c.Write(noise(size)))
			c.Close()
			if err := await(t, "it closed", p.closed); !errors.Is(err, io.EOF) || !bytes.Equal(got, noise(size)) {
				t.Fatalf("got %d of %d bytes, and then %v", len(got), size, err)
			}
			await(t, "it is gone", p.gone)
		}
	})
}

func TestSlowWorkHoldsUpOnlyItsOwnConnection(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		started, finish := make(chan struct{}), make(chan struct{})
		c, _ := b.connect(func(p *peer, data []byte) (int, func()) {
			before, _, found := bytes.Cut(data, []byte("|"))
			p.queue(before)
			if !found {
				return len(data), nil
			}
			return len(before) + 1, func() {
				close(started)
				<-finish
				p.queue(data[len(before) : len(before)+1])
			}
		})
		neighbour, _ := b.connect(echo)
		c.expectEcho(t, "hello")

		must(c.Write([]byte("before|after")))
		c.expect(t, []byte("before"))
		await(t, "the slow work began", started)
		must(c.Write([]byte(", and later")))
		neighbour.expectEcho(t, "this would overwrite a buffer that the two shared")
		close(finish)
		c.expect(t, []byte("|after, and later"))
	})
}

func TestEndWritesTheLastWordThoughInputIsUnread(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, p := b.connect(func(p *peer, data []byte) (int, func()) {
			if len(data) > 0 {
				p.lastWord = []byte("goodbye")
				p.conn.End()
			}
			return len(data), nil
		})
		must(c.Write(noise(48 << 10)))
		if got, err := io.ReadAll(c); string(got) != "goodbye" || err != nil {
			t.Fatalf("read %q, and then %v", got, err)
		}
		c.tcp.Close()
		await(t, "it is gone", p.gone)
		p.conn.End()
		p.send([]byte("too late"))
	})
}

func TestEndMayComeBeforeServe(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		_, conn := b.open()
		conn.End()
		if await(t, "it closed", b.serve(conn, echo).closed) == nil {
			t.Error("it closed without a cause")
		}
	})
}

func TestAClientThatDoesNotReadDelaysNobodyAndLosesNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		b.stall.Store(int64(20 * time.Millisecond))
		c, p := b.connect(echo)
		neighbour, _ := b.connect(echo)
		data := noise(8 << 20)
		p.send(data)
		await(t, "it stalled", p.stalled)
		neighbour.expectEcho(t, "hello")
		c.expect(t, data)
		c.expectEcho(t, "and it goes on")
	})
}

func TestOneTakeMayBeLarge(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, p := b.connect(echo)
		data := noise(1 << 20)
		p.mu.Lock()
		p.piece = len(data)
		p.mu.Unlock()
		p.send(data)
		c.expect(t, data)
	})
}

func TestAClientThatDoesNotReadCannotKeepAnEndedConnection(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		t.Parallel()
		_, p := b.connect(echo)
		p.send(make([]byte, 8<<20))
		p.conn.End()
		await(t, "it is gone", p.gone)
		await(t, "it was called unwritable", p.unwritable)
	})
}

func TestAResetEndsAWriteThatWaits(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, p := b.connect(echo)
		p.send(make([]byte, 8<<20))
		c.expect(t, []byte{0})
		_ = c.tcp.SetLinger(0)
		c.tcp.Close()
		await(t, "it was called unwritable", p.unwritable)
		await(t, "it is gone", p.gone)
	})
}

func TestNoWakeIsLostAmongManyWriters(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		const writers, each = 4, 5
		c, p := b.connect(echo)
		for range 200 {
			var all sync.WaitGroup
			for range writers {
				all.Go(func() {
					for range each {
						p.send([]byte("x"))
					}
				})
			}
			c.expect(t, bytes.Repeat([]byte("x"), writers*each))
			all.Wait()
		}
	})
}

func TestOneFlushReachesEveryWokenConnection(t *testing.T) {
	b := newBed(t, ways[0])
	clients, peers := make([]client, 3*transport.ManyWoken), make([]*peer, 3*transport.ManyWoken)
	for i := range clients {
		clients[i], peers[i] = b.connect(echo)
	}
	for _, p := range peers {
		p.queue([]byte("news"))
	}
	b.hub.Flush()
	for _, c := range clients {
		c.expect(t, []byte("news"))
	}
}

func TestSilenceCountsFromWhenInputWasLastHandled(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		const patience = 20 * time.Millisecond
		started, finish := make(chan struct{}), make(chan struct{})
		c, p := b.connect(func(_ *peer, data []byte) (int, func()) {
			if len(data) == 0 {
				return 0, nil
			}
			return len(data), func() { close(started); <-finish }
		})
		must(c.Write([]byte("x")))
		await(t, "the slow work began", started)
		p.conn.SetPatience(patience)

		_, quiet := b.connect(echo)
		quiet.conn.SetPatience(2 * patience)
		await(t, "a quiet connection is called silent", quiet.silent)
		if idle := p.conn.Idle(); idle != 0 || len(p.silent) > 0 {
			t.Errorf("a connection at work has been idle for %v, and was called silent %d times", idle, len(p.silent))
		}

		finished := time.Now()
		close(finish)
		await(t, "it is called silent", p.silent)
		if after := time.Since(finished); after < patience {
			t.Errorf("it was called silent after %v", after)
		}
	})
}

func TestPatienceCanBeWithdrawn(t *testing.T) {
	b := newBed(t, ways[0])
	_, p := b.connect(echo)
	p.conn.SetPatience(200 * time.Millisecond)
	p.conn.SetPatience(0)
	testbed.Eventually(t, "it has been idle for longer", func() bool { return p.conn.Idle() > 250*time.Millisecond })
	if len(p.silent) > 0 {
		t.Error("it was called silent")
	}
}
