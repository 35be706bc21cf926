package codec_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
)

// field writes a string after its length.
func field(s string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(s)))) + s }

// sized writes its parts after their length, as properties and bodies are.
func sized(parts ...string) string {
	all := strings.Join(parts, "")
	return string(binary.AppendUvarint(nil, uint64(len(all)))) + all
}

func packet(first byte, parts ...string) string { return string([]byte{first}) + sized(parts...) }

func connect(level, flags byte, rest ...string) string {
	name := "MQTT"
	if level&0x7F == 3 {
		name = "MQIsdp"
	}
	return packet(0x10, field(name), string([]byte{level, flags, 0, 60}), strings.Join(rest, ""))
}

func publish5(properties ...string) string {
	return packet(0x30, field("t"), sized(properties...), "x")
}
func connect5(properties ...string) string { return connect(5, 2, sized(properties...), field("id")) }

func will5(properties ...string) string {
	return connect(5, 6, sized(), field("id"), sized(properties...), field("t"), field("x"))
}

const (
	id1  = "\x00\x01"
	user = "\x26\x00\x01k\x00\x01v"
)

func decode(t testing.TB, pk *packets.Packet, version byte, text string) error {
	t.Helper()
	header, size, err := codec.Frame([]byte(text))
	if err != nil || size != len(text) {
		t.Fatalf("%q: framed as %d bytes, %v", text, size, err)
	}
	return codec.Decode(pk, version, []byte(text), header)
}

func TestFrame(t *testing.T) {
	for text, want := range map[string][2]int{
		"": {}, "\x30": {}, "\x30\x80": {}, "\x30\xff\xff\xff": {},
		"\xc0\x00": {2, 2}, "\xc0\x00\xc0\x00": {2, 2}, "\x30\x7f": {2, 129}, "\x30\x80\x01": {3, 131},
		"\x30\xff\xff\xff\x7f": {5, 5 + 1<<28 - 1},
	} {
		if header, size, err := codec.Frame([]byte(text)); [2]int{header, size} != want || err != nil {
			t.Errorf("%q: got %d, %d, %v; want %v", text, header, size, err, want)
		}
	}
	if _, _, err := codec.Frame([]byte("\x10\x80\x80\x80\x80")); err == nil || codec.Answerable(err) {
		t.Errorf("a length of five bytes: got %v, want a fault that is not answered", err)
	}
}

