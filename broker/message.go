package broker

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// largestPacket is what MQTT's length field can express.
const largestPacket = 1<<28 - 1

// A message is a PUBLISH on its way to subscribers, replies included.
type message struct {
	class      class.Class
	payload    wire.Payload
	properties []byte // of MQTT 5, encoded, and the same for every subscriber
	expires    time.Time
	qos        byte
	retain     bool
	reply      bool // queued for an offline session even at QoS 0

	lasting *message // made by keep
}

func newMessage(c class.Class, pk *packets.Packet) message {
	m := message{class: c, payload: wire.Payload{Shared: pk.Payload}, qos: pk.FixedHeader.Qos, retain: pk.FixedHeader.Retain}
	p := &pk.Properties
	if p.MessageExpiryInterval > 0 {
		m.expires = time.Now().Add(time.Duration(p.MessageExpiryInterval) * time.Second)
	}
	if p.PayloadFormatFlag || p.ContentType != "" || p.ResponseTopic != "" || p.CorrelationData != nil || p.User != nil {
		forwarded := packets.Properties{
			PayloadFormat: p.PayloadFormat, PayloadFormatFlag: p.PayloadFormatFlag, ContentType: p.ContentType,
			ResponseTopic: p.ResponseTopic, CorrelationData: p.CorrelationData, User: p.User,
		}
		var encoded bytes.Buffer
		forwarded.Encode(packets.Publish, packets.Mods{AllowResponseInfo: true}, &encoded, 0)
		_, lengthSize := binary.Uvarint(encoded.Bytes())
		m.properties = encoded.Bytes()[lengthSize:]
	}
	const slack = 64
	if pk.FixedHeader.Remaining > len(pk.TopicName)+len(pk.Payload)+slack { // they would keep the whole packet alive
		m.class, _ = class.FromTopic(strings.Clone(pk.TopicName))
		m.payload.Shared = slices.Clone(pk.Payload)
	}
	return m
}

// keep returns a copy that queues may hold, and share. Most messages go straight
// into a connection's buffer, and never need one.
func (m *message) keep() *message {
	if m.lasting == nil {
		kept := *m
		kept.payload.Before, kept.payload.After = slices.Clone(m.payload.Before), slices.Clone(m.payload.After)
		m.lasting, kept.lasting = &kept, &kept
	}
	return m.lasting
}

func (m *message) expired() bool { return !m.expires.IsZero() && time.Until(m.expires) <= 0 }

// An envelope is what differs between the subscribers of one message.
type envelope struct {
	subscriptionIDs []byte // encoded as properties
	id              uint16
	qos             byte
	retain          bool
	duplicate       bool
}

// maxExpirySize is the Message Expiry Interval, with its identifier.
const maxExpirySize = 5

func (m *message) propertiesSize(e *envelope) int {
	size := len(m.properties) + len(e.subscriptionIDs)
	if !m.expires.IsZero() {
		size += maxExpirySize
	}
	return size
}

// remainingLength returns the size of the packet, less its fixed header.
func (m *message) remainingLength(e *envelope, v5 bool) int {
	size := 2 + len(m.class.Topic()) + m.payload.Len()
	if e.qos > 0 {
		size += 2
	}
	if v5 {
		size += withLength(m.propertiesSize(e))
	}
	return size
}

func (m *message) packetSize(e *envelope, v5 bool) int {
	return 1 + withLength(m.remainingLength(e, v5))
}

// withLength adds to a size the bytes that MQTT needs to state it.
func withLength(size int) int {
	total := size + 1
	for ; size >= 0x80; size >>= 7 {
		total++
	}
	return total
}

// appendHeader writes the packet up to the properties that all subscribers share.
// mochi's encoder would copy the whole payload for each of them.
func (m *message) appendHeader(out []byte, e *envelope, v5 bool) []byte {
	first := packets.Publish<<4 | e.qos<<1
	if e.retain {
		first |= 1
	}
	if e.duplicate {
		first |= 8
	}
	out = binary.AppendUvarint(append(out, first), uint64(m.remainingLength(e, v5)))
	out = append(binary.BigEndian.AppendUint16(out, uint16(len(m.class.Topic()))), m.class.Topic()...)
	if e.qos > 0 {
		out = binary.BigEndian.AppendUint16(out, e.id)
	}
	if !v5 {
		return out
	}
	out = append(binary.AppendUvarint(out, uint64(m.propertiesSize(e))), e.subscriptionIDs...)
	if !m.expires.IsZero() {
		seconds := max(1, math.Ceil(time.Until(m.expires).Seconds()))
		out = binary.BigEndian.AppendUint32(append(out, packets.PropMessageExpiryInterval), uint32(min(seconds, math.MaxUint32)))
	}
	return out
}

// A body is what follows the header, in pieces.
type body [4][]byte

func (m *message) body(v5 bool) body {
	b := body{nil, m.payload.Before, m.payload.Shared, m.payload.After}
	if v5 {
		b[0] = m.properties
	}
	return b
}

// move appends at most room bytes to out, and reports whether they were the last.
func (b *body) move(out []byte, room int) (_ []byte, done bool) {
	for i, piece := range b {
		n := min(len(piece), room)
		if out, b[i], room = append(out, piece[:n]...), piece[n:], room-n; n < len(piece) {
			return out, false
		}
	}
	return out, true
}

// acknowledgement encodes a PUBACK, PUBREC, PUBREL or PUBCOMP that reports success.
func acknowledgement(kind byte, id uint16) [4]byte {
	first := kind << 4
	if kind == packets.Pubrel {
		first |= 2
	}
	return [4]byte{first, 2, byte(id >> 8), byte(id)}
}
