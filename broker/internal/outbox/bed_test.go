package outbox_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A bed is a pool, on a clock that only the test moves.
type bed struct {
	*outbox.Pool
	t      *testing.T
	limits limits.Limits
	disk   *disk.Disk // nil in memory
	lastID saved.ID
}

func inMemory(t *testing.T, test func(*bed)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bed{t: t, limits: limits.Default()}
		b.start()
		test(b)
	})
}

func onDisk(t *testing.T, test func(*bed)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bed{t: t, limits: limits.Default(), disk: disk.New(t)}
		b.start()
		defer b.stop()
		test(b)
	})
}

func bothWays(t *testing.T, test func(*bed)) {
	t.Run("in memory", func(t *testing.T) { inMemory(t, test) })
	t.Run("on disk", func(t *testing.T) { onDisk(t, test) })
}

func (b *bed) start() (contents store.Contents) {
	b.Pool = &outbox.Pool{
		Limits: func() *limits.Limits { return &b.limits },
		Flush:  func() {},
		Stats:  new(stats.Stats),
		Log:    slog.New(slog.DiscardHandler),
	}
	if b.disk != nil {
		var err error
		b.Store, contents, err = store.Open(b.disk.Dir, store.Options{Sync: time.Second})
		if err != nil {
			b.t.Fatal(err)
		}
	}
	return contents
}

func (b *bed) stop() {
	b.Wait()
	if err := b.Store.Close(); err != nil {
		b.t.Error(err)
	}
}

// restart returns what becomes of the bed's first outbox, which is closed, with this head.
func (b *bed) restart(head saved.Head) *outbox.Outbox {
	const id = saved.ID(1)
	b.Change(func(batch *store.Batch) { id.SetHead(batch, &head) })
	b.stop()
	contents := b.start()
	all, err := saved.Load(contents.Records)
	if err != nil {
		b.t.Fatal(err)
	}
	o := new(outbox.Outbox)
	b.Init(o, owner{}, false)
	o.Store(id, cmp.Or(contents.Queues[store.QueueID(id)], b.Store.NewQueue(store.QueueID(id))))
	o.Restore(all[0])
	return o
}

type owner struct{}

func (owner) Describe() []any                               { return nil }
func (owner) MayReceive(*route.Message) bool                { return true }
func (owner) Substitute(*route.Message, int) *route.Message { return nil }

func (b *bed) newOutbox() *outbox.Outbox { return b.newOutboxFor(false) }

func (b *bed) newOutboxFor(bridge bool) *outbox.Outbox {
	o := new(outbox.Outbox)
	b.Init(o, owner{}, bridge)
	if b.Store != nil {
		b.lastID++
		o.Store(b.lastID, b.Store.NewQueue(store.QueueID(b.lastID)))
	}
	return o
}

// message returns one whose topic is its name.
func message(name any, qos byte, size int) *route.Message {
	c, _ := class.FromTopic(fmt.Sprint(name))
	return &route.Message{Class: c, Payload: wire.Payload{Shared: []byte(strings.Repeat("x", size))}, QoS: qos}
}

func reply(name any, qos byte, size int) *route.Message {
	m := message(name, qos, size)
	m.Reply = true
	return m
}

// send returns the message's result in the last of the outboxes.
func (b *bed) send(m *route.Message, to ...*outbox.Outbox) (result link.SendResult) {
	d := b.Dispatch()
	for _, o := range to {
		result = d.To(o, m, route.Envelope{QoS: m.QoS})
	}
	d.Commit(new(link.Receipt))
	return result
}

func (b *bed) expectEmpty(o *outbox.Outbox) {
	b.t.Helper()
	synctest.Wait()
	expect(b.t, "messages queued", o.Len(), 0)
	expect(b.t, "bytes in memory", b.Stats.QueuedBytes.Load(), 0)
	if b.Store != nil {
		expect(b.t, "bytes on disk", b.Store.QueuedBytes(), 0)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// A connection is an output, and its link.
type connection struct {
	outbox.Output
	t               *testing.T
	box             *outbox.Outbox
	unread          []byte
	woken           atomic.Bool
	kicked, stalled atomic.Bool
}

func (c *connection) Wake()             { c.woken.Store(true) }
func (c *connection) Kick(packets.Code) { c.kicked.Store(true) }
func (c *connection) Stalled()          { c.stalled.Store(true) }

func (b *bed) open(o *outbox.Outbox, window int) *connection {
	return b.openFor(o, window, outbox.PeerOf(5, 0, false))
}

func (b *bed) openFor(o *outbox.Outbox, window int, peer codec.Peer) *connection {
	c := &connection{t: b.t, box: o}
	c.Init(b.Pool, c)
	c.Peer, c.Window = peer, window
	o.Open(&c.Output, codec.AppendPingResp)
	expect(b.t, "the greeting", string(c.take()[:2]), string(codec.AppendPingResp(nil)))
	c.unread = c.unread[2:]
	return c
}

// take does what a transport does once: it takes bytes only from an output that has woken it.
func (c *connection) take() []byte {
	if c.woken.Swap(false) {
		more := c.Take()
		c.unread = append(c.unread, more...)
		if len(more) > 0 {
			c.woken.Store(true)
		}
	}
	return c.unread
}

// whole returns the packets that have been taken to their end.
func (c *connection) whole() (all []*packets.Packet) {
	for {
		header, size, _ := codec.Frame(c.unread)
		if size == 0 || size > len(c.unread) {
			return all
		}
		pk := new(packets.Packet)
		if err := codec.Decode(pk, 5, slices.Clone(c.unread[:size]), header); err != nil {
			c.t.Fatalf("%v in % .20x", err, c.unread)
		}
		all, c.unread = append(all, pk), c.unread[size:]
	}
}

// read returns all that the outbox sends without an answer.
func (c *connection) read() []*packets.Packet {
	for synctest.Wait(); c.woken.Load(); synctest.Wait() {
		c.take()
	}
	return c.whole()
}

// expect reads messages as "topic#id", with a "+" for DUP, and a PUBREL as "release#id".
func (c *connection) expect(want string) {
	c.t.Helper()
	var got []string
	for _, pk := range c.read() {
		text := cmp.Or(pk.TopicName, "release")
		if pk.PacketID != 0 {
			text += fmt.Sprint("#", pk.PacketID)
		}
		if pk.FixedHeader.Dup {
			text += "+"
		}
		got = append(got, text)
	}
	expect(c.t, "sent", strings.Join(got, " "), want)
}

// drain acknowledges QoS 1 messages until no more come, and returns how many came.
func (c *connection) drain() (count int) {
	for all := c.read(); len(all) > 0; all = c.read() {
		for _, pk := range all {
			c.box.Acknowledged(packets.Puback, pk.PacketID)
		}
		count += len(all)
	}
	return count
}
