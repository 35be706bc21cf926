package broker_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func expiresAfter(seconds uint32) mqtt.Properties {
	return mqtt.Properties{mqtt.SessionExpiry: mqtt.Uint32(seconds)}
}

func takesAtMost(size uint32) mqtt.Properties {
	return mqtt.Properties{mqtt.MaximumPacketSize: mqtt.Uint32(size)}
}

// withWillAfter connects the persistent client, with a will on "t".
func (t trial) withWillAfter(delay uint32, properties mqtt.Properties) strictClient {
	return t.join(mqtt.Options{ClientID: "lasting", Persistent: true, Properties: properties, Will: &mqtt.Message{
		Topic: "t", Payload: "will", Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(delay)},
	}})
}

var sessionStatements = []statement{
	{"3.1.2-4,3.2.2-2,3.2.2-3", "3.1.2-5,3.1.2-6,3.2.2-3", "a session is made, and resumed", func(t trial) {
		first := t.session().subscribed("t", 0)
		t.equal("present at first", first.SessionPresent, false)
		first.Disconnect()
		second := t.session()
		t.equal("present", second.SessionPresent, true)
		t.publishOn(0, "x")
		second.receive("x")
	}},
	{"3.1.2-5,4.5.0-1", "3.1.2-23,4.5.0-1", "an offline session keeps QoS 1 and 2", func(t trial) {
		t.session().subscribed("t", 2).Disconnect()
		t.publishOn(1, "1")
		t.publishOn(2, "2")
		c := t.session()
		one, two := c.receive("1"), c.receive("2")
		t.equal("QoS", [2]byte{one.QoS, two.QoS}, [2]byte{1, 2})
		t.equal("DUP", one.Dup || two.Dup, false)
	}},
	{"3.1.2-6,3.1.4-3,3.2.2-1", "3.1.2-4,3.1.4-4,3.2.2-2", "a clean start discards the session", func(t trial) {
		t.session().subscribed("t", 1).Disconnect()
		t.publishOn(1, "before")
		c := t.join(mqtt.Options{ClientID: "lasting"})
		t.equal("present", c.SessionPresent, false)
		t.publishOn(1, "after")
		c.expectQuiet()
		c.Disconnect()
		t.equal("present after a clean one", t.session().SessionPresent, false)
	}},
	{"3.1.2.7", "§4.1", "retained messages outlast their session", func(t trial) {
		c := t.client()
		c.PublishMessage(mqtt.Message{Topic: "t", Payload: "x", QoS: 1, Retain: true})
		c.Disconnect()
		t.client().subscribed("t", 0).receive("x")
	}},
	{"", "4.1.0-1,4.1.0-2", "a session expires, once its connection has closed", func(t trial) {
		c := t.join(mqtt.Options{ClientID: "lasting", Persistent: true, Properties: expiresAfter(1)}).subscribed("t", 1)
		t.letPass("1.1")
		t.publishOn(1, "x")
		c.receive("x")
		c.Disconnect()
		t.letPass("1.5")
		t.equal("present", t.session().SessionPresent, false)
	}},
	{"", "§3.1.2.11.2", "a clean start can begin a lasting session", func(t trial) {
		t.join(mqtt.Options{ClientID: "lasting", Properties: expiresAfter(60)}).subscribed("t", 1).Disconnect()
		t.publishOn(1, "x")
		t.session().receive("x")
	}},
	{"", "§3.1.2.11.2", "a resumed session takes the new expiry", func(t trial) {
		t.session().Disconnect()
		c := t.join(mqtt.Options{ClientID: "lasting", Persistent: true, Properties: expiresAfter(0)})
		t.equal("present", c.SessionPresent, true)
		c.Disconnect()
		t.equal("present afterwards", t.session().SessionPresent, false)
	}},
	{"", "§3.14.2.2.2", "DISCONNECT can change the expiry", func(t trial) {
		c := t.session()
		c.Send(rawPacket(0xE0, "\x00", t.properties("\x11\x00\x00\x00\x00")))
		c.ExpectClosed()
		t.equal("present", t.session().SessionPresent, false)
	}},
	{"", "§3.2.2.3.2", "a lowered expiry is announced", func(t trial) {
		c := t.join(mqtt.Options{ClientID: "lasting", Properties: expiresAfter(1<<32 - 1)})
		t.equal("expiry", string(c.Connack[mqtt.SessionExpiry]),
			string(mqtt.Uint32(uint32(t.Config.Limits.SessionExpiry.Seconds()))))
	}},
	{"3.1.3-2,3.1.4-2", "3.1.3-2,3.1.4-3", "a client id takes its session over", func(t trial) {
		old := t.session().subscribed("t", 0)
		c := t.session()
		old.expectEnd(0x8E)
		t.publishOn(0, "x")
		c.receive("x")
	}},

	{"3.1.2-8,3.1.2-10,3.1.2-16", "3.1.2-7,3.1.2-8,3.1.2-10,3.1.2-14", "a will is published once, at its QoS",
		func(t trial) {
			onlooker := t.client().subscribed("t", 2)
			t.join(mqtt.Options{
				ClientID:   "lasting",
				Persistent: true,
				Will:       &mqtt.Message{Topic: "t", Payload: "will", QoS: 1},
			}).Close()
			t.equal("QoS", onlooker.receive("will").QoS, byte(1))
			t.session().Close()
			t.join(mqtt.Options{ClientID: "lasting"})
			onlooker.subscribed("t", 0).expectQuiet()
		}},
	{"3.1.2-17", "3.1.2-15", "a will can be retained", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		t.join(mqtt.Options{Will: &mqtt.Message{Topic: "t", Payload: "will", Retain: true}}).Close()
		onlooker.receive("will")
		t.equal("retain", t.client().subscribed("t", 0).receive("will").Retain, true)
	}},
	{"3.1.2-12,3.14.4-3", "3.14.4-3", "DISCONNECT discards the will", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		t.withWillAfter(0, nil).Disconnect()
		t.join(mqtt.Options{ClientID: "lasting"})
		onlooker.expectQuiet()
	}},
	{"", "3.1.2-8", "any other reason code keeps the will", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		for _, body := range []string{"\x04", "\x04\x00", "\x80", "\x93\x04\x1f\x00\x01x"} {
			t.withWillAfter(0, nil).Send(rawPacket(0xE0, body))
			onlooker.receive("will")
		}
	}},
	{"", "3.1.2-8", "a will waits for its delay", func(t trial) {
		onlooker, start := t.client().subscribed("t", 0), time.Now()
		t.withWillAfter(1, nil).Close()
		onlooker.receive("will")
		t.equal("it came early", time.Since(start) < time.Second, false)
	}},
	{"", "3.1.2-8", "the session's end cuts the delay short", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		t.withWillAfter(600, expiresAfter(1)).Close()
		onlooker.receive("will")
	}},
	{"", "3.1.3-9", "a client that returns in time has no will published", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		t.withWillAfter(600, nil).Close()
		t.session().Disconnect()
		t.join(mqtt.Options{ClientID: "lasting"})
		onlooker.expectQuiet()
	}},
	{"", "3.1.3-10", "a will keeps its properties, in order", func(t trial) {
		onlooker := t.client().subscribed("t", 0)
		const properties = "\x26\x00\x01b\x00\x012" + "\x03\x00\x00" + "\x26\x00\x01a\x00\x011" + "\x09\x00\x00"
		t.answerTo(t.connectPacket(0x06, withWill("\x18\x00\x00\x00\x00"+properties, "t", "will")(t)),
			rawPacket(0xE0, "\x04"))
		onlooker.expect(0x30, mqttField("t"), t.properties(properties), "will")
	}},
}

