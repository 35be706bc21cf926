package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func withDelayedWill(id string, size int) mqtt.Options {
	will := &mqtt.Message{Topic: "gone", Payload: strings.Repeat("x", size)}
	will.Properties = mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(3600)}
	return mqtt.Options{Version: 5, ClientID: id, Persistent: true, Will: will}
}

func startWithSessionBytes(t *testing.T) scene {
	return scene{testbed.Start(t, "limits: {max_session_bytes: 8KiB}"), t, 5}
}

func (s scene) awaitConnections(n int64) {
	s.t.Helper()
	testbed.Eventually(s.t, "the connections are counted", func() bool {
		return s.Waiter().Stats().Connections.Load() == n
	})
}

func TestADelayedWillCountsUntilItsSessionEnds(t *testing.T) {
	s := startWithSessionBytes(t)
	s.Dial(withDelayedWill("a", 6000)).Close()
	s.awaitConnections(0)
	s.expectLoginRefused(withDelayedWill("b", 6000), 3, codeOverQuota)
	s.Log.Await(t, "limits.max_session_bytes")
	s.Dial(withDelayedWill("small", 100))

	s.Dial(withDelayedWill("a", 6000)) // each has the room of the will that it replaces
	s.Dial(withDelayedWill("a", 6000)).Close()
	s.Dial(mqtt.Options{ClientID: "a"})
	s.Dial(withDelayedWill("b", 8000))
}

func TestTopicAliasesCountAndAreNotOfferedWhenRoomIsShort(t *testing.T) {
	s := startWithSessionBytes(t)
	c := s.dial()
	alias := func(n uint16) mqtt.Packet {
		properties := mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(n)}
		return c.Packet(mqtt.Message{Topic: strings.Repeat("t", 1000), Properties: properties})
	}
	for n := range uint16(80) {
		c.Send(alias(1 + n%8))
	}
	c.Sync()
	expectEqual(t, "offered", s.dial().Connack[mqtt.TopicAliasMaximum] != nil, false)
	c.Send(alias(9))
	expectEqual(t, "DISCONNECT", c.ExpectClosed(), codeOverQuota)
	expectEqual(t, "offered again", s.dial().Connack[mqtt.TopicAliasMaximum] != nil, true)
}

func TestUnreleasedPacketIDsCountUntilTheyAreReleased(t *testing.T) {
	s := startWithSessionBytes(t)
	fill := func(c *mqtt.Client) (accepted uint16) {
		for {
			c.Send(c.Packet(mqtt.Message{Topic: "t", QoS: 2, ID: accepted + 1}))
			if answer := c.Await(mqtt.Pubrec); len(answer.Body) > 2 && answer.Body[2] == codeOverQuota {
				return accepted
			}
			accepted++
		}
	}
	first := s.dial()
	all := fill(first)
	expectEqual(t, "what is free to each", fill(s.dial()), 13)
	for id := range all {
		first.Send(rawPacket(0x62, mqttID(id+1)))
	}
	first.Sync()
	expectEqual(t, "there is room again", fill(s.dial()) >= all-1, true)
}

func TestLongFiltersCountUntilTheyAreRemoved(t *testing.T) {
	s := startWithSessionBytes(t)
	c, long := s.dial(), strings.Repeat("f", 1000)
	for n := range 4 {
		c.Subscribe(fmt.Sprint(long, n), 0)
	}
	s.expectSubscriptionRefused(c, long, codeOverQuota)
	c.Subscribe("short", 0)
	c.Unsubscribe(long + "0")
	c.Subscribe(long, 0)
	c.Disconnect()
	s.Dial(withDelayedWill("a", 8000))
}

func TestADeclaredSizeTakesNoRoom(t *testing.T) {
	s := scene{testbed.Start(t, "limits: {max_queued_bytes: 1MiB}"), t, 5}
	large := mqtt.Message{Topic: "t", Payload: strings.Repeat("x", 500_000), QoS: 1}
	var trickling []*mqtt.Client
	packet := s.dial().Packet(large).Bytes()
	const start = 5000
	for range 32 {
		c := s.dial()
		_, _ = c.Write(packet[:start])
		trickling = append(trickling, c)
	}
	expectEqual(t, "PUBACK", s.dial().PublishMessage(large).Code < 0x80, true)
	for _, c := range trickling {
		_, _ = c.Write(packet[start:])
		c.Await(mqtt.Puback)
	}
}

