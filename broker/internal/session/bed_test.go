package session_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A bed is a registry and its host, on a clock that only the test moves.
type bed struct {
	t        *testing.T
	limits   limits.Limits
	disk     *disk.Disk
	pool     *outbox.Pool
	registry *session.Registry
	receipts map[string]link.Receipt // by topic
	clients  []*client

	mu     sync.Mutex
	events []string
}

func inBed(t *testing.T, test func(*bed)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bed{t: t, limits: limits.Default(), disk: disk.New(t), receipts: map[string]link.Receipt{}}
		b.start()
		defer b.stop()
		test(b)
	})
}

func (b *bed) check(err error) {
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) start() {
	log := slog.New(slog.DiscardHandler)
	s, contents, err := store.Open(b.disk.Dir, store.Options{Sync: time.Second})
	b.check(err)
	b.pool = &outbox.Pool{
		Limits: func() *limits.Limits { return &b.limits },
		Flush:  func() {},
		Stats:  new(stats.Stats),
		Log:    log,
		Store:  s,
	}
	b.registry = session.NewRegistry(b, b.pool)
	resume, err := b.registry.Restore(&contents)
	b.check(err)
	resume()
}

func (b *bed) stop() {
	b.registry.Stop()
	for _, c := range b.clients {
		c.End()
		<-c.conn.Released()
	}
	b.registry.Close()
	b.check(b.pool.Store.Close())
}

// crash starts again from what the disk has now.
func (b *bed) crash() {
	synctest.Wait()
	left := b.disk.Copy(b.t)
	b.stop()
	b.takeEvents()
	b.disk, b.clients = disk.Under(b.t, left), nil
	b.start()
}

func (b *bed) note(event string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events = append(b.events, event)
}

// expect checks what the host has been told since the last call.
func (b *bed) expect(want string) {
	b.t.Helper()
	synctest.Wait()
	expect(b.t, "the host heard", strings.Join(b.takeEvents(), ", "), want)
}

func (b *bed) takeEvents() (events []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	events, b.events = b.events, nil
	return events
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (b *bed) Publish(from *session.Session, p *session.Publish) link.Receipt {
	event := p.Topic + [...]string{"", " replayed"}[p.Replay]
	if len(p.Payload) > 0 {
		event += fmt.Sprintf(" of %d bytes", len(p.Payload))
	}
	if p.StopWill {
		event += " by the stop"
	}
	b.note(strings.Clone(event))
	r := b.receipts[p.Topic]
	from.Remember(&r, p)
	r.Commit()
	return r
}

func (*bed) MayReceive(*session.Session, *route.Message) bool { return true }

func (*bed) Substitute(*session.Session, *route.Message, int) *route.Message { return nil }

func (b *bed) CheckWill(_ session.Key, _ bool, topic string) *link.Refusal {
	return b.receipts[topic].Refusal
}
func (*bed) IgnoresStopWill(string) bool                               { return false }
func (*bed) Admits(session.Key) bool                                   { return true }
func (*bed) MayListen(session.Key, class.Filter) bool                  { return true }
func (*bed) Subscribed(*session.Subscription, bool)                    {}
func (*bed) Replay(*session.Subscription) func()                       { return nil }
func (*bed) NewRequester(session.Key, link.Ledger) link.Requester      { return nil }
func (*bed) BridgeCame(session.Key, bool, string, func(func())) func() { return func() {} }

func (*bed) Moved(*session.Session, link.Presence, []*session.Subscription) {}
func (*bed) SendOwed(link.Address, *wire.Reply, *link.Receipt)              {}

// A client is a connection's link and authenticator. It reads as a transport does, into a buffer that it reuses.
type client struct {
	bed     *bed
	conn    *session.Connection
	version byte
	input   chan []byte
	ended   chan struct{}
	end     func()
}

func (b *bed) accept(version byte) *client {
	c := &client{bed: b, version: version, input: make(chan []byte, 16), ended: make(chan struct{})}
	c.end = sync.OnceFunc(func() { close(c.ended) })
	ctx, loggedIn := context.WithTimeout(context.Background(), b.limits.ConnectTimeout)
	c.conn = b.registry.Accept(ctx, loggedIn, c, c)
	b.clients = append(b.clients, c)
	go c.read()
	return c
}

func (c *client) read() {
	for {
		select {
		case <-c.ended:
			c.conn.Closed(io.EOF)
			return
		case buffer := <-c.input:
			for data := buffer; len(data) > 0; {
				used, slow := c.conn.Receive(time.Now(), data)
				data = data[used:]
				if slow != nil {
					slow()
				}
			}
			clear(buffer)
		}
	}
}

func (c *client) End()                    { c.end() }
func (*client) Wake()                     {}
func (*client) SetPatience(time.Duration) {}
func (*client) Idle() time.Duration       { return time.Hour }
func (*client) StillAdmits(string) bool   { return true }
func (*client) Lists(string) bool         { return true }
func (*client) Remote() netip.AddrPort    { return netip.AddrPort{} }

func (*client) Login(_ context.Context, name string, _ []byte) (string, stats.Refusal, packets.Code) {
	return name, stats.Login, packets.CodeSuccess
}

// connect expects answer to the CONNECT.
func (b *bed) connect(o mqtt.Options, answer string) *client {
	b.t.Helper()
	c := b.accept(o.Version)
	c.send(o.Packet())
	time.Sleep(50 * time.Millisecond) // a predecessor's grace
	c.expect(answer)
	return c
}

func (c *client) write(data []byte) {
	c.input <- slices.Clone(data)
	synctest.Wait()
}

func (c *client) send(all ...mqtt.Packet) {
	var data []byte
	for _, p := range all {
		data = append(data, p.Bytes()...)
	}
	c.write(data)
}

func (c *client) publish(topic string, qos byte, id uint16) {
	c.send(mqtt.Message{Topic: topic, QoS: qos, ID: id}.Packet(c.version))
}

func (c *client) hangUp() {
	c.End()
	<-c.conn.Released()
}

// expect checks what the connection has written since the last call, and whether it has ended.
func (c *client) expect(want string) {
	c.bed.t.Helper()
	synctest.Wait()
	var got []string
	for data := c.conn.Take(); len(data) > 0; {
		header, size, _ := codec.Frame(data)
		got, data = append(got, describe(data[0]>>4, data[header:size])), data[size:]
	}
	select {
	case <-c.conn.Released():
		got = append(got, "end")
	default:
	}
	expect(c.bed.t, "the client got", strings.Join(got, ", "), want)
}

func describe(kind byte, body []byte) string {
	name := strings.ToLower(packets.PacketNames[kind])
	switch {
	case kind == mqtt.Connack && body[1] != 0:
		return fmt.Sprintf("refused %#x", body[1])
	case kind == mqtt.Connack:
		return [...]string{"new", "resumed"}[body[0]]
	case kind == mqtt.Disconnect:
		return fmt.Sprintf("%s %#x", name, body[0])
	case kind != mqtt.Suback && len(body) > 2 && body[2] != 0:
		return fmt.Sprintf("%s %d %#x", name, body[1], body[2])
	case len(body) > 0:
		return fmt.Sprint(name, " ", body[1])
	}
	return name
}
