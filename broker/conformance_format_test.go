package broker_test

import (
	"net"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// The reason codes for a faulty packet.
const (
	malformedPacket = 0x81
	protocolError   = 0x82
)

// faultyConnect requires a CONNACK with this code in MQTT 5, and no answer in 3.1.1.
// The publish behind the CONNECT must have no effect.
func faultyConnect(code, flags byte, rest func(trial) string) func(trial) {
	return func(t trial) {
		onlooker := t.client().subscribed("#", 0)
		t.expectRefused(t.code(0, code), t.connectPacket(flags, rest(t)), mqtt.Message{Topic: "t"}.Packet(t.version))
		onlooker.expectQuiet()
	}
}

// withClientID is what follows a CONNECT's header: no properties, an id, and these fields.
func withClientID(fields ...string) func(trial) string {
	return func(t trial) string {
		rest := t.properties() + mqttField("id")
		for _, field := range fields {
			rest += mqttField(field)
		}
		return rest
	}
}

func withWill(properties string, fields ...string) func(trial) string {
	return func(t trial) string {
		rest := t.properties() + mqttField("id") + t.properties(properties)
		for _, field := range fields {
			rest += mqttField(field)
		}
		return rest
	}
}

func withConnectProperties(properties string) func(trial) string {
	return func(t trial) string { return t.properties(properties) + mqttField("id") }
}

func TestConformanceOfAFaultyConnect(t *testing.T) {
	checkStatements(t, inMemory, []statement{
		{"3.1.0-1", "3.1.0-1,3.14.0-1", "CONNECT comes first", func(t trial) {
			t.expectRefused(0, rawPacket(0xC0))
			t.expectRefused(0, mqtt.Message{Topic: "t"}.Packet(t.version), mqtt.Options{Version: t.version}.Packet())
		}},
		{"2.2.2-2", "2.1.3-1", "CONNECT has no flags", func(t trial) {
			connect := mqtt.Options{Version: t.version}.Packet()
			connect.Flags = 2
			t.expectRefused(0, connect)
		}},
		{"3.1.2-1", "3.1.2-1", "the protocol is named MQTT", func(t trial) {
			connect := mqtt.Options{Version: t.version}.Packet()
			connect.Body[2] = 'm'
			t.expectRefused(0, connect)
		}},
		{"3.1.2-2", "3.1.2-2", "an unknown level is refused as such", func(t trial) {
			for _, level := range []byte{0, 3, 6, 0x85} {
				connect := mqtt.Options{Version: t.version}.Packet()
				connect.Body[6] = level
				t.expectRefused(1, connect)
			}
		}},
		{"3.1.2-3", "3.1.2-3", "the reserved flag is 0", faultyConnect(malformedPacket, 0x03, withClientID())},
		{"3.1.2-9", "3.1.2-9", "a will has its topic and payload",
			faultyConnect(malformedPacket, 0x06, withWill("", "t"))},
		{"3.1.2-11,3.1.2-13", "3.1.2-11", "no will, no will QoS", faultyConnect(malformedPacket, 0x0A, withClientID())},
		{"3.1.2-14", "3.1.2-12", "a will has no QoS 3", faultyConnect(malformedPacket, 0x1E, withWill("", "t", "x"))},
		{"3.1.2-15", "3.1.2-13", "no will, no will retain", faultyConnect(malformedPacket, 0x22, withClientID())},
		{"3.1.2-18", "3.1.2-16", "no user name without its flag",
			faultyConnect(malformedPacket, 0x02, withClientID("user"))},
		{"3.1.2-19", "3.1.2-17", "a flagged user name is there", faultyConnect(malformedPacket, 0x82, withClientID())},
		{"3.1.2-20", "3.1.2-18", "no password without its flag",
			faultyConnect(malformedPacket, 0x82, withClientID("user", "password"))},
		{"3.1.2-21", "3.1.2-19", "a flagged password is there",
			faultyConnect(malformedPacket, 0xC2, withClientID("user"))},
		{"3.1.2-22", "", "no password without a user name", faultyConnect(0, 0x42, withClientID("password"))},
		{"3.1.3-3,3.1.4-1", "3.1.3-3,3.1.4-1", "the client id is there",
			faultyConnect(malformedPacket, 0x02, func(t trial) string { return t.properties() })},
		{
			"3.1.3-4",
			"3.1.3-4",
			"the client id is UTF-8",
			faultyConnect(malformedPacket, 0x02, func(t trial) string { return t.properties() + mqttField("\xff") }),
		},
		{"3.1.3-10", "3.1.3-11", "a will's topic is UTF-8",
			faultyConnect(malformedPacket, 0x06, withWill("", "\xff", "x"))},
		{"3.1.3-11", "3.1.3-12", "a user name is UTF-8", faultyConnect(malformedPacket, 0x82, withClientID("\xff"))},
		{"", "§2.2.2.2", "a will's property is not the CONNECT's",
			faultyConnect(malformedPacket, 0x02, withConnectProperties("\x18\x00\x00\x00\x01"))},
		{"", "§2.2.2.2", "the CONNECT's property is not a will's",
			faultyConnect(malformedPacket, 0x06, withWill("\x21\x00\x01", "t", "x"))},
		{
			"",
			"§3.1.2.11.2",
			"one Session Expiry Interval",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x11\x00\x00\x00\x01\x11\x00\x00\x00\x01")),
		},
		{
			"",
			"§3.1.2.11.4",
			"no Maximum Packet Size of 0",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x27\x00\x00\x00\x00")),
		},
		{"", "§3.1.2.11.6", "Request Response Information is 0 or 1",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x19\x02"))},
		{"", "§3.1.2.11.7", "Request Problem Information is 0 or 1",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x17\x02"))},
		{"", "§3.1.2.11.10", "Authentication Data needs a method",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x16\x00\x01x"))},
		{
			"",
			"§3.1.3.2.2",
			"one Will Delay Interval",
			faultyConnect(protocolError, 0x06, withWill("\x18\x00\x00\x00\x01\x18\x00\x00\x00\x01", "t", "x")),
		},
		{"", "4.12.0-1", "an unknown Authentication Method is refused",
			faultyConnect(0x8C, 0x02, withConnectProperties("\x15"+mqttField("SCRAM-SHA-1")))},
		{"4.7.1-1,4.7.3-1", "4.7.0-1,4.7.3-1", "a will's topic is a topic", func(t trial) {
			for _, topic := range []string{"a/+", "#", ""} {
				t.expectRefused(0, t.connectPacket(0x06, withWill("", topic, "x")(t)))
			}
		}},
		{"", "3.14.0-1", "no DISCONNECT before CONNACK", func(t trial) {
			answers := t.answerTo(mqtt.Options{Version: 5}.Packet(), rawPacket(0xC1))
			t.equal("packets", len(answers), 2)
			t.equal("types", [2]byte{answers[0].Type, answers[1].Type}, [2]byte{mqtt.Connack, mqtt.Disconnect})
		}},
	})
}

// faultyBytes requires that the connection ends, with this code in MQTT 5. Its
// will is published, and neither these bytes nor the publish after them have any effect.
func faultyBytes(code byte, data func(trial) []byte) func(trial) {
	return func(t trial) {
		onlooker := t.client().subscribed("#", 0)
		c := t.join(mqtt.Options{Will: &mqtt.Message{Topic: "gone", Payload: "will"}})
		_, err := c.Write(append(data(t), mqtt.Message{Topic: "t", Payload: "after"}.Packet(t.version).Bytes()...))
		t.equal("error", err, nil)
		c.expectEnd(code)
		onlooker.receive("will")
		onlooker.expectQuiet()
	}
}

// noProperties stands in a body for an empty list of properties, which 3.1.1 leaves out.
const noProperties = "(no properties)"

func faultyPacket(code, first byte, parts ...string) func(trial) {
	return faultyBytes(code, func(t trial) []byte {
		body := ""
		for _, part := range parts {
			if part == noProperties {
				part = t.properties()
			}
			body += part
		}
		return rawPacket(first, body).Bytes()
	})
}

func faultyProperties(code byte, properties string) func(trial) {
	return faultyBytes(code, func(t trial) []byte {
		return rawPacket(0x30, mqttField("t"), t.properties(properties), "x").Bytes()
	})
}

func TestConformanceOfAFaultyPacket(t *testing.T) {
	topic, id := mqttField("t"), mqttID(1)
	statements := []statement{
		{"1.5.3-1,3.3.2-1", "1.5.4-1,3.3.2-1", "a topic is UTF-8",
			faultyPacket(malformedPacket, 0x30, mqttField("\xc3"), noProperties)},
		{
			"1.5.3-1",
			"1.5.4-1",
			"no surrogates",
			faultyPacket(malformedPacket, 0x30, mqttField("\xed\xa0\x80"), noProperties),
		},
		{"1.5.3-2,4.7.3-2", "1.5.4-2,4.7.3-2", "no NUL",
			faultyPacket(malformedPacket, 0x30, mqttField("a\x00"), noProperties)},
		{
			"",
			"1.5.5-1",
			"a length has its shortest form",
			faultyBytes(malformedPacket, func(trial) []byte { return []byte{0xC0, 0x80, 0} }),
		},
		{
			"§2.2.3",
			"§1.5.5",
			"a length has at most four bytes",
			faultyBytes(malformedPacket, func(trial) []byte { return []byte{0x30, 0x80, 0x80, 0x80, 0x80, 0} }),
		},
		{
			"",
			"1.5.7-1",
			"a User Property is UTF-8",
			faultyProperties(malformedPacket, "\x26"+mqttField("k")+mqttField("\xff")),
		},
		{"4.8.0-1", "4.13.1-1", "type 0 is reserved", faultyPacket(protocolError, 0x00)},
		{"4.8.0-1", "4.13.1-1", "only a server sends SUBACK",
			faultyPacket(protocolError, 0x90, id, noProperties, "\x00")},
		{"4.8.0-1", "4.12.0-7", "no AUTH without a method", faultyPacket(protocolError, 0xF0)},
		{"2.2.2-2", "2.1.3-1", "PUBACK has no flags", faultyPacket(malformedPacket, 0x42, id)},
		{"2.2.2-2", "2.1.3-1", "PINGREQ has no flags", faultyPacket(malformedPacket, 0xC8)},
		{"2.3.1-1", "2.2.1-3", "a PUBLISH's id is not 0",
			faultyPacket(protocolError, 0x32, topic, mqttID(0), noProperties)},
		{"2.3.1-1", "2.2.1-3", "a SUBSCRIBE's id is not 0",
			faultyPacket(protocolError, 0x82, mqttID(0), noProperties, topic, "\x00")},
		{"2.3.1-1", "2.2.1-3", "an UNSUBSCRIBE's id is not 0",
			faultyPacket(protocolError, 0xA2, mqttID(0), noProperties, topic)},
		{"", "2.2.2-1", "properties have a length", faultyPacket(malformedPacket, 0x30, topic)},
		{"", "§2.2.2.2", "no unknown property", faultyProperties(malformedPacket, "\x7f\x00")},
		{"", "§2.2.2.2", "no property of CONNECT on PUBLISH",
			faultyProperties(malformedPacket, "\x11\x00\x00\x00\x01")},
		{"", "§2.2.2.2", "no property of PUBLISH on PUBACK",
			faultyPacket(malformedPacket, 0x40, id, "\x00\x02\x01\x01")},
		{"", "§2.2.2.2", "no property of SUBSCRIBE on UNSUBSCRIBE",
			faultyPacket(malformedPacket, 0xA2, id, "\x02\x0b\x01", topic)},
		{"", "§2.2.2.2", "a property ends within the properties",
			faultyPacket(malformedPacket, 0x30, topic, "\x02\x02\x00", "payload")},
		{
			"3.1.0-2",
			"3.1.0-2",
			"no second CONNECT",
			faultyBytes(protocolError, func(t trial) []byte {
				return mqtt.Options{Version: t.version}.Packet().Bytes()
			}),
		},
		{
			"",
			"3.2.2-15",
			"no packet over the announced size",
			faultyBytes(0x95, func(trial) []byte { return []byte{0x30, 0x80, 0x80, 0x80, 0x04} }),
		},
		{"3.3.1-2", "3.3.1-2", "no DUP at QoS 0", faultyPacket(protocolError, 0x38, topic, noProperties)},
		{"3.3.1-4", "3.3.1-4", "no QoS 3", faultyPacket(malformedPacket, 0x36, topic, id, noProperties)},
		{"3.3.2-2,4.7.1-1", "3.3.2-2,4.7.0-1", "no wildcard in a topic",
			faultyPacket(protocolError, 0x30, mqttField("a/#"), noProperties)},
		{"4.7.3-1", "4.7.3-1", "no empty topic", faultyPacket(protocolError, 0x30, mqttField(""), noProperties)},
		{"", "§3.3.2.3.2", "a Payload Format Indicator is 0 or 1", faultyProperties(protocolError, "\x01\x02")},
		{"", "3.3.2-8", "no Topic Alias 0", faultyProperties(0x94, "\x23\x00\x00")},
		{"", "3.3.2-9,3.2.2-17", "no Topic Alias over the maximum", faultyProperties(0x94, "\x23\x00\x41")},
		{"", "§3.3.4", "no Topic Alias that was never set",
			faultyPacket(protocolError, 0x30, mqttField(""), "\x03\x23\x00\x01")},
		{"", "3.3.2-13", "a Response Topic is UTF-8", faultyProperties(malformedPacket, "\x08"+mqttField("\xff"))},
		{"", "3.3.2-14", "no wildcard in a Response Topic", faultyProperties(protocolError, "\x08"+mqttField("a/+"))},
		{"", "3.3.2-19", "a Content Type is UTF-8", faultyProperties(malformedPacket, "\x03"+mqttField("\xff"))},
		{"", "3.3.4-6", "no Subscription Identifier from a publisher", faultyProperties(protocolError, "\x0b\x01")},
		{"§3.4.1", "§3.4.3", "PUBACK has no payload", faultyPacket(malformedPacket, 0x40, id, "\x00\x00x")},
		{"", "3.4.2-1", "PUBACK has one of its codes", faultyPacket(protocolError, 0x40, id, "\x01")},
		{"", "3.5.2-1", "PUBREC has one of its codes", faultyPacket(protocolError, 0x50, id, "\x92")},
		{"3.6.1-1", "3.6.1-1", "PUBREL has its flags", faultyPacket(malformedPacket, 0x60, id)},
		{"", "3.6.2-1", "PUBREL has one of its codes", faultyPacket(protocolError, 0x62, id, "\x80")},
		{"", "3.7.2-1", "PUBCOMP has one of its codes", faultyPacket(protocolError, 0x70, id, "\x10")},
		{"3.8.1-1", "3.8.1-1", "SUBSCRIBE has its flags",
			faultyPacket(malformedPacket, 0x8A, id, noProperties, topic, "\x00")},
		{
			"",
			"§3.8.2.1.2",
			"one Subscription Identifier",
			faultyPacket(protocolError, 0x82, id, "\x04\x0b\x01\x0b\x02", topic, "\x00"),
		},
		{
			"3.8.3-1",
			"3.8.3-1",
			"a filter is UTF-8",
			faultyPacket(malformedPacket, 0x82, id, noProperties, mqttField("\xff"), "\x00"),
		},
		{"3.8.3-3", "3.8.3-2", "SUBSCRIBE has a filter", faultyPacket(protocolError, 0x82, id, noProperties)},
		{"3.8.3-3", "3.8.3-2", "a filter has its options",
			faultyPacket(malformedPacket, 0x82, id, noProperties, topic)},
		{
			"",
			"3.8.3-4",
			"no No Local on a shared subscription",
			faultyPacket(protocolError, 0x82, id, noProperties, mqttField("$share/g/t"), "\x04"),
		},
		{"3.8.3-4", "3.8.3-5", "no reserved option",
			faultyPacket(malformedPacket, 0x82, id, noProperties, topic, "\x40")},
		{"3.8.3-4", "", "no option of MQTT 5", faultyPacket(0, 0x82, id, topic, "\x04")},
		{"3.8.3-4", "§3.8.3.1", "no subscription at QoS 3",
			faultyPacket(protocolError, 0x82, id, noProperties, topic, "\x03")},
		{"3.10.1-1", "3.10.1-1", "UNSUBSCRIBE has its flags",
			faultyPacket(malformedPacket, 0xA0, id, noProperties, topic)},
		{"3.10.3-1", "3.10.3-1", "its filter is UTF-8",
			faultyPacket(malformedPacket, 0xA2, id, noProperties, mqttField("\xff"))},
		{"3.10.3-2", "3.10.3-2", "UNSUBSCRIBE has a filter", faultyPacket(protocolError, 0xA2, id, noProperties)},
		{"§3.12.3", "§3.12.3", "PINGREQ has no body", faultyPacket(malformedPacket, 0xC0, "x")},
		{"3.14.1-1", "3.14.1-1", "DISCONNECT has no flags", faultyPacket(malformedPacket, 0xE1)},
		{"§3.14.3", "§3.14.3", "DISCONNECT has no payload", faultyPacket(malformedPacket, 0xE0, "\x00\x00x")},
		{"", "3.14.2-1", "DISCONNECT has one of its codes", faultyPacket(protocolError, 0xE0, "\x01")},
		{"", "§3.14.2.2.2", "an expiry of 0 cannot be raised",
			faultyPacket(protocolError, 0xE0, "\x00\x05\x11\x00\x00\x00\x01")},
		{"", "3.15.1-1", "AUTH has no flags", faultyPacket(malformedPacket, 0xF1)},
	}
	for section, property := range map[string]string{
		"2": "\x01\x01",
		"3": "\x02\x00\x00\x00\x09",
		"4": "\x23\x00\x01",
		"5": "\x08\x00\x01r",
		"6": "\x09\x00\x00",
		"9": "\x03\x00\x00",
	} {
		statements = append(statements, statement{
			"", "§3.3.2.3." + section, "the property comes once", faultyProperties(protocolError, property+property),
		})
	}
	checkStatements(t, inMemory, statements)
}

func TestConformanceToForbiddenValues(t *testing.T) {
	topic, id := mqttField("t"), mqttID(1)
	statements := []statement{
		{"", "§3.1.2.11.3", "no Receive Maximum of 0",
			faultyConnect(protocolError, 0x02, withConnectProperties("\x21\x00\x00"))},
		{"", "§3.8.2.1.2", "no Subscription Identifier of 0",
			faultyPacket(protocolError, 0x82, id, "\x02\x0b\x00", topic, "\x00")},
		{"", "§3.8.3.1", "no Retain Handling of 3",
			faultyPacket(protocolError, 0x82, id, noProperties, topic, "\x30")},
	}
	for rule, filter := range map[string]string{"4.7.1-2": "a/#/b", "4.7.1-3": "a+", "4.7.3-1": ""} {
		statements = append(statements,
			statement{rule, "", "SUBSCRIBE has no malformed filter",
				faultyPacket(0, 0x82, id, topic, "\x00", mqttField(filter), "\x00")},
			statement{rule, "§4.7", "UNSUBSCRIBE has no malformed filter",
				faultyPacket(malformedPacket, 0xA2, id, noProperties, mqttField(filter))})
	}
	checkStatements(t, inMemory, statements)
}

func TestConformanceOfADisconnectWithAServerReference(t *testing.T) {
	checkStatements(t, inMemory, []statement{{"", "3.14.4-3", "it publishes no will", func(t trial) {
		onlooker := t.client().subscribed("#", 0)
		c := t.join(mqtt.Options{Will: &mqtt.Message{Topic: "gone", Payload: "will"}})
		c.Send(rawPacket(0xE0, "\x00", t.properties("\x1c"+mqttField("elsewhere"))))
		t.equal("DISCONNECT", c.ExpectClosed(), byte(0))
		onlooker.expectQuiet()
	}}})
}

func TestConformanceToMQTT31(test *testing.T) {
	t := trial{startScene(test, "")}
	t.version = 3
	join := func(flags byte, fields string) strictClient {
		conn, err := net.Dial("tcp", t.Address)
		t.equal("error", err, nil)
		test.Cleanup(func() { conn.Close() })
		c := strictClient{mqtt.Bare(test, conn, 3), t}
		// 3.1 ignores the flags of this header.
		c.Send(rawPacket(0x1A, mqttField("MQIsdp"), string([]byte{3, flags, 0, 0}), fields))
		c.expect(0x20, "\x00\x00") // with no flag for a present session
		return c
	}
	join(0xC2, mqttField("flags for fields that are missing")).expectQuiet()

	join(0, mqttField("old")).Disconnect()
	c := join(0, mqttField("old"))
	for _, repeated := range []byte{0, 8} {
		c.Send(rawPacket(0x82|repeated, mqttID(1), mqttField("t"), "\x00"))
		c.expect(0x90, mqttID(1), "\x00")
	}
	c.Send(rawPacket(0x34, mqttField("other"), mqttID(2), "x"))
	c.expect(0x50, mqttID(2))
	for _, repeated := range []byte{0, 8} {
		c.Send(rawPacket(0x62|repeated, mqttID(2)))
		c.expect(0x70, mqttID(2))
	}
	c.Send(rawPacket(0x30, mqttField("t"), "x"))
	c.expect(0x30, mqttField("t"), "x")
	for _, repeated := range []byte{0, 8} {
		c.Send(rawPacket(0xA2|repeated, mqttID(3), mqttField("t")))
		c.expect(0xB0, mqttID(3))
	}
}
