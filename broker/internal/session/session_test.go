package session_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var (
	ping    = mqtt.Packet{Type: mqtt.Pingreq}
	lasting = mqtt.Options{Version: 5, ClientID: "c", Persistent: true}
)

func pubrel(id uint16) mqtt.Packet {
	return mqtt.Packet{Type: mqtt.Pubrel, Flags: 2, Body: mqtt.Uint16(id)}
}

func withWill(o mqtt.Options, delay uint32) mqtt.Options {
	o.Will = &mqtt.Message{Topic: "will", Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(delay)}}
	return o
}

func TestPacketsMeanTheSameHoweverTheyAreCut(t *testing.T) {
	alias := mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(1)}
	stream := slices.Concat(
		withWill(mqtt.Options{Version: 5}, 0).Packet().Bytes(),
		mqtt.Message{
			Topic:      "door",
			Payload:    strings.Repeat("x", 3000),
			QoS:        1,
			ID:         1,
			Properties: alias,
		}.Packet(5).Bytes(),
		mqtt.Message{QoS: 1, ID: 2, Properties: alias}.Packet(5).Bytes(),
		ping.Bytes(),
	)
	inBed(t, func(b *bed) {
		for _, size := range []int{1, 2, 3, 7, 100, 3000, len(stream)} {
			c := b.accept(5)
			for piece := range slices.Chunk(stream, size) {
				c.write(piece)
			}
			c.expect("new, puback 1, puback 2, pingresp")
			c.hangUp()
			b.expect("door of 3000 bytes, door, will")
		}
	})
}

func after(event link.Blocking) (r link.Receipt) {
	r.After(event)
	return r
}

func TestAcknowledgementsLeaveInOrderWhileTheReadingGoesOn(t *testing.T) {
	inBed(t, func(b *bed) {
		done := make(chan error, 1)
		defer close(done)
		stored := func() error { return <-done }
		b.receipts["slow"], b.receipts["request"] = after(stored), link.Receipt{Rest: stored}
		c := b.connect(lasting, "new")
		c.publish("slow", 1, 1)
		c.publish("quick", 1, 2)
		c.send(ping)
		b.expect("slow, quick")
		c.expect("pingresp")
		done <- nil
		c.expect("puback 1, puback 2")

		c.publish("request", 1, 3)
		c.publish("after it", 1, 4)
		b.expect("request")
		done <- nil
		b.expect("after it")
		c.expect("puback 3, puback 4")
	})
}

func TestAPublishThatFailedNeverSeemsToHaveSucceeded(t *testing.T) {
	for _, c := range []struct {
		receipt    link.Receipt
		old, newer string
	}{
		{link.Receipt{Refusal: &link.Refusal{Code: packets.ErrNotAuthorized.Code}}, "end", "puback 1 0x87, puback 2"},
		{
			link.Receipt{Refusal: &link.Refusal{Code: packets.ErrNotAuthorized.Code, Drop: true}},
			"puback 1, puback 2",
			"puback 1 0x87, puback 2",
		},
		{after(func() error { return errors.New("full") }), "end", "puback 1 0x80, puback 2"},
	} {
		inBed(t, func(b *bed) {
			b.receipts["bad"] = c.receipt
			for version, want := range map[byte]string{4: c.old, 5: c.newer} {
				client := b.connect(mqtt.Options{Version: version}, "new")
				client.send(mqtt.Message{Topic: "bad", QoS: 1, ID: 1}.Packet(version),
					mqtt.Message{Topic: "good", QoS: 1, ID: 2}.Packet(version))
				client.expect(want)
			}
		})
	}
}

func TestQoS2HappensOnceThroughABreakAndACrash(t *testing.T) {
	inBed(t, func(b *bed) {
		c := b.connect(lasting, "new")
		c.publish("valve", 2, 7)
		b.expect("valve")
		for _, interrupt := range []func(){c.hangUp, b.crash} {
			interrupt()
			c = b.connect(lasting, "resumed")
			c.publish("valve", 2, 7)
			c.expect("pubrec 7")
			b.expect("")
		}
		c.send(pubrel(7), pubrel(7))
		c.expect("pubcomp 7, pubcomp 7 0x92")
		b.crash()
		b.connect(lasting, "resumed").publish("another", 2, 7)
		b.expect("another")
	})
}

