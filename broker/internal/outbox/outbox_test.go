package outbox_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

func TestOfflineQoS0IsKeptOnlyForRepliesAndBridges(t *testing.T) {
	bothWays(t, func(b *bed) {
		client, bridge := b.newOutbox(), b.newOutboxFor(true)
		expect(b.t, "a message", b.send(message("plain", 0, 1), bridge, client), link.Unheard)
		expect(b.t, "a reply", b.send(reply("reply", 0, 1), client), link.Queued)
		b.open(client, 1).expect("reply")
		b.open(bridge, 1).expect("plain")
		b.expectEmpty(client)
	})
}

func TestAReconnectionRepeatsWhatWasUnacknowledgedWithinTheNewWindow(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 4)
		for i, name := range []string{"a", "b", "c", "d", "e"} {
			b.send(message(name, byte(2-min(i, 1)), 1), o)
		}
		c.expect("a#1 b#2 c#3 d#4")
		o.Received(1)
		o.Close()

		c = b.open(o, 2)
		c.expect("release#1 b#2+")
		o.Acknowledged(packets.Puback, 2)
		c.expect("c#3+")
		o.Acknowledged(packets.Pubcomp, 1)
		o.Acknowledged(packets.Puback, 3)
		c.expect("d#4+ e#5")
	})
}

func TestTheWrongAnswerChangesNothing(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 2)
		b.send(message("once", 2, 1), o)
		b.send(message("at least once", 1, 1), o)
		c.expect("once#1 at least once#2")
		expect(b.t, "PUBACK for QoS 2", o.Acknowledged(packets.Puback, 1), false)
		expect(b.t, "PUBCOMP before PUBREC", o.Acknowledged(packets.Pubcomp, 1), false)
		answer, _ := o.Received(2)
		expect(b.t, "PUBREC for QoS 1", answer, outbox.Violation)
		answer, _ = o.Received(9)
		expect(b.t, "PUBREC for nothing", answer, outbox.NotFound)
		expect(b.t, "queued", o.Len(), 2)

		expect(b.t, "a PUBREC that refuses", o.Acknowledged(packets.Pubrec, 1), true)
		expect(b.t, "PUBACK", o.Acknowledged(packets.Puback, 2), true)
		b.expectEmpty(o)
	})
}

func TestPacketIDsGoRoundButNeverOvertakeOneInUse(t *testing.T) {
	bothWays(t, func(b *bed) {
		const ids = 65535
		o := b.newOutbox()
		c := b.open(o, outbox.MaxWindow)
		b.send(message("first", 1, 0), o)
		c.expect("first#1")
		for i := range ids - 1 {
			b.send(message(i, 1, 0), o)
		}
		b.send(message("next", 1, 0), o)
		expect(b.t, "sent meanwhile", c.drain(), ids-1)
		o.Acknowledged(packets.Puback, 1)
		c.expect("next#1")
	})
}

func TestAnAnswerNeverLandsInsideALargeMessage(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 1)
		b.send(message("large", 1, 1<<20), o)
		if taken := len(c.take()); taken > 128<<10 {
			b.t.Errorf("%d bytes were buffered at once", taken)
		}
		c.Write(func(out []byte) []byte { return c.Peer.AppendAck(out, packets.Pubrel, 7, packets.CodeSuccess) })
		b.send(message("small", 0, 1), o)
		c.expect("large#1 release#7 small")
	})
}

func TestAReplyThatABreakCutShortIsSentAgain(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 1)
		b.send(reply("large", 0, 1<<20), o)
		synctest.Wait()
		c.take()
		o.Close()
		b.open(o, 1).expect("large")
		b.expectEmpty(o)
	})
}

func TestWhatCannotBeSentIsCountedAndHoldsNothingUp(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		brief, lasting := message("brief", 1, 1), message("lasting", 1, 1)
		brief.Expires, lasting.Expires = time.Now().Add(time.Minute), time.Now().Add(time.Hour)
		b.send(brief, o)
		b.send(message("large", 1, 100), o)
		b.send(lasting, o)
		time.Sleep(10 * time.Minute)

		sent := b.openFor(o, 1, outbox.PeerOf(5, 100, false)).read()
		expect(b.t, "sent", len(sent), 1)
		expect(b.t, "the seconds that are left", sent[0].Properties.MessageExpiryInterval, 3000)
		expect(b.t, "expired", b.Stats.Drops[stats.MessageExpired].Load(), 1)
		expect(b.t, "too large", b.Stats.Drops[stats.TooLarge].Load(), 1)
		expect(b.t, "dropped", o.Dropped(), 2)
		o.Acknowledged(packets.Puback, sent[0].PacketID)
		b.expectEmpty(o)
	})
}