var faults = []struct {
	version byte
	packet  string
	code    byte
	says    string
}{
	{0, packet(0x16, "\x01\x02\x00"), 0x80, "TLS"},
	{0, packet(0xC0), 0x80, "not MQTT"},
	{0, packet(0x10), 0x80, "not MQTT"},
	{0, packet(0x10, field("HTTP"), "\x04\x02\x00\x00", field("")), 0x80, "not MQTT"},
	{0, connect(6, 2, "anything"), 0x84, "level 6"},
	{0, connect(0x85, 2, sized(), field("")), 0x84, "level 133"},
	{0, packet(0x10, field("MQIsdp"), "\x05"), 0x84, "MQIsdp level 5"},
	{0, packet(0x10, field("MQTT"), "\x03"), 0x84, "MQTT 3.1, which a CONNECT must name MQIsdp"},
	{0, packet(0x10, field("MQTT"), "\x05\x02"), 0x81, "cut short"},
	{0, connect(4, 3, field("id")), 0x80, "reserved"},
	{0, connect(5, 3, sized(), field("id")), 0x81, "reserved"},
	{0, connect(4, 0x0A, field("id")), 0x80, "no will"},
	{0, connect(4, 0x22, field("id")), 0x80, "no will"},
	{0, connect(3, 0x1E, field("id"), field("t"), field("")), 0x80, "QoS 3"},
	{0, connect(4, 0x06, field("id"), field("t")), 0x80, "cut short"},
	{0, connect(4, 0x42, field("id"), field("pw")), 0x80, "needs a user name"},
	{0, connect(4, 0x82, field("id")), 0x80, "cut short"},
	{0, connect(3, 0xC2, field("id"), field("u"), "\x00"), 0x80, "cut short"},
	{0, connect(4, 2, field("id"), field("u")), 0x80, "3 bytes after"},
	{0, connect(4, 2, field("\xff")), 0x80, "UTF-8"},
	{0, connect(4, 0x82, field(""), field("a\x00")), 0x80, "user name"},
	{0, connect(5, 0x82, sized(), field(""), field("\xed\xa0\x80")), 0x81, "user name"},
	{0, connect5("\x21\x00\x01", "\x21\x00\x01"), 0x82, "Receive Maximum twice"},
	{0, connect5("\x27\x00\x00\x00\x00"), 0x82, "cannot be 0"},
	{0, connect5("\x17\x02"), 0x82, "0 or 1"},
	{0, connect5("\x16", field("x")), 0x82, "no Authentication Method"},
	{0, connect5("\x15", field("")), 0x8C, "empty"},
	{0, connect5("\x18\x00\x00\x00\x01"), 0x81, "0x18"},
	{0, will5("\x23\x00\x01"), 0x81, "will cannot have"},
	{0, will5("\x08", field("a/#")), 0x82, "Response Topic"},
	{0, will5("\x03", field("\x00")), 0x81, "UTF-8"},

	{4, connect(4, 2, field("id")), 0x82, "only one"},
	{4, packet(0x00), 0x82, "type 0"},
	{4, packet(0xD0), 0x82, "PINGRESP"},
	{5, packet(0xF0), 0x82, "AUTH"},
	{4, packet(0xC0, "x"), 0x81, "no body"},
	{4, packet(0xC1), 0x81, "flags"},
	{5, "\xc0\x80\x00", 0x81, "shortest"},

	{4, packet(0x36, field("t"), id1), 0x81, "QoS 3"},
	{4, packet(0x38, field("t")), 0x82, "duplicate"},
	{4, packet(0x32, field("t"), "\x00\x00"), 0x82, "packet id"},
	{4, packet(0x32, field("t"), "\x00"), 0x81, "cut short"},
	{4, packet(0x30, field("")), 0x82, "no topic"},
	{4, packet(0x30, field("a/+")), 0x82, "wildcard"},
	{4, packet(0x30, field("a\x00")), 0x81, "NUL"},
	{5, packet(0x30, field("t")), 0x81, "wrong length"},
	{5, packet(0x30, field("t"), "\x80\x00"), 0x81, "wrong length"},
	{5, packet(0x30, field("t"), "\x09\x01\x01"), 0x81, "wrong length"},
	{5, packet(0x30, field("t"), "\x02\x02\x00\x00\x00\x01"), 0x81, "cannot be read"}, // it runs on into the payload
	{5, publish5("\x26", field("k")), 0x81, "cannot be read"},
	{5, publish5("\x26", field("k"), field("\xff")), 0x81, "UTF-8"},
	{5, publish5("\x01\x02"), 0x82, "0 or 1"},
	{5, publish5("\x09", field(""), "\x09", field("")), 0x82, "twice"},
	{5, publish5("\x0b\x01"), 0x82, "Subscription Identifier"},
	{5, publish5("\x00"), 0x81, "0x00"},
	{5, publish5("\xff"), 0x81, "0xff"},
	{5, publish5("\x08", field("")), 0x82, "Response Topic"},
	{5, publish5("\x23\x00\x00"), 0x94, "not 0"},
	{5, publish5("\x23\x00\x41"), 0x94, "not 65"},

	{4, packet(0x40, "\x00"), 0x81, "cut short"},
	{4, packet(0x40, "\x00\x00"), 0x82, "packet id"},
	{4, packet(0x40, id1, "\x00"), 0x81, "after its last"},
	{4, packet(0x6A, id1), 0x81, "flags"},
	{3, packet(0x60, id1), 0x81, "flags"},
	{5, packet(0x40, id1, "\x01"), 0x82, "reason code"},
	{5, packet(0x70, id1, "\x80"), 0x82, "reason code"},
	{5, packet(0x50, id1, "\x00", sized(), "x"), 0x81, "after its last"},
	{5, packet(0x50, id1, "\x00", sized("\x01\x01")), 0x81, "0x01"},

	{4, packet(0x82), 0x82, "no filter"},
	{4, packet(0x82, id1), 0x82, "no filter"},
	{4, packet(0x82, "\x00\x00", field("t"), "\x00"), 0x82, "packet id"},
	{4, packet(0x8A, id1, field("t"), "\x00"), 0x81, "flags"},
	{4, packet(0x82, id1, field("t"), "\x04"), 0x81, "reserved"},
	{4, packet(0x82, id1, field("\xff"), "\x00"), 0x81, "UTF-8"},
	{5, packet(0x82, id1, sized(), field("t")), 0x81, "cut short"},
	{5, packet(0x82, id1, sized(), field("t"), "\x00", field("u"), "\x40"), 0x81, "reserved"},
	{5, packet(0x82, id1, sized(), field("t"), "\x03"), 0x82, "QoS 3"},
	{5, packet(0x82, id1, sized(), field("$share/g/t"), "\x04"), 0x82, "No Local"},
	{5, packet(0x82, id1, sized("\x0b\x01\x0b\x02"), field("t"), "\x00"), 0x82, "twice"},
	{5, packet(0x82, id1, sized("\x0b\x81\x00"), field("t"), "\x00"), 0x81, "cannot be read"},
	{5, packet(0xA2, id1, sized("\x0b\x01"), field("t")), 0x81, "0x0b"},
	{4, packet(0xA2, id1, field("t"), "\x00"), 0x81, "cut short"},

	{4, packet(0xE0, "\x00"), 0x81, "after its last"},
	{5, packet(0xE0, "\x01"), 0x82, "reason code"},
	{5, packet(0xE0, "\x00\x01"), 0x81, "wrong length"},
	{5, packet(0xF1), 0x81, "an AUTH cannot"},
	{4, packet(0xA2, id1), 0x82, "an UNSUBSCRIBE has no filter"},
	{5, packet(0xA2, id1, sized(), field("a+")), 0x81, `malformed filter "a+"`},
	{5, packet(0x82, id1, sized("\x0b\x00"), field("t"), "\x00"), 0x82, "Subscription Identifier cannot be 0"},
}

