package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// The options of an MQTT 5 subscription, beside its QoS.
const (
	noLocal           = 0x04
	retainAsPublished = 0x08
	retainedIfNew     = 0x10
	retainedNever     = 0x20
)

func TestAMessageTravelsAtTheLowerQoS(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		sub, pub := s.dial(), s.dial()
		for granted := range byte(3) {
			sub.Subscribe("t", granted)
			for sent := range byte(3) {
				pub.PublishMessage(mqtt.Message{Topic: "t", Payload: "x", QoS: sent})
				expectEqual(t, "QoS", sub.Next().QoS, min(granted, sent))
			}
		}
		testbed.Eventually(t, "every exchange is complete", func() bool {
			return sub.Sync() == 0 && s.Waiter().Stats().QueuedBytes.Load() == 0
		})
	})
}

func TestQoS2IsDeliveredOnceAcrossReconnects(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		reader := mqtt.Options{Version: s.version, ClientID: "reader", Persistent: true}
		writer := mqtt.Options{Version: s.version, ClientID: "writer", Persistent: true}
		sub := s.Dial(reader)
		sub.Subscribe("t", 2)
		for _, dup := range []bool{false, true} {
			pub := s.Dial(writer)
			pub.Send(pub.Packet(mqtt.Message{Topic: "t", Payload: "once", QoS: 2, ID: 9, Dup: dup}))
			expectEqual(t, "PUBREC", string(pub.Await(mqtt.Pubrec).Body), "\x00\x09")
			pub.Close()
		}
		id := sub.Next().ID
		sub.Await(mqtt.Pubrel)
		sub.Close()
		sub = s.Dial(reader)
		expectEqual(t, "PUBREL again", string(sub.Await(mqtt.Pubrel).Body), string(mqtt.Uint16(id)))
		sub.ExpectNothing()
	})
}

func TestOverlappingSubscriptionsGetOneCopy(t *testing.T) {
	c := startScene(t, "").dial()
	c.SubscribeWith("a/#", 0, mqtt.Properties{mqtt.SubscriptionID: {1}})
	c.SubscribeWith("a/+", 1, mqtt.Properties{mqtt.SubscriptionID: {2}})
	c.Publish("a/b", "x")
	m := c.Next()
	expectEqual(t, "QoS and ids", fmt.Sprintf("%d %x", m.QoS, m.Properties[mqtt.SubscriptionID]), "1 0102")
	c.ExpectNothing()
}

func TestSubscriptionOptions(t *testing.T) {
	s := startScene(t, "")
	c, pub := s.dial(), s.dial()
	retain := mqtt.Message{Topic: "t", Payload: "x", QoS: 1, Retain: true}
	pub.PublishMessage(retain)
	c.SubscribeWith("t", retainedNever|noLocal, nil)
	c.SubscribeWith("t", retainedIfNew|noLocal, nil)
	c.Publish("t", "own")
	c.ExpectNothing()
	pub.PublishMessage(retain)
	expectEqual(t, "live retain flag", c.Next().Retain, false)
	c.SubscribeWith("t", retainAsPublished, nil)
	pub.PublishMessage(retain)
	expectEqual(t, "replayed", c.Next().Retain, true)
	expectEqual(t, "as published", c.Next().Retain, true)
	expectEqual(t, "UNSUBACK", c.Unsubscribe("t").Body[3], 0)
	expectEqual(t, "UNSUBACK for no subscription", c.Unsubscribe("t").Body[3], 0x11)
	pub.Publish("t", "x")
	c.ExpectNothing()
}

func TestRetainedMessagesAreReplacedAndCleared(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		c := s.dial()
		for _, pair := range []string{"a=old", "a/b=2", "a=1", "a-b=3", "a/c=gone", "a/c=", "/a=4"} {
			topic, payload, _ := strings.Cut(pair, "=")
			c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
		}
		for filter, want := range map[string]string{
			"a/#": "12",
			"a":   "1",
			"+":   "13",
			"+/+": "42",
			"/#":  "4",
			"#":   "4132",
			"a/c": "",
		} {
			c.Subscribe(filter, 0)
			got := ""
			for range c.Sync() {
				got += c.Next().Payload
			}
			expectEqual(t, filter, got, want)
		}
	})
}

func TestPropertiesReachSubscribers(t *testing.T) {
	s := startScene(t, "")
	modern, old := s.dial(), s.Dial(mqtt.Options{})
	modern.Subscribe("t", 0)
	old.Subscribe("t", 0)
	sent := mqtt.Properties{
		mqtt.ContentType:     mqtt.String("text/plain"),
		mqtt.ResponseTopic:   mqtt.String("back"),
		mqtt.CorrelationData: mqtt.String("7"),
		mqtt.UserProperty:    append(mqtt.String("k"), mqtt.String("v")...), mqtt.MessageExpiry: mqtt.Uint32(1 << 20),
	}
	modern.PublishMessage(mqtt.Message{Topic: "t", Payload: "x", Properties: sent})
	got := modern.Next().Properties
	expectEqual(t, "expiry", len(got[mqtt.MessageExpiry]), 4)
	got[mqtt.MessageExpiry] = sent[mqtt.MessageExpiry]
	expectEqual(t, "properties", fmt.Sprint(got), fmt.Sprint(sent))
	expectEqual(t, "payload on 3.1.1", old.Next().Payload, "x")
}