func TestAMessageThatHasSetOutDoesNotExpire(t *testing.T) {
	bothWays(t, func(b *bed) {
		o, m := b.newOutbox(), message("brief", 2, 1)
		m.Expires = time.Now().Add(time.Second)
		b.send(m, o)
		b.open(o, 1).expect("brief#1")
		o.Close()
		time.Sleep(time.Minute)
		b.open(o, 1).expect("brief#1+")
	})
}

func TestAClientIsStalledOnlyIfItAcknowledgesNothingWhileMoreWaits(t *testing.T) {
	bothWays(t, func(b *bed) {
		o, timeout := b.newOutbox(), b.limits.StallTimeout
		c := b.open(o, 1)
		b.send(message(0, 1, 1), o)
		time.Sleep(3 * timeout)
		expect(b.t, "stalled with nothing waiting", c.stalled.Load(), false)

		for i := range 6 {
			b.send(message(i, 1, 1), o)
		}
		for id := range uint16(5) {
			time.Sleep(timeout * 9 / 10)
			o.Acknowledged(packets.Puback, id+1)
		}
		expect(b.t, "stalled while slow", c.stalled.Load(), false)
		time.Sleep(2 * timeout)
		synctest.Wait()
		expect(b.t, "stalled", c.stalled.Load(), true)
	})
}

func TestAClientThatDoesNotTakeItsAnswersIsHeldBack(t *testing.T) {
	inMemory(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 1)
		b.send(message("large", 0, 1<<20), o)
		expect(b.t, "overfull of messages", c.Overfull() != nil, false)
		for _, relieve := range []func(){func() { c.take() }, c.Break} {
			for c.Overfull() == nil {
				c.Write(codec.AppendPingResp)
			}
			emptied := c.Overfull()
			for c.Overfull() != nil {
				relieve()
			}
			<-emptied
		}
	})
}

func TestAnOutboxThatEndsGivesEverythingBack(t *testing.T) {
	bothWays(t, func(b *bed) {
		o := b.newOutbox()
		c := b.open(o, 2)
		for i := range 30 {
			b.send(message(i, byte(2-i%3), 100<<10), o)
		}
		c.read()
		o.Received(1)
		lost, ok := o.Abandon(packets.ErrAdministrativeAction)
		if !ok || lost < 28 || !c.kicked.Load() || o.Presence() != link.Gone {
			b.t.Fatalf("%d were lost (%v), kicked is %v, and presence %v", lost, ok, c.kicked.Load(), o.Presence())
		}
		expect(b.t, "a later message", b.send(message("late", 1, 1), o), link.Unheard)
		o.Close()
		o.Discard(false)
		b.expectEmpty(o)
		expect(b.t, "counted again", b.Stats.Drops[stats.SessionExpired].Load(), 0)
		expect(b.t, "connected", b.Connected(), 0)
	})
}

func TestOnlyUnsentMessagesAreALossWhenAClientLeavesForGood(t *testing.T) {
	bothWays(t, func(b *bed) {
		for unsent := range 2 {
			o := b.newOutbox()
			c := b.open(o, 1)
			for i := range 1 + unsent {
				b.send(message(i, 1, 1), o)
			}
			c.expect("0#1")
			o.Close()
			o.Discard(false)
			expect(b.t, "losses", b.Stats.Drops[stats.SessionExpired].Load(), int64(unsent))
			b.expectEmpty(o)
		}
	})
}

func TestPublishersAtOnceEachKeepTheirOrder(t *testing.T) {
	bothWays(t, func(b *bed) {
		const publishers, each = 4, 500
		boxes := []*outbox.Outbox{b.newOutbox(), b.newOutbox()}
		conns := []*connection{b.open(boxes[0], 50), b.open(boxes[1], 3)}
		var publishing sync.WaitGroup
		for p := range publishers {
			publishing.Go(func() {
				for i := range each {
					b.send(message(p, byte(i%2), i), boxes...)
				}
			})
		}
		for _, c := range conns {
			counts := map[string]int{}
			for total := 0; total < publishers*each; {
				c.take()
				all := c.whole()
				if len(all) == 0 {
					all = c.read()
					expect(b.t, "more comes", len(all) > 0, true)
				}
				for _, pk := range all {
					expect(b.t, "the next of "+pk.TopicName, len(pk.Payload), counts[pk.TopicName])
					counts[pk.TopicName]++
					c.box.Acknowledged(packets.Puback, pk.PacketID)
				}
				total += len(all)
			}
		}
		publishing.Wait()
		b.expectEmpty(boxes[1])
	})
}