func TestConformanceOfSessions(t *testing.T) {
	t.Parallel()
	checkStatements(t, inMemory, slices.Concat(sessionStatements, deliveryStatements))
}

func TestConformanceOfStoredSessions(t *testing.T) {
	t.Parallel()
	checkStatements(t, withDataDir, slices.Concat(sessionStatements, deliveryStatements))
}

func TestConformanceOfAConnection(t *testing.T) {
	t.Parallel()
	checkStatements(t, inMemory, []statement{
		{"3.1.2-24", "3.1.2-22,3.2.2-22", "silence ends it at one and a half keep-alives", func(t trial) {
			onlooker, start := t.client().subscribed("t", 0), time.Now()
			t.join(mqtt.Options{Keepalive: 1, Will: &mqtt.Message{Topic: "t", Payload: "will"}}).expectEnd(0x8D)
			t.equal("it ended early", time.Since(start) < 1500*time.Millisecond, false)
			onlooker.receive("will") // which has no keep-alive
		}},
		{"3.1.3-5", "3.1.3-5", "a plain client id of 1 to 23 characters is taken", func(t trial) {
			for _, id := range []string{"a", "0123456789abcdefXYZ0123"} {
				t.equal("assigned", t.join(mqtt.Options{ClientID: id}).Connack.Text(mqtt.AssignedClientID), "")
			}
		}},
		{"3.1.3-6", "3.1.3-6", "empty client ids are not the same", func(t trial) {
			first := t.client()
			t.client().expectQuiet()
			first.expectQuiet()
		}},
		{"", "3.1.3-7,3.2.2-16", "an assigned id names its session", func(t trial) {
			first, other := t.join(mqtt.Options{Persistent: true}), t.client()
			id := first.Connack.Text(mqtt.AssignedClientID)
			t.equal("unique", id != "" && id != other.Connack.Text(mqtt.AssignedClientID), true)
			first.Disconnect()
			t.equal("present", t.join(mqtt.Options{ClientID: id, Persistent: true}).SessionPresent, true)
		}},
		{"3.1.3-8", "", "a lasting session needs an id", func(t trial) {
			t.expectRefused(2, mqtt.Options{Persistent: true}.Packet())
		}},
		{"3.1.3-9", "3.1.3-8", "a refused id is said to be", func(t trial) {
			t.expectRefused(t.code(2, 0x85),
				mqtt.Options{Version: t.version, ClientID: strings.Repeat("x", 2000)}.Packet())
		}},
		{"§3.1.3", "§3.1.3", "a will and a password may be empty", func(t trial) {
			answers := t.answerTo(t.connectPacket(0xC6, withWill("", "t", "", "user", "")(t)), rawPacket(0xE0))
			t.equal("CONNACK", string(answers[0].Body[:2]), "\x00\x00")
		}},
		{"3.1.4-4,3.2.0-1,3.12.4-1", "3.1.4-5,3.2.0-1,3.2.0-2,3.12.4-1",
			"one CONNACK comes first, to a client that does not wait for it", func(t trial) {
				var types []byte
				for _, p := range t.answerTo(mqtt.Options{Version: t.version}.Packet(), rawPacket(0xC0),
					mqtt.Message{Topic: "t", QoS: 1, ID: 1}.Packet(t.version), rawPacket(0xE0)) {
					types = append(types, p.Type)
				}
				t.equal("types", string(types), string([]byte{mqtt.Connack, mqtt.Pingresp, mqtt.Puback}))
			}},
		{"3.14.4-2", "3.14.4-1", "nothing counts after DISCONNECT", func(t trial) {
			onlooker := t.client().subscribed("t", 0)
			t.answerTo(mqtt.Options{Version: t.version}.Packet(),
				rawPacket(0xE0), mqtt.Message{Topic: "t"}.Packet(t.version))
			onlooker.expectQuiet()
		}},
		{"§4.2", "4.2-1", "a packet may arrive a byte at a time", func(t trial) {
			c, m := t.client().subscribed("t", 0), mqtt.Message{Topic: "t", Payload: strings.Repeat("x", 200)}
			for piece := range slices.Chunk(m.Packet(t.version).Bytes(), 1) {
				_, err := c.Write(piece)
				t.equal("error", err, nil)
			}
			c.receive(m.Payload)
		}},
		{"", "3.1.2-28,3.2.2-9,4.12.0-6", "CONNACK has the broker's limits, and nothing else", func(t trial) {
			got := t.join(mqtt.Options{ClientID: "id"}).Connack
			t.equal("properties", len(got), 3)
			t.equal("Receive Maximum", string(got[mqtt.ReceiveMaximum]), mqttID(1024))
			t.equal("Topic Alias Maximum", string(got[mqtt.TopicAliasMaximum]), mqttID(64))
			t.equal("Maximum Packet Size", string(got[mqtt.MaximumPacketSize]), string(mqtt.Uint32(8<<20)))
		}},
		{"", "3.1.2-24,3.4.2-2,3.5.2-2,3.14.2-3", "a reason is left out where it does not fit", func(t trial) {
			for most := uint32(16); most < 48; most++ {
				c := t.join(mqtt.Options{ClientID: "id", Properties: takesAtMost(most)})
				for qos := byte(1); qos <= 2; qos++ {
					c.Send(c.Packet(mqtt.Message{Topic: "$SYS/x", QoS: qos, ID: 7}))
					ack := c.read()
					t.equal("type, id and code", string(append([]byte{ack.Type}, ack.Body[:3]...)),
						string([]byte{mqtt.Puback + qos - 1, 0, 7, 0x87}))
					t.equal("too large", len(ack.Bytes()) > int(most), false)
				}
				c.Send(rawPacket(0xC1))
				p := c.read()
				t.equal("a DISCONNECT that fits", p.Type == mqtt.Disconnect && len(p.Bytes()) <= int(most), true)
			}
		}},
		{"", "3.1.2-29", "no reason for a client that wants none", func(t trial) {
			c := t.join(mqtt.Options{Properties: mqtt.Properties{0x17: {0}}})
			ack := c.PublishMessage(mqtt.Message{Topic: "$SYS/x", QoS: 1})
			t.equal("code and properties", [2]int{int(ack.Code), len(ack.Properties)}, [2]int{0x87, 0})
		}},
		{"", "3.14.2-1,3.14.2-2", "a broker that stops says so", func(t trial) {
			c := t.client()
			go t.Stop()
			c.expectEnd(0x8B)
		}},
	})
}

