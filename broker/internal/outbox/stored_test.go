package outbox_test

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

// holdWrites keeps the store from writing until release is called.
func (b *bed) holdWrites() (release func()) {
	held := make(chan struct{})
	b.disk.SetHook(func(disk.Call) error {
		<-held
		return nil
	})
	return func() { close(held) }
}

func TestOfflineQueuesTakeNoMemoryAndShareTheirPayloads(t *testing.T) {
	onDisk(t, func(b *bed) {
		before, _ := b.disk.Counts()
		b.send(message("t", 1, 1<<20), b.newOutbox(), b.newOutbox(), b.newOutbox())
		synctest.Wait()
		expect(b.t, "bytes in memory", b.Stats.QueuedBytes.Load(), 0)
		if after, _ := b.disk.Counts(); after-before < 1<<20 || after-before > 1<<20+4096 {
			b.t.Errorf("%d bytes were written", after-before)
		}
	})
}

func TestWhatACrashMustNotUndoWaitsForTheDisk(t *testing.T) {
	for name, m := range map[string]*route.Message{"QoS 2": message("held", 2, 1), "a reply": reply("held", 1, 1)} {
		t.Run(name, func(t *testing.T) {
			onDisk(t, func(b *bed) {
				o := b.newOutbox()
				c, release := b.open(o, 5), b.holdWrites()
				b.send(message("before", 1, 1), o)
				b.send(m, o)
				b.send(message("after", 0, 1), o)
				func() {
					defer release()
					c.expect("before#1")
				}()
				c.expect("held#2 after")
			})
		})
	}
}

func TestAPUBRECThatComesBeforeItsMessageIsSentAgainReleasesNothing(t *testing.T) {
	onDisk(t, func(b *bed) {
		o := b.newOutbox()
		b.send(message("a", 2, 1), o)
		b.send(message("b", 2, 1), o)
		b.open(o, 2).expect("a#1 b#2")
		o.Close()

		c := b.open(o, 1)
		answer, _ := o.Received(2)
		expect(b.t, "the answer", answer, outbox.Nothing)
		c.expect("a#1+")
	})
}

func TestAnIDThatAwaitsItsPUBCOMPIsNotUsedAgainAfterARestart(t *testing.T) {
	onDisk(t, func(b *bed) {
		o := b.newOutbox()
		b.send(message("old", 2, 1), o)
		b.open(o, 5).expect("old#1")
		o.Received(1)
		o.Close()

		o = b.restart(saved.Head{})
		b.send(message("new", 2, 1), o)
		c := b.open(o, 5)
		c.expect("release#1")
		o.Acknowledged(packets.Pubcomp, 1)
		c.expect("new#1")
	})
}

func TestANewMessageAfterACrashIsNoDuplicate(t *testing.T) {
	onDisk(t, func(b *bed) {
		b.send(reply("old", 0, 1), b.newOutbox())
		o := b.restart(saved.Head{})
		c := b.open(o, 5)
		c.expect("old")
		b.send(message("new", 1, 1), o)
		c.expect("new#2")
	})
}

func TestManySessionsCatchUpAtOnceWithinTheMemoryLimit(t *testing.T) {
	onDisk(t, func(b *bed) {
		const sessions, messages = 50, 100
		b.limits.MaxQueuedBytes = 2 * limits.MiB
		var boxes []*outbox.Outbox
		for range sessions {
			boxes = append(boxes, b.newOutbox())
		}
		for i := range messages {
			b.send(message(i, 1, 2000), boxes...)
		}
		var conns []*connection
		for _, o := range boxes {
			conns = append(conns, b.open(o, 1))
		}
		synctest.Wait()
		if held := limits.Bytes(b.Stats.QueuedBytes.Load()); held > b.limits.MaxQueuedBytes {
			b.t.Errorf("they hold %s", held)
		}
		b.send(message("not stored", 0, 1), boxes...)
		for _, c := range conns {
			expect(b.t, "kicked", c.kicked.Load(), false)
			expect(b.t, "delivered", c.drain(), messages+1)
		}
		b.expectEmpty(boxes[0])
	})
}

func TestAFullStoreStillServesAClientThatKeepsUp(t *testing.T) {
	onDisk(t, func(b *bed) {
		b.limits.MaxStoredBytes = 100 * limits.KiB
		expect(b.t, "taken offline", b.fill(b.newOutbox(), 10<<10), 9)
		c := b.open(b.newOutbox(), 1)
		expect(b.t, "result", b.send(message("t", 1, 20<<10), c.box), link.Queued)
		c.expect("t#1")
	})
}

func TestRepliesLoseTheirValuesOnlyWhileTheQueueIsFarPastItsLimit(t *testing.T) {
	onDisk(t, func(b *bed) {
		b.limits.MaxStoredBytesPerClient = 100 * limits.KiB
		b.limits.MaxPacketSize = 10 * limits.KiB
		b.limits.MaxWaitsPerClient = 1
		o := b.newOutbox()
		m := reply("t", 1, 10<<10)
		e := &route.Envelope{QoS: 1}
		for o.Excess(m, e) <= 0 {
			expect(b.t, "lost", b.send(m, o) == link.Unheard, false)
		}
		expect(b.t, "whole replies", b.open(o, 5).drain(), 16)
		expect(b.t, "too large for an empty queue", o.Excess(m, e) > 0, false)
	})
}

func TestAFailingDiskHoldsABoundedQueueUntilItMends(t *testing.T) {
	onDisk(t, func(b *bed) {
		o := b.newOutbox()
		b.disk.SetHook(func(disk.Call) error { return syscall.ENOSPC })
		b.send(message("first", 1, 1), o)
		synctest.Wait()
		taken := b.fill(o, 1<<20)
		if taken > 8 || b.Stats.Drops[stats.DiskFailure].Load() != 1 {
			b.t.Errorf("%d MiB were held, and %d drops counted", taken, b.Stats.Drops[stats.DiskFailure].Load())
		}
		b.disk.SetHook(nil)
		time.Sleep(time.Minute)
		expect(b.t, "delivered after a restart", b.open(b.restart(saved.Head{Left: 1}), 5).drain(), 1+taken)
	})
}