func TestAFaultHasItsCodeAndNamesItsCause(t *testing.T) {
	for _, c := range faults {
		var pk packets.Packet
		err := decode(t, &pk, c.version, c.packet)
		if f, ok := errors.AsType[codec.Fault](err); !ok || f.Code != c.code || !strings.Contains(f.Reason, c.says) {
			t.Errorf("level %d, %q: got %#02x %v; want %#02x, saying %q",
				c.version, c.packet, f.Code, err, c.code, c.says)
		}
	}
}

func TestWhichFaultyConnectsAreAnswered(t *testing.T) {
	for text, want := range map[string]string{
		packet(0xC0):                      "",
		connect(4, 3, field("")):          "",
		connect(6, 2):                     "\x20\x02\x00\x01",
		connect(5, 3, sized(), field("")): "\x20\x03\x00\x81\x00",
	} {
		var pk packets.Packet
		var answer []byte
		if err := decode(t, &pk, 0, text); codec.Answerable(err) {
			f, _ := errors.AsType[codec.Fault](err)
			answer = codec.Peer{Version: pk.ProtocolVersion, MaxPacket: 5}.AppendRefusal(nil, f)
		}
		if string(answer) != want {
			t.Errorf("%q: answered %q, want %q", text, answer, want)
		}
	}
}