func TestASessionPassesOnOnlyAfterItsLastConnectionsWill(t *testing.T) {
	inBed(t, func(b *bed) {
		first := b.connect(withWill(lasting, 0), "new")
		other := lasting
		other.Username = "another user"
		b.connect(other, "new")
		first.expect("")

		second := b.accept(5)
		second.send(lasting.Packet(), mqtt.Message{Topic: "online"}.Packet(5))
		time.Sleep(time.Second)
		first.expect("disconnect 0x8e, end")
		second.expect("resumed")
		b.expect("will, online")
	})
}

func TestAWillWaitsForItsDelayAndIsWithdrawnByAReturnOrADisconnect(t *testing.T) {
	inBed(t, func(b *bed) {
		b.connect(withWill(lasting, 60), "new").hangUp()
		time.Sleep(59 * time.Second)
		b.connect(withWill(lasting, 0), "resumed").send(mqtt.Packet{Type: mqtt.Disconnect})
		time.Sleep(time.Minute)
		b.expect("")
		b.crash()
		b.expect("")

		b.connect(withWill(lasting, 60), "resumed").hangUp()
		time.Sleep(30 * time.Second)
		b.crash()
		time.Sleep(29 * time.Second)
		b.expect("")
		time.Sleep(2 * time.Second)
		b.expect("will")
	})
}

func TestACrashLeavesAWillToTheNextStartOnly(t *testing.T) {
	inBed(t, func(b *bed) {
		b.connect(withWill(mqtt.Options{Version: 4}, 0), "new")
		b.crash()
		b.expect("will by the stop")
		b.crash()
		b.expect("")
	})
}

func TestASessionsExpiryRunsThroughARestartAndEndsItsWillsDelay(t *testing.T) {
	inBed(t, func(b *bed) {
		c := b.connect(withWill(lasting, 1<<20), "new")
		c.send(mqtt.Packet{
			Type:  mqtt.Subscribe,
			Flags: 2,
			Body:  slices.Concat([]byte{0, 1, 0}, mqtt.String("a/#"), []byte{1}),
		})
		c.expect("suback 1")
		c.hangUp()
		time.Sleep(30 * time.Minute)
		b.crash()
		time.Sleep(29 * time.Minute)
		b.expect("")
		expect(b.t, "subscriptions", b.pool.Stats.Subscriptions.Load(), 1)
		time.Sleep(2 * time.Minute)
		b.expect("will")
		expect(b.t, "subscriptions", b.pool.Stats.Subscriptions.Load(), 0)
		b.crash()
		b.connect(lasting, "new")
	})
}

func TestLargePacketsThatHaveNearlyArrivedCrowdOutNothingSmall(t *testing.T) {
	inBed(t, func(b *bed) {
		b.limits.MaxQueuedBytes = limits.MiB
		mostOf := func(kind byte, size int) []byte {
			return mqtt.Packet{Type: kind, Body: make([]byte, size)}.Bytes()[:size]
		}
		c := b.connect(lasting, "new")
		first := b.connect(mqtt.Options{Version: 5}, "new")
		second := b.connect(mqtt.Options{Version: 5}, "new")
		for range 60 {
			b.accept(5).write(mostOf(mqtt.Connect, 60<<10))
		}
		first.write(mostOf(mqtt.Publish, 900<<10))
		second.write(mostOf(mqtt.Publish, 900<<10))
		first.expect("")
		second.expect("disconnect 0x89, end")

		send := func(size int) {
			data := mqtt.Message{Topic: "t", Payload: strings.Repeat("x", size), QoS: 1, ID: 1}.Packet(5).Bytes()
			c.write(data[:4])
			c.write(data[4:])
			c.expect("puback 1")
		}
		send(20)
		send(20 << 10)
		first.hangUp()
		send(900 << 10)
		send(900 << 10)
	})
}

func TestAConnectionMustLogInInTime(t *testing.T) {
	inBed(t, func(b *bed) {
		prompt, tardy := b.connect(lasting, "new"), b.accept(5)
		tardy.write(lasting.Packet().Bytes()[:5])
		time.Sleep(b.limits.ConnectTimeout)
		tardy.expect("end")
		prompt.expect("")
	})
}
