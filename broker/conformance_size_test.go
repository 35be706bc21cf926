package broker_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestConformanceToASmallMaximumPacketSize(t *testing.T) {
	const tooLarge = "\x20\x03\x00\x95\x00"
	most := func(size uint32) string { return "\x27" + string(mqtt.Uint32(size)) }
	answer := func(want, properties, id string) func(trial) {
		return func(t trial) {
			got := ""
			for _, p := range t.answerTo(t.connectPacket(0x02, t.properties(properties), mqttField(id)),
				rawPacket(0xE0)) {
				got += string(p.Bytes())
			}
			t.equal("answer", got, want)
		}
	}
	checkStatements(t, inMemory, []statement{
		{"", "3.1.2-24", "no room for any CONNACK", answer("", most(4), "id")},
		{"", "3.1.2-24", "room for the barest", answer("\x20\x03\x00\x00\x00", most(5), "id")},
		{"", "3.1.2-24", "no room for an assigned id", answer(tooLarge, most(20), "")},
		{"", "3.1.2-24", "no room for a lowered expiry", answer(tooLarge, most(9)+"\x11\xff\xff\xff\xff", "id")},
		{"", "3.1.2-24", "no room for a fault's reason", answer("\x20\x03\x00\x82\x00", "\x17\x02"+most(20), "id")},
		{"", "3.1.2-24", "a size behind what cannot be read", answer("\x20\x03\x00\x81\x00", "\x7f"+most(20), "id")},
		{"", "3.1.2-24", "no room for a SUBACK", func(t trial) {
			c := t.join(mqtt.Options{
				ClientID:   "id",
				Properties: mqtt.Properties{mqtt.MaximumPacketSize: mqtt.Uint32(6)},
			})
			c.subscribed("t", 0)
			c.Send(rawPacket(0x82, mqttID(1), t.properties(), mqttField("a"), "\x00", mqttField("b"), "\x00"))
			c.expectEnd(0x95)
		}},
	})
}