var accepted = []struct {
	name    string
	version byte
	packet  string
	holds   func(*packets.Packet) bool
}{
	{"an empty will and password",
		0, connect(4, 0xC6, field(""), field("t"), field(""), field("u"), field("")), func(pk *packets.Packet) bool {
			return pk.Connect.WillFlag && pk.Connect.WillTopic == "t" && string(pk.Connect.Username) == "u"
		}},
	{"a password alone", 0, connect(5, 0x42, sized(), field(""), field("\xff")), func(pk *packets.Packet) bool {
		return string(pk.Connect.Password) == "\xff"
	}},
	{"3.1 with no user after all", 0, connect(3, 0xC2, field("id")), func(pk *packets.Packet) bool {
		return pk.Connect.ClientIdentifier == "id" && !pk.Connect.UsernameFlag && !pk.Connect.PasswordFlag
	}},
	{"3.1 with no password after all", 0, connect(3, 0xC2, field("id"), field("u")), func(pk *packets.Packet) bool {
		return string(pk.Connect.Username) == "u" && !pk.Connect.PasswordFlag
	}},
	{"3.1 with flags for no will", 0, connect(3, 0x2A, field("id")), func(pk *packets.Packet) bool {
		return !pk.Connect.WillRetain && pk.Connect.WillQos == 0
	}},
	{"a bridge", 0, connect(0x84, 2, field("id")), func(pk *packets.Packet) bool { return pk.ProtocolVersion == 4 }},
	{"an old bridge", 0, connect(0x83, 2, field("id")), func(pk *packets.Packet) bool {
		return pk.ProtocolVersion == 3
	}},
	{"two User Properties", 0, connect5(user, user), func(pk *packets.Packet) bool {
		return len(pk.Properties.User) == 2
	}},
	{"a will's properties", 0, will5("\x18\x00\x00\x00\x07", user), func(pk *packets.Packet) bool {
		return pk.Connect.WillProperties.WillDelayInterval == 7
	}},
	{"a publish", 4, packet(0x3B, field("t"), id1, "x"), func(pk *packets.Packet) bool {
		return pk.FixedHeader == packets.FixedHeader{Type: 3, Qos: 1, Dup: true, Retain: true, Remaining: 6} &&
			pk.PacketID == 1 && string(pk.Payload) == "x"
	}},
	{"a request", 5, publish5("\x08", field("r"), "\x09", field("c")), func(pk *packets.Packet) bool {
		return pk.Properties.ResponseTopic == "r" && string(pk.Properties.CorrelationData) == "c" &&
			string(pk.Payload) == "x" && pk.ProtocolVersion == 5
	}},
	{"an alias alone", 5, packet(0x30, field(""), sized("\x23\x00\x40")), func(pk *packets.Packet) bool {
		return pk.Properties.TopicAlias == 64
	}},
	{"a long form of length", 4, "\xc0\x80\x00", func(pk *packets.Packet) bool {
		return pk.FixedHeader.Type == packets.Pingreq
	}},
	{"a refusing PUBREC", 5, packet(0x50, id1, "\x97", sized("\x1f", field("full"))), func(pk *packets.Packet) bool {
		return pk.ReasonCode == 0x97 && pk.Properties.ReasonString == "full"
	}},
	{"3.1's repeated SUBSCRIBE", 3, packet(0x8A, id1, field("t"), "\x02"), func(pk *packets.Packet) bool {
		return pk.Filters[0].Qos == 2
	}},
	{"3.1's repeated UNSUBSCRIBE", 3, packet(0xAA, id1, field("t")), func(pk *packets.Packet) bool {
		return pk.Filters[0].Filter == "t"
	}},
	{"3.1's repeated PUBREL", 3, packet(0x6A, id1), func(pk *packets.Packet) bool { return pk.PacketID == 1 }},
	{"3.1's PUBACK with a QoS", 3, packet(0x42, id1), func(pk *packets.Packet) bool { return pk.PacketID == 1 }},
	{"every option, and a filter for the SUBACK to refuse",
		5, packet(0x82, id1, sized(), field("a+"), "\x2d"), func(pk *packets.Packet) bool {
			return reflect.DeepEqual(pk.Filters,
				packets.Subscriptions{
					{Filter: "a+", Qos: 1, NoLocal: true, RetainAsPublished: true, RetainHandling: 2},
				})
		}},
	{"a reason code alone", 5, packet(0xE0, "\x04"), func(pk *packets.Packet) bool { return pk.ReasonCode == 4 }},
	{"a new expiry", 5, packet(0xE0, "\x00", sized("\x11\x00\x00\x00\x09")), func(pk *packets.Packet) bool {
		return pk.Properties.SessionExpiryInterval == 9
	}},
}

func TestWhatMQTTAllowsIsRead(t *testing.T) {
	for _, c := range accepted {
		var pk packets.Packet
		if err := decode(t, &pk, c.version, c.packet); err != nil || !c.holds(&pk) {
			t.Errorf("%s: got %v, %+v", c.name, err, pk)
		}
	}
}

