package transport_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func eachPolledWay(t *testing.T, test func(*testing.T, *bed)) {
	for _, w := range ways {
		if w.loops > 0 && !w.webSocket {
			t.Run(w.name, func(t *testing.T) { test(t, newBed(t, w)) })
		}
	}
}

func TestAnIdleConnectionHasNoGoroutine(t *testing.T) {
	eachPolledWay(t, func(t *testing.T, b *bed) {
		before := runtime.NumGoroutine()
		for range 30 {
			c, p := b.connect(echo)
			p.conn.SetPatience(1 << 50)
			c.expectEcho(t, "small")
			c.expectEcho(t, string(noise(400<<10)))
		}
		testbed.Eventually(t, "their goroutines have ended", func() bool { return runtime.NumGoroutine() <= before })
	})
}

func TestALargeReadIsHandledOutsideTheLoop(t *testing.T) {
	eachPolledWay(t, func(t *testing.T, b *bed) {
		started, finish := make(chan struct{}, 1), make(chan struct{})
		c, p := b.connect(func(p *peer, data []byte) (int, func()) {
			if len(data) > transport.QuickRead {
				signal(started)
				<-finish
			}
			return echo(p, data)
		})
		neighbour, _ := b.connect(echo)
		testbed.Eventually(t, "the loop has the connection", func() bool { return p.conn.Idle() > 0 })

		// TLS begins with small records, so one write may arrive as several small reads.
		c.expectEchoWhile(t, noise(256<<10), func() {
			await(t, "a large read is being handled", started)
			neighbour.expectEcho(t, "the one loop is free")
			close(finish)
		})
	})
}

func (c client) expectEchoWhile(t *testing.T, data []byte, meanwhile func()) {
	written := make(chan error, 1)
	go func() {
		_, err := c.Write(data)
		written <- err
	}()
	meanwhile()
	c.expect(t, data)
	if err := <-written; err != nil {
		t.Error(err)
	}
}

func TestAClosedConnectionGivesItsDescriptorBack(t *testing.T) {
	eachPolledWay(t, func(t *testing.T, b *bed) {
		descriptors := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
		before := descriptors()
		for range 20 {
			c, p := b.connect(echo)
			c.expectEcho(t, "hello")
			c.Close()
			await(t, "it is gone", p.gone)
		}
		if after := descriptors(); after > before {
			t.Errorf("%d descriptors are open, and %d were", after, before)
		}
	})
}

func TestAHalfClosedClientIsStillAnswered(t *testing.T) {
	eachPolledWay(t, func(t *testing.T, b *bed) {
		c, conn := b.open()
		must(c.Write([]byte("question")))
		if err := c.tcp.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		p := b.serve(conn, echo)
		c.expect(t, []byte("question"))
		await(t, "it is gone", p.gone)
	})
}
