package session_test

import (
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// connectBridge logs in at a bridge's protocol level, and returns a function that sends retained messages.
func connectBridge(b *bed) (c *client, send func(messages ...string)) {
	c, connect := b.accept(4), mqtt.Options{}.Packet()
	connect.Body[len(mqtt.String("MQTT"))] |= 0x80
	c.send(connect)
	c.expect("new, pubrel 255")
	return c, func(messages ...string) {
		for _, message := range messages {
			topic, payload, _ := strings.Cut(message, "=")
			c.send(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, ID: 1, Retain: true}.Packet(4))
			c.expect("puback 1")
		}
	}
}

func TestABridgesReplayEndsWithARoundThatIsNotFullHoweverLongThatTakes(t *testing.T) {
	pubcomp := mqtt.Packet{Type: mqtt.Pubcomp, Body: mqtt.Uint16(65535)}
	inBed(t, func(b *bed) {
		c, send := connectBridge(b)
		for _, round := range [][]string{{"a", "b"}, {"a", "a=new"}} {
			time.Sleep(time.Hour)
			send(round...)
			c.send(pubcomp)
			c.expect("pubrel 255")
		}
		send("c")
		c.send(pubcomp)
		send("c", "d")
		b.expect("a replayed, b replayed, a replayed, a of 3 bytes, c replayed, c, d")
	})
}

func TestTwoPingsAreARoundOfABridgeThatIgnoresTheProbe(t *testing.T) {
	ping := mqtt.Packet{Type: mqtt.Pingreq}
	inBed(t, func(b *bed) {
		c, send := connectBridge(b)
		c.send(ping)
		c.send(ping)
		c.expect("pingresp, pingresp")
		send("a")
		b.expect("a")
	})
}