func TestIsBridge(t *testing.T) {
	for text, want := range map[string]bool{
		connect(0x83, 2):     true,
		connect(0x84, 2):     true,
		connect(4, 2):        false,
		connect(0x85, 2):     false,
		packet(0x10, "\x00"): false,
	} {
		if got := codec.IsBridge([]byte(text), 2); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestWhatIsForwarded(t *testing.T) {
	const expiry, empty = "\x02\x00\x00\x01\x00", "\x03\x00\x00\x09\x00\x00"
	for _, c := range []struct {
		packet, want string
		expiry       uint32
		expires      bool
	}{
		{publish5(), "", 0, false},
		{publish5("\x23\x00\x01", "\x02\x00\x00\x00\x00"), "", 0, true},
		{
			packet(0x32, field("t"), id1, sized(user, expiry, empty, "\x23\x00\x01", user)),
			user + empty + user,
			256,
			true,
		},
		{will5("\x18\x00\x00\x00\x07", empty, expiry), empty, 256, true},
		{connect5(user), "", 0, false},
	} {
		forwarded, data := codec.Forwarded, []byte(c.packet)
		if data[0] == 0x10 {
			forwarded = codec.WillForwarded
		}
		got, expiry, expires := forwarded(data, 2)
		clear(data)
		if string(got) != c.want || (got == nil) != (c.want == "") || expiry != c.expiry || expires != c.expires {
			t.Errorf("%q: got %q, %d, %v", c.packet, got, expiry, expires)
		}
	}
}

var hotPackets = []struct {
	name    string
	version byte
	packet  []byte
}{
	{"PUBLISH/3.1.1", 4, []byte(packet(0x32, field("plant/line4/oven"), id1, `["done"]`))},
	{"PUBLISH/5", 5, []byte(packet(0x32, field("plant/line4/oven"), id1, sized(), `["done"]`))},
	{"PUBACK/3.1.1", 4, []byte(packet(0x40, id1))},
	{"PUBACK/5", 5, []byte(packet(0x40, id1, "\x00", sized()))},
}

func TestTheCommonPacketsAllocateNothing(t *testing.T) {
	pk, out := new(packets.Packet), make([]byte, 0, 100)
	for _, c := range hotPackets {
		peer := codec.Peer{Version: c.version}
		allocations := testing.AllocsPerRun(100, func() {
			if err := codec.Decode(pk, c.version, c.packet, 2); err != nil {
				t.Fatal(err)
			}
			peer.AppendAck(out, packets.Puback, pk.PacketID, packets.CodeSuccess)
			peer.AppendPublishHead(out, &codec.Publish{Topic: pk.TopicName, QoS: 1, ID: 1, Expiry: 1})
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", c.name, allocations)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, c := range hotPackets {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			var pk packets.Packet
			for b.Loop() {
				_ = codec.Decode(&pk, c.version, c.packet, 2)
			}
		})
	}
}

// FuzzDecode holds that no packet makes anything panic, is changed, or shows
// through the next one, and that a PUBLISH survives being passed on.
func FuzzDecode(f *testing.F) {
	for _, c := range faults {
		f.Add(c.version, []byte(c.packet))
	}
	for _, c := range accepted {
		f.Add(c.version, []byte(c.packet))
	}
	f.Fuzz(func(t *testing.T, version byte, data []byte) {
		header, size, err := codec.Frame(data)
		if err != nil || size == 0 || size > len(data) || version != 0 && (version < 3 || version > 5) {
			return
		}
		data = data[:size]
		before := bytes.Clone(data)
		codec.IsBridge(data, header)
		var pk packets.Packet
		err = codec.Decode(&pk, version, data, header)
		if _, isFault := errors.AsType[codec.Fault](err); err != nil &&
			(!isFault || strings.HasPrefix(err.Error(), "the packet cannot be read")) {
			t.Fatal(err)
		}
		switch {
		case !bytes.Equal(data, before):
			t.Fatal("the packet was changed")
		case err != nil || pk.ProtocolVersion != 5:
		case version == 0:
			codec.WillForwarded(data, header)
		case pk.FixedHeader.Type == packets.Publish && pk.TopicName != "":
			expectPassedOn(t, &pk, data, header)
		}

		var fresh packets.Packet
		if errors.Join(decode(t, &pk, 5, "\xc0\x00"), decode(t, &fresh, 5, "\xc0\x00")) != nil ||
			!reflect.DeepEqual(pk, fresh) {
			t.Fatalf("the next packet is read as %+v", pk)
		}
	})
}

func expectPassedOn(t *testing.T, pk *packets.Packet, data []byte, header int) {
	m := codec.Publish{Topic: pk.TopicName, PayloadSize: len(pk.Payload), ID: pk.PacketID, QoS: pk.FixedHeader.Qos}
	m.Properties, m.Expiry, _ = codec.Forwarded(data, header)
	got := readAsClient(t, 5, append(codec.Peer{Version: 5}.AppendPublishHead(nil, &m), pk.Payload...))
	want := pk.Properties
	want.TopicAlias, want.TopicAliasFlag = 0, false
	if got.TopicName != pk.TopicName || !bytes.Equal(got.Payload, pk.Payload) ||
		!reflect.DeepEqual(got.Properties, want) {
		t.Fatalf("passed on as %+v", got)
	}
}
