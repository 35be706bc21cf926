package outbox_test

import (
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
)

type publisher int

func (publisher) Describe() []any { return nil }

// publish sends a QoS 1 message of 1 KB, and returns its receipt once nothing but a reader can hold it.
func (b *bed) publish(from link.Publisher, to *outbox.Outbox) *link.Receipt {
	r, d := new(link.Receipt), b.Dispatch()
	d.To(to, message("t", 1, 1000), route.Envelope{QoS: 1})
	d.Commit(r)
	_ = r.Wait()
	r.Pace(from, true)
	return r
}

func (b *bed) limitQueues(limit limits.Bytes) {
	b.limits.MaxQueuedBytesPerClient, b.limits.MaxStoredBytesPerClient = limit, limit
}

// publishUntilHeld returns the first receipt that is held.
func (b *bed) publishUntilHeld(from link.Publisher, to *outbox.Outbox) *link.Receipt {
	b.t.Helper()
	for range b.limits.MaxQueuedBytesPerClient / 2000 {
		if r := b.publish(from, to); !r.Ready() {
			return r
		}
	}
	b.t.Fatal("half of the queue was filled, and nothing was held")
	return nil
}

func (b *bed) expectUnheld(from link.Publisher, to *outbox.Outbox, messages int) {
	b.t.Helper()
	for range messages {
		expect(b.t, "acknowledged at once", b.publish(from, to).Ready(), true)
	}
}

// readOne takes and acknowledges a message, through a window of one.
func (c *connection) readOne() {
	c.box.Acknowledged(packets.Puback, c.read()[0].PacketID)
}

func TestAFastPublisherIsAcknowledgedAtItsReadersPace(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limitQueues(200 * limits.KiB)
		c := b.open(b.newOutbox(), 1)
		r := b.publishUntilHeld(publisher(1), c.box)
		for range 500 {
			began := time.Now()
			for !r.Ready() {
				time.Sleep(10 * time.Millisecond)
				c.readOne()
			}
			expect(b.t, "held for a message or two", time.Since(began) <= 20*time.Millisecond, true)
			r = b.publish(publisher(1), c.box)
		}
		expect(b.t, "the queue stays near a quarter", c.box.Len() < 60, true)
		expect(b.t, "dropped", c.box.Dropped(), 0)
	})
}

func TestAReaderThatStopsHoldsNobodyForLong(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limitQueues(200 * limits.KiB)
		c, began := b.open(b.newOutbox(), 1), time.Now()
		for r := b.publishUntilHeld(publisher(1), c.box); !r.Ready(); r = b.publish(publisher(1), c.box) {
			held := time.Now()
			_ = r.Wait()
			expect(b.t, "held for under a second", time.Since(held) < time.Second, true)
			expect(b.t, "held for three seconds in all", time.Since(began) < 3*time.Second, true)
		}
		b.expectUnheld(publisher(1), c.box, 300)
		expect(b.t, "it meets the limit", c.kicked.Load() || c.box.Dropped() > 0, true)
	})
}

func TestAReaderThatLeavesLetsItsPublishersGo(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limitQueues(200 * limits.KiB)
		c := b.open(b.newOutbox(), 1)
		r := b.publishUntilHeld(publisher(1), c.box)
		c.box.Close()
		expect(b.t, "let go", r.Ready(), true)
		b.expectUnheld(publisher(1), c.box, 20)
	})
}

func TestOnlyThoseWhoFillAQueueAreHeld(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limitQueues(400 * limits.KiB)
		c := b.open(b.newOutbox(), 1)
		b.publishUntilHeld(publisher(0), c.box)
		for sensor := range 20 {
			b.expectUnheld(publisher(1+sensor), c.box, 2)
		}
		expect(b.t, "the flood goes on", b.publish(publisher(0), c.box).Ready(), false)
	})
}

func TestManyEqualPublishersAreAllHeld(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limitQueues(2 * limits.MiB)
		c := b.open(b.newOutbox(), 1)
		for n := range 500 {
			b.publish(publisher(n%100), c.box)
		}
		for n := range 100 {
			expect(b.t, "acknowledged at once", b.publish(publisher(n), c.box).Ready(), false)
		}
	})
}

func TestNobodyIsHeldByABridgeOrItsOwnSession(t *testing.T) {
	bothWays(t, func(b *bed) {
		b.limitQueues(200 * limits.KiB)
		b.expectUnheld(publisher(1), b.open(b.newOutboxFor(true), 1).box, 120)
		b.expectUnheld(owner{}, b.open(b.newOutbox(), 1).box, 120)
	})
}

func TestAPublisherWithMuchInFlightIsNotReadFrom(t *testing.T) {
	inMemory(t, func(b *bed) {
		b.limitQueues(200 * limits.KiB)
		c := b.open(b.newOutbox(), 1)
		r, more := b.publishUntilHeld(publisher(1), c.box), 0
		for ; r.Rest == nil; more++ {
			r = b.publish(publisher(1), c.box)
		}
		expect(b.t, "messages in an eighth of the limit", more, 20)
	})
}
