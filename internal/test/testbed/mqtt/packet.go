package mqtt

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

// The packet types.
const (
	Connect byte = iota + 1
	Connack
	Publish
	Puback
	Pubrec
	Pubrel
	Pubcomp
	Subscribe
	Suback
	Unsubscribe
	Unsuback
	Pingreq
	Pingresp
	Disconnect
)

// The MQTT 5 properties that tests look at.
const (
	MessageExpiry     byte = 0x02
	ContentType       byte = 0x03
	ResponseTopic     byte = 0x08
	CorrelationData   byte = 0x09
	SubscriptionID    byte = 0x0B
	SessionExpiry     byte = 0x11
	AssignedClientID  byte = 0x12
	WillDelay         byte = 0x18
	ReasonString      byte = 0x1F
	ReceiveMaximum    byte = 0x21
	TopicAliasMaximum byte = 0x22
	TopicAlias        byte = 0x23
	UserProperty      byte = 0x26
	MaximumPacketSize byte = 0x27
)

// A Packet is a type, its flags, and all that follows the length.
type Packet struct {
	Type, Flags byte
	Body        []byte
}

// Bytes returns the packet as it travels.
func (p Packet) Bytes() []byte {
	return append(binary.AppendUvarint([]byte{p.Type<<4 | p.Flags}, uint64(len(p.Body))), p.Body...)
}

func readPacket(r *bufio.Reader) (Packet, error) {
	first, err := r.ReadByte()
	if err != nil {
		return Packet{}, err
	}
	length, err := binary.ReadUvarint(r)
	if err != nil {
		return Packet{}, err
	}
	p := Packet{first >> 4, first & 15, make([]byte, length)}
	_, err = io.ReadFull(r, p.Body)
	return p, err
}

// Uint16 encodes a two-byte integer.
func Uint16(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

// Uint32 encodes a four-byte integer.
func Uint32(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

// String encodes text or binary data, after its length.
func String(s string) []byte { return append(Uint16(uint16(len(s))), s...) }

// Properties map an identifier to its encoded value. Of one that repeats, the
// values are joined.
type Properties map[byte][]byte

// Text returns a string or binary property, or "" if it is absent.
func (ps Properties) Text(id byte) string {
	if len(ps[id]) < 2 {
		return ""
	}
	return string(ps[id][2:])
}

func (ps Properties) encode() []byte {
	var all []byte
	for id, value := range ps {
		all = append(append(all, id), value...)
	}
	return append(binary.AppendUvarint(nil, uint64(len(all))), all...)
}

func cutProperties(body []byte) (ps Properties, rest []byte) {
	if len(body) == 0 {
		return nil, nil
	}
	length, n := binary.Uvarint(body)
	all, rest := body[n:n+int(length)], body[n+int(length):]
	for ps = (Properties{}); len(all) > 0; {
		id, size := all[0], valueSize(all[0], all[1:])
		ps[id], all = slices.Concat(ps[id], all[1:1+size]), all[1+size:]
	}
	return ps, rest
}

func valueSize(id byte, value []byte) int {
	text := func(at int) int { return at + 2 + int(binary.BigEndian.Uint16(value[at:])) }
	switch id {
	case 0x01, 0x17, 0x19, 0x24, 0x25, 0x28, 0x29, 0x2A:
		return 1
	case 0x13, ReceiveMaximum, TopicAliasMaximum, TopicAlias:
		return 2
	case MessageExpiry, SessionExpiry, WillDelay, MaximumPacketSize:
		return 4
	case SubscriptionID:
		_, n := binary.Uvarint(value)
		return n
	case UserProperty:
		return text(text(0))
	}
	return text(0)
}

// A Message is a PUBLISH, or a will.
type Message struct {
	Topic      string
	Payload    string
	QoS        byte
	Retain     bool
	Dup        bool
	ID         uint16 // chosen by the client if 0
	Properties Properties
}

// Packet encodes the message for a protocol version.
func (m Message) Packet(version byte) Packet {
	p := Packet{Publish, bit(m.Dup)<<3 | m.QoS<<1 | bit(m.Retain), String(m.Topic)}
	if m.QoS > 0 {
		p.Body = append(p.Body, Uint16(m.ID)...)
	}
	if version == 5 {
		p.Body = append(p.Body, m.Properties.encode()...)
	}
	p.Body = append(p.Body, m.Payload...)
	return p
}

func decodeMessage(p Packet, version byte) Message {
	end := 2 + int(binary.BigEndian.Uint16(p.Body))
	m := Message{Topic: string(p.Body[2:end]), QoS: p.Flags >> 1 & 3, Retain: p.Flags&1 != 0, Dup: p.Flags&8 != 0}
	rest := p.Body[end:]
	if m.QoS > 0 {
		m.ID, rest = binary.BigEndian.Uint16(rest), rest[2:]
	}
	if version == 5 {
		m.Properties, rest = cutProperties(rest)
	}
	m.Payload = string(rest)
	return m
}

// An Ack is a PUBACK, or a PUBREC.
type Ack struct {
	ID         uint16
	Code       byte
	Properties Properties
}

func decodeAck(p Packet) Ack {
	a := Ack{ID: binary.BigEndian.Uint16(p.Body)}
	if len(p.Body) > 2 {
		a.Code = p.Body[2]
		a.Properties, _ = cutProperties(p.Body[3:])
	}
	return a
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
