package codec_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
)

// readAsClient has mochi read a PUBLISH.
func readAsClient(t *testing.T, version byte, data []byte) *packets.Packet {
	t.Helper()
	header, size, err := codec.Frame(data)
	pk := &packets.Packet{ProtocolVersion: version}
	if err = errors.Join(err, pk.FixedHeader.Decode(data[0]),
		pk.PublishDecode(data[header:])); err != nil || size != len(data) {
		t.Fatalf("%.100q: %d bytes, framed as %d; %v", data, len(data), size, err)
	}
	return pk
}

func TestAnswersAsTheyTravel(t *testing.T) {
	v3 := codec.Peer{Version: 3}
	v4 := codec.Peer{Version: 4}
	v5 := codec.Peer{Version: 5}
	no := func(code byte, text string) packets.Code { return packets.Code{Code: code, Reason: text} }
	welcome := codec.Connack{
		SessionPresent: true,
		AssignedID:     "a",
		ReceiveMaximum: 1024,
		MaxPacket:      256,
		SessionExpiry:  9,
		ExpiryLowered:  true,
	}
	for i, c := range []struct {
		got  []byte
		want string
	}{
		{v5.AppendAck([]byte("kept"), packets.Puback, 0x102, packets.CodeSuccess), "kept\x40\x02\x01\x02"},
		{v4.AppendAck(nil, packets.Pubrel, 1, packets.CodeSuccess), packet(0x62, id1)},
		{v4.AppendAck(nil, packets.Pubrec, 1, no(0x87, "no")), packet(0x50, id1)},
		{v5.AppendAck(nil, packets.Puback, 1, packets.CodeNoMatchingSubscribers), packet(0x40, id1, "\x10")},
		{v5.AppendAck(nil, packets.Puback, 1, no(0x87, "no")), packet(0x40, id1, "\x87", sized("\x1f", field("no")))},
		{v5.AppendAck(nil, packets.Puback, 1, no(0x89, "")), packet(0x40, id1, "\x80")},
		{
			codec.Peer{Version: 5, NoProblemInfo: true}.AppendAck(nil, packets.Pubcomp, 1, no(0x92, "no")),
			packet(0x70, id1, "\x92"),
		},
		{v5.AppendSubAck(nil, packets.Suback, 1, []byte{2, 0x87}), packet(0x90, id1, "\x00\x02\x87")},
		{v4.AppendSubAck(nil, packets.Suback, 1, []byte{2, 0x87}), packet(0x90, id1, "\x02\x80")},
		{v5.AppendSubAck(nil, packets.Unsuback, 1, make([]byte, 200)), packet(0xB0, id1, strings.Repeat("\x00", 201))},
		{v4.AppendSubAck(nil, packets.Unsuback, 1, []byte{0x11}), packet(0xB0, id1)},
		{v4.AppendDisconnect(nil, no(0x8E, "no")), ""},
		{v5.AppendDisconnect(nil, no(0x86, "")), packet(0xE0, "\x87\x00")},
		{
			v5.AppendDisconnect(nil, no(0x8E, "a\x00\xff\n\uffffé")),
			packet(0xE0, "\x8e", sized("\x1f", field("a\ufffd\ufffd\ufffd\ufffdé"))),
		},
		{
			v5.AppendDisconnect(nil, no(0x80, strings.Repeat("x", 70_000))),
			packet(0xE0, "\x80", sized("\x1f", field(strings.Repeat("x", 4096)))),
		},
		{v5.AppendRefusal(nil, no(0x8B, "no")), packet(0x20, "\x00\x88", sized("\x1f", field("no")))},
		{v4.AppendRefusal(nil, packets.ErrClientIdentifierNotValid), packet(0x20, "\x00\x02")},
		{v4.AppendRefusal(nil, packets.ErrQuotaExceeded), packet(0x20, "\x00\x03")},
		{v3.AppendRefusal(nil, packets.ErrBadUsernameOrPassword), packet(0x20, "\x00\x05")},
		{v3.AppendConnack(nil, welcome), packet(0x20, "\x00\x00")},
		{v4.AppendConnack(nil, welcome), packet(0x20, "\x01\x00")},
		{
			v5.AppendConnack(nil, welcome),
			packet(0x20, "\x01\x00", sized("\x12", field("a"),
				"\x11\x00\x00\x00\x09", "\x21\x04\x00", "\x27\x00\x00\x01\x00", "\x22\x00\x40")),
		},
		{codec.AppendPingResp(nil), "\xd0\x00"},
		{codec.AppendSubscriptionID(nil, 0), ""},
		{codec.AppendSubscriptionID(nil, 128), "\x0b\x80\x01"},
		{codec.CorrelationProperty(nil), ""},
		{codec.CorrelationProperty([]byte{}), "\x09\x00\x00"},
	} {
		if string(c.got) != c.want {
			t.Errorf("case %d: got %.100q, want %.100q", i, c.got, c.want)
		}
	}
}

func TestAnAnswerIsWholeIfItFitsAndNeverTooLarge(t *testing.T) {
	reason := packets.Code{Code: 0x87, Reason: strings.Repeat("x", 125)} // so that both lengths take two bytes
	for name, write := range map[string]func(codec.Peer) []byte{
		"PUBACK":     func(p codec.Peer) []byte { return p.AppendAck(nil, packets.Puback, 1, reason) },
		"DISCONNECT": func(p codec.Peer) []byte { return p.AppendDisconnect(nil, reason) },
		"refusal":    func(p codec.Peer) []byte { return p.AppendRefusal(nil, reason) },
		"CONNACK": func(p codec.Peer) []byte {
			return p.AppendConnack(nil, codec.Connack{ReceiveMaximum: 1, MaxPacket: 1})
		},
	} {
		whole := len(write(codec.Peer{Version: 5}))
		for most := 5; most < 200; most++ {
			if size := len(write(codec.Peer{Version: 5, MaxPacket: most})); size > most ||
				most >= whole && size != whole {
				t.Errorf("%s of %d bytes: %d were sent to a client that takes %d", name, whole, size, most)
			}
		}
	}
}

func TestAPublishIsReadAsItWasWritten(t *testing.T) {
	for version := byte(3); version <= 5; version++ {
		for _, size := range []int{0, 100, 101, 102, 122, 123, 16_400} {
			for qos := range byte(3) {
				peer, payload := codec.Peer{Version: version}, strings.Repeat("x", size)
				m := codec.Publish{
					Topic: "a/b", PayloadSize: size, QoS: qos, ID: 7, Retain: true, Duplicate: true, Expiry: 9,
					Properties:      codec.CorrelationProperty([]byte("c")),
					SubscriptionIDs: codec.AppendSubscriptionID(codec.AppendSubscriptionID(nil, 1), 300),
				}
				data := append(peer.AppendPublishHead(nil, &m), payload...)
				var want packets.Properties
				if version == 5 {
					want = packets.Properties{
						CorrelationData:        []byte("c"),
						SubscriptionIdentifier: []int{1, 300},
						MessageExpiryInterval:  9,
					}
				}
				pk := readAsClient(t, version, data)
				h := pk.FixedHeader
				if len(data) != peer.PublishSize(&m) || pk.TopicName != "a/b" || string(pk.Payload) != payload ||
					!reflect.DeepEqual(pk.Properties, want) ||
					h.Qos != qos || !h.Retain || h.Dup != (qos > 0) || (pk.PacketID == 7) != (qos > 0) {
					t.Errorf("level %d, %+v: wrote %.60q", version, m, data)
				}
			}
		}
	}
}
