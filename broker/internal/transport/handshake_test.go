package transport_test

import (
	"context"
	"crypto/tls"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

var secureWay = way{"TLS on a loop", 1, true, false}

func TestHandshakesLeaveHalfOfTheCoresToOthers(t *testing.T) {
	b := newBed(t, secureWay)
	var computing, excess atomic.Int64
	b.layers.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		defer computing.Add(-1)
		if computing.Add(1) > int64(max(1, runtime.GOMAXPROCS(0)/2)) {
			excess.Add(1)
		}
		for range 100 {
			runtime.Gosched() // any other that could join it does
		}
		return nil, nil
	}
	var all sync.WaitGroup
	for range 16 + runtime.GOMAXPROCS(0) {
		near, far := b.dialTCP()
		all.Go(func() { b.serve(must(b.hub.Open(context.Background(), far, b.layers)), echo) })
		all.Go(func() {
			if err := tls.Client(near, b.ca.Client(nil)).Handshake(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if n := excess.Load(); n > 0 {
		t.Errorf("%d handshakes computed while half of the cores were taken", n)
	}
}

func TestHandshakesThatWaitForTheirClientsDelayNoOther(t *testing.T) {
	b := newBed(t, secureWay)
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	defer all.Wait()
	defer cancel()
	for range runtime.GOMAXPROCS(0) {
		near, far := b.dialTCP()
		all.Go(func() { _, _ = b.hub.Open(ctx, far, b.layers) })
		asked, settings := make(chan struct{}), b.ca.Client(nil)
		settings.VerifyConnection = func(tls.ConnectionState) error {
			close(asked)
			<-ctx.Done()
			return ctx.Err()
		}
		all.Go(func() { _ = tls.Client(near, settings).Handshake() })
		await(t, "the handshake was answered", asked)
	}
	c, _ := b.connect(echo)
	c.expectEcho(t, "hello")
}
