package codec

import (
	"slices"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"
)

// TopicAliasMaximum is the highest Topic Alias that a client may use.
const TopicAliasMaximum = 64

// The flags of a fixed header.
const (
	flagRetain    = 0b0001
	flagQoS1      = 0b0010
	flagsQoS      = 0b0110
	flagDuplicate = 0b1000
)

// Decode reads one whole packet from a client into pk, and checks it. The size
// of its header is the one that [Frame] gave. Nothing is copied: the strings and
// slices in pk alias packet. pk may hold the packet before, from any connection.
//
// version is 0 for a connection's first packet, which must be its CONNECT, and
// from then on the pk.ProtocolVersion that this left: 3, 4 or 5.
//
// A PUBLISH has an empty topic only if it has a Topic Alias.
func Decode(pk *packets.Packet, version byte, packet []byte, header int) (err error) {
	defer func() { // no packet is known to get this far, but one client must never stop the rest
		if cause := recover(); cause != nil {
			err = malformed("the packet cannot be read: %v", cause)
		}
	}()
	first, body := packet[0], slices.Clip(packet[header:])
	kind := first >> 4
	reset(pk)
	pk.FixedHeader = packets.FixedHeader{Type: kind, Remaining: len(body)}
	pk.ProtocolVersion = version

	if version == 0 {
		return decodeConnect(pk, first, header, body)
	}
	if version == 3 {
		first = withoutUnusedFlags(first)
	}
	if pk.FixedHeader.Decode(first) != nil {
		return flagsFault(first)
	}
	if err := checkLength(version, header, body); err != nil {
		return err
	}
	switch kind {
	case packets.Publish:
		return decodePublish(pk, body)
	case packets.Puback, packets.Pubrec, packets.Pubrel, packets.Pubcomp:
		return decodeAck(pk, body)
	case packets.Subscribe, packets.Unsubscribe:
		return decodeFilters(pk, body)
	case packets.Disconnect:
		return decodeReason(pk, body)
	case packets.Pingreq:
		if len(body) > 0 {
			return malformed("a PINGREQ has no body")
		}
		return nil
	case packets.Connect:
		return violation("a connection has only one CONNECT")
	}
	return violation("this broker takes no %s from a client", packetNames[kind])
}

// reset clears what the packet before may have set. Most of a Packet is for CONNECT alone.
func reset(pk *packets.Packet) {
	if pk.FixedHeader.Type == packets.Connect {
		*pk = packets.Packet{}
		return
	}
	if pk.ProtocolVersion == 5 {
		pk.Properties = packets.Properties{}
	}
	pk.TopicName, pk.Payload, pk.Filters = "", nil, nil
	pk.PacketID, pk.ReasonCode = 0, 0
}

// withoutUnusedFlags clears the flags that MQTT 3.1 ignores and later versions
// reserve. In 3.1, a SUBSCRIBE, UNSUBSCRIBE or PUBREL that is sent again has DUP.
func withoutUnusedFlags(first byte) byte {
	switch first >> 4 {
	case packets.Publish:
		if first&flagsQoS != 0 {
			return first
		}
		return first &^ flagDuplicate
	case packets.Subscribe, packets.Unsubscribe, packets.Pubrel:
		return first &^ (flagDuplicate | flagRetain)
	}
	return first &^ (flagDuplicate | flagsQoS | flagRetain)
}

func flagsFault(first byte) error {
	switch kind := first >> 4; {
	case kind != packets.Publish:
		return malformed("%s cannot have the flags %04b", onePacket(kind), first&0x0F)
	case first&flagsQoS == flagsQoS:
		return malformed("a PUBLISH cannot have QoS 3")
	}
	return violation("a PUBLISH at QoS 0 cannot be a duplicate")
}

func checkLength(version byte, header int, body []byte) error {
	if version == 5 && header != 1+varintSize(len(body)) {
		return malformed("a packet's length is not in its shortest form")
	}
	return nil
}

// decodePublish has mochi read the packet as 3.1.1, and then the properties if
// there are any. Read as MQTT 5, each PUBLISH would cost an allocation.
func decodePublish(pk *packets.Packet, body []byte) error {
	version := pk.ProtocolVersion
	pk.ProtocolVersion = 4
	err := pk.PublishDecode(body)
	pk.ProtocolVersion = version
	if err != nil {
		return malformed("a PUBLISH is cut short, or its topic is not UTF-8 without NULs")
	}
	if version == 5 {
		pk.Payload, err = decodeProperties(pk, pk.Payload)
		if err != nil {
			return err
		}
	}
	switch {
	case pk.FixedHeader.Qos > 0 && pk.PacketID == 0:
		return noPacketID(packets.Publish)
	case pk.TopicName == "" && !pk.Properties.TopicAliasFlag:
		return violation("a PUBLISH has no topic")
	case hasWildcard(pk.TopicName):
		return violation("a PUBLISH cannot have a wildcard in its topic, as %.80q does", pk.TopicName)
	}
	return nil
}

func hasWildcard(topic string) bool {
	return strings.IndexByte(topic, '+') >= 0 || strings.IndexByte(topic, '#') >= 0
}

func noPacketID(kind byte) error {
	return violation("%s needs a packet id other than 0", onePacket(kind))
}

// decodeAck reads a PUBACK, PUBREC, PUBREL or PUBCOMP, which all have one form.
func decodeAck(pk *packets.Packet, body []byte) error {
	const idSize = 2
	pk.FixedHeader.Remaining = idSize // so that mochi stops after it
	err := pk.PubackDecode(body)
	pk.FixedHeader.Remaining = len(body)
	switch {
	case err != nil:
		return malformed("%s is cut short", onePacket(pk.FixedHeader.Type))
	case pk.PacketID == 0:
		return noPacketID(pk.FixedHeader.Type)
	}
	return decodeReason(pk, body[idSize:])
}

// decodeReason reads the optional reason code and properties that end an
// acknowledgement or a DISCONNECT. mochi misses a DISCONNECT's code if it stands alone.
func decodeReason(pk *packets.Packet, rest []byte) (err error) {
	kind := pk.FixedHeader.Type
	if pk.ProtocolVersion == 5 && len(rest) > 0 {
		pk.ReasonCode, rest = rest[0], rest[1:]
		if !validReason(kind, pk.ReasonCode) {
			return violation("%s cannot have the reason code %#02x", onePacket(kind), pk.ReasonCode)
		}
		if len(rest) > 0 {
			rest, err = decodeProperties(pk, rest)
		}
	}
	if err == nil && len(rest) > 0 {
		return surplus(kind, len(rest))
	}
	return err
}

func surplus(kind byte, size int) error {
	return malformed("%s goes on for %d bytes after its last field", onePacket(kind), size)
}
