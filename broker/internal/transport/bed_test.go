package transport_test

import (
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A way is one combination of reader and layers.
type way struct {
	name           string
	loops          int
	tls, webSocket bool
}

var ways = []way{
	{"TCP on a loop", 1, false, false},
	{"TLS on a loop", 1, true, false},
	{"TCP on a goroutine", 0, false, false},
	{"TLS on a goroutine", 0, true, false},
	{"WebSocket", 1, false, true},
	{"WebSocket over TLS", 1, true, true},
}

func eachWay(t *testing.T, test func(*testing.T, *bed)) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) { test(t, newBed(t, w)) })
	}
}

// A bed is a hub with a listener on loopback.
type bed struct {
	way
	t        *testing.T
	hub      *transport.Hub
	listener net.Listener
	layers   transport.Layers
	ca       *testbed.Certificate
	stall    atomic.Int64 // a time.Duration
}

func newBed(t *testing.T, w way) *bed {
	b := &bed{way: w, t: t}
	b.stall.Store(int64(mqtt.Patience))
	b.hub = must(transport.NewHub(w.loops, func() time.Duration { return time.Duration(b.stall.Load()) }))
	b.listener = must(transport.Listen("127.0.0.1:0"))
	t.Cleanup(func() {
		b.listener.Close()
		b.hub.Close()
	})
	if w.tls {
		b.ca = testbed.Authority(t)
		b.layers.TLS = &tls.Config{Certificates: []tls.Certificate{b.ca.Issue("server").Certificate}}
	}
	if w.webSocket {
		b.layers.WebSocket = func(*transport.Page) bool { return true }
	}
	return b
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// dialTCP returns both ends of a new connection.
func (b *bed) dialTCP() (near, far net.Conn) {
	near = must(net.Dial("tcp", b.listener.Addr().String()))
	_ = near.SetDeadline(time.Now().Add(mqtt.Patience))
	far = must(b.listener.Accept())
	b.t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

// A client is the other side of a [transport.Conn], above all layers.
type client struct {
	net.Conn
	tcp *net.TCPConn
}

// open does the handshakes. The caller must serve the connection.
func (b *bed) open() (client, *transport.Conn) {
	near, far := b.dialTCP()
	opened := make(chan *transport.Conn, 1)
	go func() { opened <- must(b.hub.Open(context.Background(), far, b.layers)) }()
	c := client{near, near.(*net.TCPConn)}
	if b.tls {
		secure := tls.Client(near, b.ca.Client(nil))
		if err := secure.Handshake(); err != nil {
			b.t.Fatal(err)
		}
		c.Conn = secure
	}
	if b.webSocket {
		c.Conn = websocket.NetConn(context.Background(), must(upgradeOver(c.Conn, "")), websocket.MessageBinary)
	}
	return c, <-opened
}

// connect returns a client, and the peer that serves it with receive.
func (b *bed) connect(receive receiver) (client, *peer) {
	c, conn := b.open()
	return c, b.serve(conn, receive)
}

func (b *bed) serve(conn *transport.Conn, receive receiver) *peer {
	p := &peer{
		t: b.t, hub: b.hub, conn: conn, receive: receive, gone: make(chan struct{}), closed: make(chan error, 1),
		silent: make(chan struct{}, 1), stalled: make(chan struct{}, 1), unwritable: make(chan struct{}, 1),
	}
	conn.Serve(p, func() { close(p.gone) })
	return p
}

// A receiver is a peer's Receive.
type receiver func(p *peer, data []byte) (used int, slow func())

func echo(p *peer, data []byte) (int, func()) {
	p.queue(data)
	return len(data), nil
}

// A peer is a handler that reports what it is told, and checks the promises of [transport.Handler].
type peer struct {
	t        *testing.T
	hub      *transport.Hub
	conn     *transport.Conn
	receive  receiver
	lastWord []byte // queued by Closed

	closed                            chan error
	gone, silent, stalled, unwritable chan struct{}

	reading, taking sync.Mutex
	over            bool // guarded by reading

	mu     sync.Mutex
	output []byte
	piece  int // the most that one Take returns; 64 KiB if 0
}

func (p *peer) enter(mu *sync.Mutex, what string) (leave func()) {
	if !mu.TryLock() {
		p.t.Errorf("%s overlaps another call", what)
		mu.Lock()
	}
	return mu.Unlock
}

func (p *peer) Receive(_ time.Time, data []byte) (int, func()) {
	defer p.enter(&p.reading, "Receive")()
	if p.over {
		p.t.Error("Receive follows Closed")
	}
	return p.receive(p, data)
}

func (p *peer) Closed(err error) {
	defer p.enter(&p.reading, "Closed")()
	p.over = true
	p.queue(p.lastWord)
	p.closed <- err
}

func (p *peer) Take() []byte {
	defer p.enter(&p.taking, "Take")()
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(len(p.output), max(p.piece, 64<<10))
	taken := p.output[:n]
	p.output = p.output[n:]
	return taken
}

func (p *peer) queue(data []byte) {
	p.mu.Lock()
	p.output = append(p.output, data...)
	p.mu.Unlock()
	p.conn.Wake()
}

// send is queue from outside the handler's calls.
func (p *peer) send(data []byte) {
	p.queue(data)
	p.hub.Flush()
}

func (p *peer) Silent()     { signal(p.silent) }
func (p *peer) Stalled()    { signal(p.stalled) }
func (p *peer) Unwritable() { signal(p.unwritable) }

// Overdue ends the connection, and reports it as a stall.
func (p *peer) Overdue() bool {
	p.conn.End()
	p.Stalled()
	return true
}

func signal(event chan struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

func await[T any](t *testing.T, what string, event <-chan T) T {
	t.Helper()
	select {
	case v := <-event:
		return v
	case <-time.After(mqtt.Patience):
		t.Fatalf("never saw that %s", what)
		panic("unreachable")
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func (c client) expect(t *testing.T, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); err != nil {
		t.Fatalf("read %d of %d bytes: %v", n, len(want), err)
	}
	if string(got) != string(want) {
		t.Fatalf("read %.40q, want %.40q, of %d bytes", got, want, len(want))
	}
}

func (c client) expectEcho(t *testing.T, text string) {
	t.Helper()
	must(c.Write([]byte(text)))
	c.expect(t, []byte(text))
}
