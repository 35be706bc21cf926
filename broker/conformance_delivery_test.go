package broker_test

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func aliased(topic string, alias uint16, payload string) mqtt.Message {
	return mqtt.Message{
		Topic:      topic,
		Payload:    payload,
		QoS:        1,
		Properties: mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(alias)},
	}
}

func lasting(seconds uint32, m mqtt.Message) mqtt.Message {
	m.Properties = mqtt.Properties{mqtt.MessageExpiry: mqtt.Uint32(seconds)}
	return m
}

// sessionWith connects the persistent client, with these properties.
func (t trial) sessionWith(properties mqtt.Properties) strictClient {
	return t.join(mqtt.Options{ClientID: "lasting", Persistent: true, Properties: properties})
}

// deliveryStatements use a persistent session, so that with data_dir they test its stored queue.
var deliveryStatements = []statement{
	{"2.3.1-4,4.3.2-1", "2.2.1-4,4.3.2-1,4.3.2-2,4.3.3-1,4.3.3-2", "each message has an unused id, and no DUP",
		func(t trial) {
			c, used := t.session().subscribed("t", 2), map[uint16]bool{0: true}
			for i := range 20 {
				t.publish(mqtt.Message{Topic: "t", Payload: "x", QoS: byte(1 + i%2), ID: 7, Dup: true})
				m := c.receive("x")
				t.equal("used, or DUP", used[m.ID] || m.Dup, false)
				used[m.ID] = true
			}
		}},
	{"2.3.1-5,4.3.1-1", "2.2.1-2,4.3.1-1", "QoS 0 has no id and no DUP", func(t trial) {
		c := t.session().subscribed("t", 0)
		t.publish(mqtt.Message{Topic: "t", Payload: "x", QoS: 1, Dup: true})
		c.expect(0x30, mqttField("t"), t.properties(), "x")
	}},
	{"2.3.1-6,3.3.4-1,4.3.2-2", "2.2.1-5,3.3.4-1,4.3.2-4,4.3.2-5", "after its PUBACK, an id is a new message",
		func(t trial) {
			onlooker, c := t.client().subscribed("t", 0), t.session()
			for _, dup := range []bool{false, true} {
				c.Send(c.Packet(mqtt.Message{Topic: "t", Payload: "x", QoS: 1, ID: 0x1234, Dup: dup}))
				c.expect(0x40, mqttID(0x1234))
				onlooker.receive("x")
			}
		}},
	{"4.3.3-2", "4.3.3-8,4.3.3-10,4.3.3-11,4.3.3-12", "QoS 2 is taken once until PUBREL, across connections",
		func(t trial) {
			onlooker, c := t.client().subscribed("t", 0), t.session()
			for _, payload := range []string{"first", "second"} {
				for again := range 3 {
					c.Send(c.Packet(mqtt.Message{Topic: "t", Payload: payload, QoS: 2, ID: 7, Dup: again > 0}))
					c.expect(0x50, mqttID(7))
					if again == 1 {
						c.Close()
						c = t.session()
					}
				}
				c.Send(rawPacket(0x62, mqttID(7)))
				c.expect(0x70, mqttID(7))
				onlooker.receive(payload)
			}
			onlooker.expectQuiet()
		}},
	{"4.3.3-2", "4.3.3-11", "a PUBREL for nothing still has its PUBCOMP", func(t trial) {
		c := t.session()
		c.Send(rawPacket(0x62, mqttID(7)))
		p := c.read()
		t.equal("PUBCOMP", p.Type == mqtt.Pubcomp && strings.HasPrefix(string(p.Body), mqttID(7)+t.only5("\x92")), true)
	}},
	{"4.6.0-2,4.6.0-3", "4.6.0-2,4.6.0-3", "acknowledgements keep their order", func(t trial) {
		t.session().subscribed("t", 1).Disconnect()
		c := t.client()
		var all []mqtt.Packet
		for id := uint16(1); id <= 200; id++ {
			all = append(all,
				c.Packet(mqtt.Message{Topic: []string{"t", "other", "$app"}[id%3], QoS: byte(1 + id%2), ID: id}))
		}
		c.Send(all...)
		for id := uint16(1); id <= 200; id++ {
			c.expect(0x40+byte(id%2)<<4, mqttID(id))
		}
	}},
	{"3.3.1-1,3.3.1-3,4.4.0-1,4.6.0-1", "3.3.1-1,3.3.1-3,4.3.2-3,4.3.3-3,4.4.0-1,4.6.0-1",
		"what is unacknowledged comes again, in order, with its id and DUP", func(t trial) {
			c := t.session().subscribed("t", 2)
			t.publishOn(1, "a", "b")
			t.publishOn(2, "c")
			a, b, last := c.receive("a"), c.receive("b"), c.receive("c")
			c.Ack(b)
			c.Disconnect()
			t.publishOn(1, "d")
			c = t.session()
			c.expect(0x3A, mqttField("t"), mqttID(a.ID), t.properties(), "a")
			c.expect(0x3C, mqttField("t"), mqttID(last.ID), t.properties(), "c")
			t.equal("DUP", c.receive("d").Dup, false)
		}},
	{"4.3.3-1,4.4.0-1", "4.3.3-4,4.3.3-5,4.3.3-6,4.4.0-1", "after PUBREC only PUBREL comes again, until PUBCOMP",
		func(t trial) {
			c := t.session().subscribed("t", 2)
			t.publishOn(2, "x")
			m := c.receive("x")
			c.Ack(m)
			c.expect(0x62, mqttID(m.ID))
			c.Disconnect()
			c = t.session()
			c.expect(0x62, mqttID(m.ID))
			c.Send(rawPacket(0x70, mqttID(m.ID)))
			c.Disconnect()
			t.expectOnlyWhatFollows(t.session())
		}},
	{"4.3.3-1", "4.3.3-3", "neither PUBACK nor PUBCOMP ends a QoS 2 delivery that has had no PUBREC", func(t trial) {
		c := t.session().subscribed("t", 2)
		t.publishOn(2, "x")
		id := c.receive("x").ID
		for _, first := range []byte{0x40, 0x70} {
			c.Send(rawPacket(first, mqttID(id)), rawPacket(0xE0))
			c.ExpectClosed()
			c = t.session()
			t.equal("id", c.receive("x").ID, id)
		}
	}},
	{"4.3.2-1", "4.3.2-3", "neither PUBREC nor PUBCOMP ends a QoS 1 delivery", func(t trial) {
		c := t.session().subscribed("t", 1)
		t.publishOn(1, "x")
		id := c.receive("x").ID
		for _, first := range []byte{0x50, 0x70} {
			c.Send(rawPacket(first, mqttID(id)), rawPacket(0xE0))
			c.ExpectClosed()
			c = t.session()
			t.equal("id", c.receive("x").ID, id)
		}
	}},
	{"", "4.4.0-2", "a message that the client refuses is done with", func(t trial) {
		c := t.session().subscribed("t", 2)
		for qos := byte(1); qos <= 2; qos++ {
			t.publishOn(qos, "x")
			c.Send(rawPacket((mqtt.Puback+qos-1)<<4, mqttID(c.receive("x").ID), "\x80"))
			c.expectQuiet()
		}
		c.Disconnect()
		t.expectOnlyWhatFollows(t.session())
	}},
	{"4.6.0-5,4.6.0-6", "4.6.0-5,4.6.0-6", "a topic keeps its order", func(t trial) {
		c, publisher := t.session().subscribed("t", 1), t.client()
		for i := range 500 {
			publisher.Send(publisher.Packet(mqtt.Message{Topic: "t", Payload: strconv.Itoa(i), QoS: 1}))
		}
		for i := range 500 {
			c.Ack(c.receive(strconv.Itoa(i)))
		}
	}},
	{"3.8.4-6", "3.8.4-8,4.8.2-3", "a message has the lower QoS", func(t trial) {
		c := t.session()
		for _, filter := range []string{"t", t.only5("$share/g/") + "t"} {
			for granted := range byte(3) {
				c.Subscribe(filter, granted)
				for sent := range byte(3) {
					t.publishOn(sent, "x")
					t.equal("QoS", c.receive("x").QoS, min(granted, sent))
				}
			}
			c.Unsubscribe(filter)
		}
	}},
	{"3.10.4-3", "3.10.4-3", "a delivery that has begun outlasts its subscription", func(t trial) {
		c := t.session().subscribed("t", 2)
		t.publishOn(2, "x")
		m := c.receive("x")
		c.Unsubscribe("t")
		c.Ack(m)
		c.expect(0x62, mqttID(m.ID))
	}},

	{"", "3.3.4-9,3.3.4-10,4.9.0-1,4.9.0-2,4.9.0-3",
		"the client's Receive Maximum holds messages back, and nothing else", func(t trial) {
			c := t.sessionWith(mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(2)}).subscribed("t", 2)
			t.publishOn(2, "a", "b")
			t.publishOn(1, "c", "d")
			a, _ := c.receive("a"), c.receive("b")
			c.subscribed("other", 0).Ack(a)
			c.expect(0x62, mqttID(a.ID))
			c.expectQuiet()
			c.Send(rawPacket(0x70, mqttID(a.ID)))
			m := c.receive("c")
			c.expectQuiet()
			c.Ack(m)
			c.receive("d")
		}},
	{"", "3.3.4-9,4.9.0-1", "a lower Receive Maximum holds for what is sent again", func(t trial) {
		c := t.session().subscribed("t", 1)
		t.publishOn(1, "a", "b")
		c.receive("a")
		c.receive("b")
		c.Disconnect()
		c = t.sessionWith(mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(1)})
		a := c.receive("a")
		c.expectQuiet()
		c.Ack(a)
		t.equal("DUP", c.receive("b").Dup, true)
	}},
	{"", "3.3.4-7", "the broker's Receive Maximum is enforced", func(t trial) {
		c, onlooker := t.session(), t.client().subscribed("over", 0)
		c.leaveUnreleased(1024)
		c.Send(c.Packet(mqtt.Message{Topic: "t", QoS: 2, ID: 1, Dup: true}),
			c.Packet(mqtt.Message{Topic: "t"}), rawPacket(0x62, mqttID(1)))
		c.expect(0x50, mqttID(1))
		c.expect(0x70, mqttID(1))
		c.Send(c.Packet(mqtt.Message{Topic: "t", QoS: 2, ID: 2000}))
		c.expect(0x50, mqttID(2000))
		c.Send(c.Packet(mqtt.Message{Topic: "over", QoS: 1, ID: 2001}))
		c.expectEnd(0x93)
		onlooker.expectQuiet()
	}},
	{"§4.3.3", "", "a client that was told of no Receive Maximum is held to none", func(t trial) {
		t.session().leaveUnreleased(2000)
	}},
	{"", "3.1.2-24,3.1.2-25", "a message that is too large counts as delivered", func(t trial) {
		properties := takesAtMost(40)
		properties[mqtt.ReceiveMaximum] = mqtt.Uint16(1)
		c, fits := t.sessionWith(properties).subscribed("t", 1), strings.Repeat("x", 32)
		t.publishOn(1, fits+"x", fits)
		c.Ack(c.receive(fits))
		c.Disconnect()
		t.expectOnlyWhatFollows(t.session())
	}},
	{"", "3.1.2-24", "a lower Maximum Packet Size holds for what is queued", func(t trial) {
		c, large := t.session().subscribed("t", 1), strings.Repeat("x", 100)
		t.publishOn(1, large)
		c.receive(large)
		c.Disconnect()
		t.publishOn(1, large)
		t.expectOnlyWhatFollows(t.sessionWith(takesAtMost(40)))
	}},

	{"", "3.3.2-4,3.3.2-15,3.3.2-16,3.3.2-17,3.3.2-18,3.3.2-20", "properties are forwarded unaltered, empty ones too",
		func(t trial) {
			const users = "\x26\x00\x01b\x00\x012" + "\x26\x00\x01a\x00\x00" + "\x26\x00\x01b\x00\x011"
			c, publisher := t.session().subscribed("t", 1), t.client()
			for _, properties := range []string{
				"\x01\x01\x03\x00\x01c\x08\x00\x01r\x09\x00\x02\x00\xff" + users, "\x01\x00\x03\x00\x00\x09\x00\x00",
			} {
				expect := func(c strictClient) {
					body := string(c.read().Body)
					t.equal("properties and payload", body[5:], t.properties(properties)+"x")
					c.Send(rawPacket(0x40, body[3:5]))
				}
				publisher.Send(rawPacket(0x33, mqttField("t"), mqttID(1), t.properties(properties), "x"))
				publisher.expect(0x40, mqttID(1))
				expect(c)
				expect(t.client().subscribed("t", 1))
			}
		}},
	{"", "3.3.2-5,3.3.2-6", "a waiting message counts down, and expires", func(t trial) {
		t.session().subscribed("t", 1).Disconnect()
		t.publish(lasting(1, mqtt.Message{Topic: "t", Payload: "brief", QoS: 1, Retain: true}))
		t.publish(lasting(1000, mqtt.Message{Topic: "t", Payload: "long", QoS: 1}))
		t.letPass("1.1")
		c := t.session()
		left := binary.BigEndian.Uint32(c.receive("long").Properties[mqtt.MessageExpiry])
		t.equal("it has counted down", left > 900 && left < 1000, true)
		c.subscribed("t", 1).expectQuiet()
	}},
	{"", "4.3.3-7,4.3.3-13", "a QoS 2 delivery that has begun does not expire", func(t trial) {
		c := t.session().subscribed("t", 2)
		t.publish(lasting(2, mqtt.Message{Topic: "t", Payload: "x", QoS: 2}))
		id := c.receive("x").ID
		c.Disconnect()
		t.letPass("2.1")
		t.equal("id", t.session().receive("x").ID, id)
	}},
	{"", "3.3.2-12,3.1.2-26,3.1.2-27,3.3.2-11", "every alias up to the maximum works, and none is passed on",
		func(t trial) {
			c, publisher := t.session().subscribed("#", 0), t.client()
			for _, root := range []string{"first/", "", "second/", ""} {
				for alias := uint16(1); alias <= 64; alias++ {
					name := strconv.Itoa(int(alias))
					m := aliased("", alias, name)
					if root != "" {
						m.Topic = root + name
					}
					publisher.PublishMessage(m)
					got := c.receive(name)
					t.equal("topic and properties",
						strings.HasSuffix(got.Topic, "/"+name) && len(got.Properties) == 0, true)
				}
			}
			publisher.PublishMessage(aliased("", 1, "x"))
			t.equal("topic", c.receive("x").Topic, "second/1")
		}},
	{"", "3.3.2-7", "an alias ends with its connection", func(t trial) {
		c := t.session()
		c.PublishMessage(aliased("t", 1, "x"))
		c.Disconnect()
		c = t.session()
		c.Send(c.Packet(aliased("", 1, "x")))
		c.expectEnd(protocolError)
	}},
	{"", "§3.3.2.3.4", "a repeated QoS 2 publish still sets its alias", func(t trial) {
		onlooker, m := t.client().subscribed("t", 0), aliased("t", 1, "once")
		m.QoS, m.ID = 2, 7
		var c strictClient
		for _, m.Dup = range []bool{false, true} {
			c = t.session()
			c.Send(c.Packet(m))
			c.expect(0x50, mqttID(7))
		}
		c.PublishMessage(aliased("", 1, "next"))
		onlooker.receive("once")
		onlooker.receive("next")
	}},
	{"", "§3.3.2.3.4", "a request can come by an alias", func(t trial) {
		in := t.inbox("a")
		for _, topic := range []string{"attesa/wait", ""} {
			in.PublishMessage(aliased(topic, 1, in.request(`"message_class":"t"`)))
			t.publishOn(0, "x")
			in.Expect("matched", "x")
		}
	}},
	{"", "4.8.2-4", "a shared QoS 2 delivery is completed with the same client", func(t trial) {
		c := t.session().subscribed("$share/g/t", 2)
		t.publishOn(2, "x")
		id := c.receive("x").ID
		other := t.client().subscribed("$share/g/t", 2)
		c.Close()
		t.equal("id", t.session().receive("x").ID, id)
		other.expectQuiet()
	}},
	{"", "4.8.2-5,4.8.2-6", "a shared message that is refused, or whose session ends, goes to nobody else",
		func(t trial) {
			c := t.session().subscribed("$share/g/t", 2)
			t.publishOn(2, "refused", "abandoned")
			id := c.receive("refused").ID
			c.receive("abandoned")
			other := t.client().subscribed("$share/g/t", 2)
			c.Send(rawPacket(0x50, mqttID(id), "\x80"))
			c.Disconnect()
			t.join(mqtt.Options{ClientID: "lasting"})
			t.expectOnlyWhatFollows(other)
		}},
}

// expectOnlyWhatFollows requires that a subscriber of "t" is sent nothing before a new message.
func (t trial) expectOnlyWhatFollows(c strictClient) {
	t.t.Helper()
	t.publishOn(1, "new")
	p := c.read()
	t.equal("the next packet is the new message",
		p.Type == mqtt.Publish && strings.HasSuffix(string(p.Body), "new"), true)
}

// leaveUnreleased publishes at QoS 2 with the ids 1 to count, and sends no PUBREL.
func (c strictClient) leaveUnreleased(count uint16) {
	c.t.t.Helper()
	var all []mqtt.Packet
	for id := range count {
		all = append(all, c.Packet(mqtt.Message{Topic: "t", QoS: 2, ID: id + 1}))
	}
	c.Send(all...)
	for id := range count {
		c.expect(0x50, mqttID(id+1))
	}
}