func TestConformanceOfAccess(t *testing.T) {
	checkStatements(t, withUsers, []statement{
		{"3.1.4-5,3.2.2-4,3.2.2-5", "3.1.4-2,3.1.4-6,3.2.2-6,3.2.2-7",
			"a refused client has no session, and no effect", func(t trial) {
				o := t.login("owner")
				o.ClientID, o.Persistent = "lasting", true
				owner := t.join(o).subscribed("#", 0)
				o.Password, o.Will = "wrong", &mqtt.Message{Topic: "t"}
				t.expectRefused(t.code(5, 0x86), o.Packet(), mqtt.Message{Topic: "t"}.Packet(t.version))
				owner.expectQuiet()
			}},
		{"", "3.2.2-19", "a refusal fits", func(t trial) {
			answers := t.answerTo(mqtt.Options{Version: 5, Properties: takesAtMost(8)}.Packet())
			t.equal("CONNACK", string(answers[0].Bytes()), "\x20\x03\x00\x87\x00")
		}},
		{"3.3.5-2", "", "a forbidden publish ends the connection", func(t trial) {
			c := t.join(t.login("guest"))
			c.Send(c.Packet(mqtt.Message{Topic: "vault", QoS: 1}))
			c.expectEnd(0)
		}},
		{"3.9.3-2", "3.9.3-2", "a forbidden subscription has its code", func(t trial) {
			t.equal("SUBACK", t.join(t.login("guest")).SubscribeWith("vault", 1, nil), t.code(0x80, 0x87))
		}},
		{"", "4.3.3-9", "the id of a refused publish is free again", func(t trial) {
			c := t.join(t.login("guest")).subscribed("lobby", 0)
			t.equal("PUBREC", c.PublishMessage(mqtt.Message{Topic: "vault", QoS: 2, ID: 7}).Code, byte(0x87))
			c.PublishMessage(mqtt.Message{Topic: "lobby", Payload: "x", QoS: 2, ID: 7})
			c.receive("x")
		}},
		{"", "§3.3.4", "an alias is resolved before the access check", func(t trial) {
			owner, guest := t.join(t.login("owner")).subscribed("#", 0), t.join(t.login("guest"))
			for _, step := range []struct {
				topic string
				code  byte
			}{{"lobby", 0}, {"", 0}, {"vault", 0x87}, {"", 0x87}, {"attesa/reply/owner", 0x87}, {"", 0x87}} {
				ack := guest.PublishMessage(aliased(step.topic, 1, "x"))
				t.equal("PUBACK for "+step.topic, ack.Code, step.code)
				if step.code == 0 {
					t.equal("topic", owner.receive("x").Topic, "lobby")
				}
			}
			owner.expectQuiet()
		}},
	})
}

func TestConformanceOverWebSocket(t *testing.T) {
	checkStatements(t, func(*testing.T) string { return webSocketYAML }, []statement{
		{"6.0.0-1", "6.0.0-1", "a text frame ends the connection", func(t trial) {
			ws, _ := t.tryWebSocket(nil, "", "")
			ctx, cancel := context.WithTimeout(t.t.Context(), mqtt.Patience)
			defer cancel()
			t.equal("error", ws.Write(ctx, websocket.MessageText, mqtt.Options{Version: t.version}.Packet().Bytes()),
				nil)
			_, _, err := ws.Read(ctx)
			t.equal("closed", err != nil && ctx.Err() == nil, true)
		}},
		{"6.0.0-2,6.0.0-4", "6.0.0-2,6.0.0-4", "frames need not end where packets do", func(t trial) {
			c := strictClient{t.dialWebSocket("", mqtt.Options{Version: t.version}), t}
			for _, frame := range []string{"\xc0", "\x00\xc0\x00\xc0", "\x00"} {
				_, err := c.Write([]byte(frame))
				t.equal("error", err, nil)
			}
			for range 3 {
				c.expect(0xD0)
			}
		}},
	})
}