func TestASlowPacketGivesWayWhenRoomIsShort(t *testing.T) {
	t.Parallel()
	s := scene{testbed.Start(t, "limits: {max_queued_bytes: 1MiB}"), t, 5}
	large := mqtt.Message{Topic: "t", Payload: strings.Repeat("x", 700_000), QoS: 1}
	slow := s.dial()
	_, _ = slow.Write(slow.Packet(large).Bytes()[:699_000])
	testbed.Eventually(t, "it is read", func() bool { return s.Waiter().Stats().BytesIn.Load() >= 699_000 })
	trial{s}.letPass("1")
	expectEqual(t, "PUBACK", s.dial().PublishMessage(large).Code < 0x80, true)
	expectEqual(t, "DISCONNECT", slow.ExpectClosed(), codeBusy)
}

func TestAReaderWithoutALargeBufferOrWindowStillGetsEverything(t *testing.T) {
	yaml := "limits: {memory: 48MiB, max_queued_bytes: 2MiB}\ndata_dir: " + t.TempDir()
	s := scene{testbed.Start(t, yaml), t, 5}
	publisher := s.dial()
	var readers []*mqtt.Client
	for n := range 24 { // more than there are leases
		c := s.Dial(s.persistent(fmt.Sprint("reader", n)))
		c.Subscribe("t", 1)
		readers = append(readers, c)
	}
	const messages = 60
	message := func(n int) mqtt.Message {
		properties := mqtt.Properties{mqtt.CorrelationData: mqtt.String(strings.Repeat("c", 150*n))}
		return mqtt.Message{Topic: "t", Payload: strings.Repeat("x", 100*n), QoS: 1, Properties: properties}
	}
	for n := range messages {
		publisher.Send(publisher.Packet(message(n)))
	}
	publisher.Sync()
	for i := range readers {
		for n := range messages {
			got, want := readers[len(readers)-1-i].Next(), message(n)
			expectEqual(t, "payload", got.Payload, want.Payload)
			expectEqual(t, "property", got.Properties.Text(mqtt.CorrelationData),
				want.Properties.Text(mqtt.CorrelationData))
		}
	}
}

func TestALongClientIDCountsUntilItsSessionEnds(t *testing.T) {
	s := startWithSessionBytes(t)
	named := func(n int) mqtt.Options {
		return mqtt.Options{Version: 5, ClientID: fmt.Sprintf("%01024d", n), Persistent: true}
	}
	for n := range 5 {
		s.Dial(named(n)).Disconnect()
	}
	s.expectLoginRefused(named(5), 3, codeOverQuota)
	s.Dial(mqtt.Options{ClientID: "short"})
	s.Dial(named(0))
	s.Dial(mqtt.Options{ClientID: named(1).ClientID}).Disconnect() // a clean start
	testbed.Eventually(t, "there is room", func() bool {
		_, err := mqtt.TryDial(t, s.Address, named(5))
		return err == nil
	})
}

func TestTheLongNamesOfPlainWaitsCountUntilTheyEnd(t *testing.T) {
	long := strings.Repeat("x", 250)
	for name, format := range map[string]string{
		"id":          `{"id":"%d` + long + `","message_class":"a","ack":true,"reply_to":"attesa/reply/gw"}`,
		"filter":      `{"message_class":"a/%d` + long + `","ack":true,"reply_to":"attesa/reply/gw"}`,
		"reply topic": `{"message_class":"a","ack":true,"reply_to":"attesa/reply/gw/%d` + long + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := testbed.Start(t, "limits: {max_wait_bytes: 1KiB}").Dial(mqtt.Options{})
			c.Subscribe("attesa/reply/gw/#", 1)
			for range 2 {
				armed := 0
				for ; armed < 20; armed++ {
					c.Publish("attesa/wait", fmt.Sprintf(format, armed))
					if c.Reply().Error.Code == "limit" {
						break
					}
				}
				expectEqual(t, fmt.Sprint(armed, " fit"), armed >= 6 && armed <= 8, true)
				c.Publish("attesa/wait", `{"message_class":"a","ack":true,"reply_to":"attesa/reply/gw"}`)
				c.Expect("armed")
				c.Publish("a", "")
				c.Publish("attesa/cancel", `{"reply_to":"attesa/reply/gw"}`)
				for range armed + 1 {
					c.Reply()
				}
			}
		})
	}
}
