package outbox_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// fill sends messages until one is not taken, and returns how many were.
func (b *bed) fill(o *outbox.Outbox, size int) (taken int) {
	for b.send(message(taken, 1, size), o) != link.Unheard {
		taken++
	}
	return taken
}

func TestAValueThatManyHoldCountsOnce(t *testing.T) {
	inMemory(t, func(b *bed) {
		boxes := []*outbox.Outbox{b.newOutbox(), b.newOutbox(), b.newOutbox()}
		m := message("t", 1, 1<<20)
		b.send(m, boxes...)
		b.send(m, boxes[0])
		expect(b.t, "bytes", b.Stats.QueuedBytes.Load(), 1<<20+4*(256+1))
		for _, o := range boxes {
			b.open(o, 1).drain()
		}
		b.expectEmpty(boxes[0])
	})
}

func TestAConnectedSessionEndsAtItsLimitAndIsBehindAtHalf(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limits.MaxQueuedBytesPerClient = 100 * limits.KiB
		o := b.newOutbox()
		c := b.open(o, 1)
		expect(b.t, "under half", b.send(message(1, 1, 40<<10), o), link.Queued)
		expect(b.t, "over half", b.send(message(2, 1, 40<<10), o), link.Behind)
		expect(b.t, "kicked", c.kicked.Load(), false)
		b.send(message(3, 1, 40<<10), o)
		expect(b.t, "kicked", c.kicked.Load(), true)
		expect(b.t, "presence", o.Presence(), link.Gone)
		expect(b.t, "counted", b.Stats.Drops[stats.QueueFull].Load(), 1)
		b.expectEmpty(o)
	})
}

func TestAFullOfflineQueueKeepsWhatItHasAndTakesReplies(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limits.MaxQueuedBytesPerClient, b.limits.MaxStoredBytesPerClient = 100*limits.KiB, 100*limits.KiB
		o := b.newOutbox()
		expect(b.t, "taken", b.fill(o, 10<<10), 9)
		expect(b.t, "counted", b.Stats.Drops[stats.OfflineFull].Load(), 1)
		expect(b.t, "a reply", b.send(reply("outcome", 1, 20<<10), o), link.Behind)

		c := b.open(o, 1)
		b.send(message("one more, as it catches up", 1, 10<<10), o)
		expect(b.t, "kicked", c.kicked.Load(), false)
		expect(b.t, "delivered", c.drain(), 10)
		b.expectEmpty(o)
	})
}

func TestTheSessionFurthestBehindPaysForTheTotal(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limits.MaxQueuedBytes = limits.MiB
		healthy, slow := b.open(b.newOutbox(), 1), b.open(b.newOutbox(), 1)
		for i := range 9 {
			b.send(message(i, 1, 100<<10), slow.box)
		}
		b.send(message("the last straw", 1, 200<<10), healthy.box)
		expect(b.t, "the slow one", slow.box.Presence(), link.Gone)
		expect(b.t, "delivered to the healthy one", healthy.drain(), 1)
		b.expectEmpty(healthy.box)
	})
}

func TestStaleSessionsAndSlowBridgesCostAHealthyClientNothing(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limits.MaxQueuedBytes = limits.MiB
		healthy, bridge := b.open(b.newOutbox(), 1), b.open(b.newOutboxFor(true), 1)
		b.fill(b.newOutbox(), 1000)
		held := b.fill(bridge.box, 1000)
		for i := range 100 {
			b.send(message(i, 1, 1000), healthy.box)
		}
		expect(b.t, "delivered", healthy.drain(), 100)
		expect(b.t, "bridged", bridge.drain(), held)
		expect(b.t, "kicked", healthy.kicked.Load() || bridge.kicked.Load(), false)
	})
}

func TestSessionsThatGoOfflineCannotPassTheTotalTogether(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limits.MaxQueuedBytes = limits.MiB
		for _, want := range []link.Presence{link.Offline, link.Gone} {
			o := b.newOutbox()
			b.open(o, 1)
			b.send(message("large", 1, 600<<10), o)
			o.Close()
			o.CheckOffline()
			expect(b.t, "presence", o.Presence(), want)
		}
	})
}

func TestAReplyIsMeasuredAgainstTheLastConnectionsPacketSize(t *testing.T) {
	bothWays(t, func(b *bed) {
		o, e := b.newOutbox(), &route.Envelope{QoS: 1}
		b.openFor(o, 1, outbox.PeerOf(5, 100, false))
		o.Close()
		excess := o.Excess(reply("t", 1, 110), e)
		b.send(reply("t", 1, 110-excess+1), o)
		b.send(reply("t", 1, 110-excess), o)
		sent := b.openFor(o, 2, outbox.PeerOf(5, 100, false)).read()
		expect(b.t, "sent", len(sent), 1)
		expect(b.t, "its size", len(sent[0].Payload), 110-excess)
	})
}