func TestAnExpiredMessageIsCountedAndNotSent(t *testing.T) {
	t.Parallel()
	s := startScene(t, "")
	sleeper, pub := mqtt.Options{Version: 5, ClientID: "sleeper", Persistent: true}, s.dial()
	sub := s.Dial(sleeper)
	sub.Subscribe("t", 1)
	sub.Disconnect()
	pub.PublishMessage(mqtt.Message{
		Topic:      "t",
		Payload:    "brief",
		QoS:        1,
		Retain:     true,
		Properties: mqtt.Properties{mqtt.MessageExpiry: mqtt.Uint32(1)},
	})
	pub.Publish("t", "lasting")
	clock := s.inbox("clock")
	clock.wait(`"message_class":"never","timeout":1`)
	clock.Expect("timeout")
	sub = s.Dial(sleeper)
	expectEqual(t, "payload", sub.Next().Payload, "lasting")
	sub.Subscribe("t", 1)
	sub.ExpectNothing()
	expectEqual(t, "drops", s.Waiter().Stats().Drops[stats.MessageExpired].Load(), 1)
}

func TestASharedSubscriptionTakesTurns(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		a, b, other := s.dial(), s.dial(), s.dial()
		a.Subscribe("$share/g/t", 1)
		b.Subscribe("$share/g/t", 1)
		other.Subscribe("$share/h/t", 1)
		for range 10 {
			other.Publish("t", "x")
		}
		expectEqual(t, "shares", fmt.Sprint(a.Sync(), b.Sync(), other.Sync()), "5 5 10")
	})
}

func TestALargeMessageIsNotCutByOtherPackets(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		c, large := s.dial(), strings.Repeat("0123456789", 700_000)
		c.Subscribe("t", 1)
		c.Send(c.Packet(mqtt.Message{Topic: "t", Payload: large}))
		for range 100 {
			c.Send(c.Packet(mqtt.Message{Topic: "t", Payload: "small", QoS: 1}))
		}
		expectEqual(t, "whole", c.Next().Payload == large, true)
		for range 100 {
			expectEqual(t, "payload", c.Next().Payload, "small")
		}
	})
}

func TestAWillIsAMessage(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in := s.inbox("a")
		device := func(payload string) *mqtt.Client {
			return s.Dial(mqtt.Options{
				Version:  s.version,
				ClientID: "device",
				Will:     &mqtt.Message{Topic: "device/gone", Payload: payload},
			})
		}
		in.wait(`"message_class":"device.gone","follow":true`)
		device("left politely").Disconnect()
		device("died").Close()
		in.Expect("matched", "died")
		device("taken over")
		empty := device("")
		in.Expect("matched", "taken over")
		if s.version == 5 {
			empty.Send(mqtt.Packet{Type: mqtt.Disconnect, Body: []byte{0x04}}) // "with will message"
		} else {
			empty.Close()
		}
		in.Expect("matched", []string{}...)
	})
}

func TestADelayedWillWaitsForTheClientOrItsSession(t *testing.T) {
	t.Parallel()
	s := startScene(t, "")
	in := s.inbox("a")
	in.wait(`"message_class":"gone","follow":true`)
	device := func(payload string, persistent bool, delay uint32) *mqtt.Client {
		return s.Dial(mqtt.Options{Version: 5, ClientID: "device", Persistent: persistent, Will: &mqtt.Message{
			Topic: "gone", Payload: payload, Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(delay)},
		}})
	}
	device("came back in time", true, 600).Close()
	device("its session was replaced", true, 600).Close()
	device("it had no session", false, 600).Close()
	device("the delay passed", true, 1).Close()
	for _, want := range []string{"its session was replaced", "it had no session", "the delay passed"} {
		in.Expect("matched", want)
	}
}

func TestASilentClientIsDisconnected(t *testing.T) {
	t.Parallel()
	s := startScene(t, "")
	expectEqual(t, "reason", s.Dial(mqtt.Options{Version: 5, Keepalive: 1}).ExpectClosed(), 0x8D)
	s.Log.Await(t, "keep-alive")
}

func TestClientIDs(t *testing.T) {
	s := startScene(t, "")
	expectEqual(t, "assigned", s.dial().Connack.Text(mqtt.AssignedClientID) != "", true)
	_, err := mqtt.TryDial(t, s.Address, mqtt.Options{Persistent: true})
	expectEqual(t, "a session needs an id", errors.Is(err, mqtt.Refusal(2)), true)

	same := mqtt.Options{Version: 5, ClientID: "same", Persistent: true}
	first, second := s.Dial(same), s.Dial(same)
	expectEqual(t, "taken over", first.ExpectClosed(), 0x8E)
	same.Persistent = false
	expectEqual(t, "sessions present",
		fmt.Sprint(first.SessionPresent, second.SessionPresent, s.Dial(same).SessionPresent), "false true false")
}
