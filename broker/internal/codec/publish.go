package codec

import (
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"
)

// A Publish is a PUBLISH for one subscriber, less its payload. Many subscribers
// can share that, so the caller writes it after the head.
type Publish struct {
	Topic           string
	Properties      []byte // encoded, as [Forwarded] and [CorrelationProperty] give them
	SubscriptionIDs []byte // encoded by [AppendSubscriptionID]
	PayloadSize     int
	Expiry          uint32 // the seconds that are left; 0 if it never expires
	ID              uint16
	QoS             byte
	Retain          bool
	Duplicate       bool
}

func (m *Publish) propertiesSize() int {
	size := len(m.Properties) + len(m.SubscriptionIDs)
	if m.Expiry > 0 {
		size += 1 + 4
	}
	return size
}

func (p Peer) remainingLength(m *Publish) int {
	size := 2 + len(m.Topic) + m.PayloadSize
	if m.QoS > 0 {
		size += 2
	}
	if p.Version == 5 {
		size += withLength(m.propertiesSize())
	}
	return size
}

// PublishSize returns the size of the whole packet, with its payload.
func (p Peer) PublishSize(m *Publish) int { return 1 + withLength(p.remainingLength(m)) }

// AppendPublishHead appends all of a PUBLISH but its payload.
func (p Peer) AppendPublishHead(out []byte, m *Publish) []byte {
	out, properties := p.AppendPublishStart(out, m)
	return append(out, properties...)
}

// AppendPublishStart is AppendPublishHead, but leaves it to the caller to write
// the properties that it returns, which may be as large as a payload.
func (p Peer) AppendPublishStart(out []byte, m *Publish) (_, properties []byte) {
	first := packets.Publish<<4 | m.QoS<<1
	if m.Retain {
		first |= flagRetain
	}
	if m.Duplicate && m.QoS > 0 {
		first |= flagDuplicate
	}
	out = appendVarint(append(out, first), p.remainingLength(m))
	out = appendField(out, m.Topic)
	if m.QoS > 0 {
		out = binary.BigEndian.AppendUint16(out, m.ID)
	}
	if p.Version < 5 {
		return out, nil
	}
	out = append(appendVarint(out, m.propertiesSize()), m.SubscriptionIDs...)
	if m.Expiry > 0 {
		out = binary.BigEndian.AppendUint32(append(out, packets.PropMessageExpiryInterval), m.Expiry)
	}
	return out, m.Properties
}

// AppendSubscriptionID appends a Subscription Identifier, or nothing for 0.
func AppendSubscriptionID(out []byte, id int) []byte {
	if id == 0 {
		return out
	}
	return appendVarint(append(out, packets.PropSubscriptionIdentifier), id)
}

// CorrelationProperty encodes Correlation Data. It returns nil for nil, which is
// how a decoded packet shows that it had none.
func CorrelationProperty(data []byte) []byte {
	if data == nil {
		return nil
	}
	return appendField(append(make([]byte, 0, 3+len(data)), packets.PropCorrelationData), data)
}
