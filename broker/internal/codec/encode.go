package codec

import (
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"
)

// A Peer is what a client can take. Its methods append one packet each, and
// leave out a Reason String that does not fit or is not wanted.
type Peer struct {
	Version       byte
	MaxPacket     int  // its Maximum Packet Size; 0 if it gave none
	NoProblemInfo bool // it wants no Reason String in an acknowledgement
}

// fits reports whether the client takes a packet with these fields, and
// properties of this size after them.
func (p Peer) fits(fields, properties int) bool {
	return p.MaxPacket == 0 || 1+withLength(fields+withLength(properties)) <= p.MaxPacket
}

// appendPacket appends an MQTT 5 packet that ends in its properties.
func appendPacket(out []byte, first byte, fields, properties []byte) []byte {
	out = appendVarint(append(out, first), len(fields)+withLength(len(properties)))
	out = appendVarint(append(out, fields...), len(properties))
	return append(out, properties...)
}

// explanation returns a failure's words as a property, or nil.
func (p Peer) explanation(fields []byte, reason packets.Code) []byte {
	if reason.Code < unspecified || reason.Reason == "" {
		return nil
	}
	property := appendField([]byte{packets.PropReasonString}, reasonString(reason.Reason))
	if !p.fits(len(fields), len(property)) {
		return nil
	}
	return property
}

// AppendAck appends a PUBACK, PUBREC, PUBREL or PUBCOMP. Before MQTT 5 they have
// no reason, so each says that all went well.
func (p Peer) AppendAck(out []byte, kind byte, id uint16, reason packets.Code) []byte {
	first := kind << 4
	if kind == packets.Pubrel {
		first |= flagQoS1
	}
	if p.Version < 5 || reason.Code == packets.CodeSuccess.Code {
		return append(out, first, 2, byte(id>>8), byte(id))
	}
	fields := []byte{byte(id >> 8), byte(id), nearestReason(kind, reason.Code)}
	if why := p.explanation(fields, reason); why != nil && !p.NoProblemInfo {
		return appendPacket(out, first, fields, why)
	}
	return append(append(out, first, byte(len(fields))), fields...)
}

// AppendSubAck appends a SUBACK or an UNSUBACK. The codes are those of MQTT 5,
// one for each filter.
func (p Peer) AppendSubAck(out []byte, kind byte, id uint16, codes []byte) []byte {
	out = append(out, kind<<4)
	if p.Version == 5 {
		out = append(appendVarint(out, 3+len(codes)), byte(id>>8), byte(id), 0)
		return append(out, codes...)
	}
	if kind == packets.Unsuback {
		codes = nil
	}
	out = append(appendVarint(out, 2+len(codes)), byte(id>>8), byte(id))
	for _, code := range codes {
		out = append(out, min(code, unspecified))
	}
	return out
}

// TakesSubAck reports whether the client takes the answer to so many filters.
func (p Peer) TakesSubAck(filters int) bool { return p.fits(2+filters, 0) }

// AppendDisconnect appends a DISCONNECT, or nothing before MQTT 5.
func (p Peer) AppendDisconnect(out []byte, reason packets.Code) []byte {
	if p.Version < 5 {
		return out
	}
	fields := []byte{nearestReason(packets.Disconnect, reason.Code)}
	return appendPacket(out, packets.Disconnect<<4, fields, p.explanation(fields, reason))
}

// bareConnack is the size of an MQTT 5 CONNACK without properties.
const bareConnack = 5

// AppendRefusal appends a CONNACK that refuses, for a reason of MQTT 5, or nothing
// if the client takes no packet that large.
func (p Peer) AppendRefusal(out []byte, reason packets.Code) []byte {
	if p.Version < 5 {
		return append(out, packets.Connack<<4, 2, 0, returnCode(reason.Code))
	}
	fields := []byte{0, nearestReason(packets.Connack, reason.Code)}
	if !p.fits(len(fields), 0) {
		return out
	}
	return appendPacket(out, packets.Connack<<4, fields, p.explanation(fields, reason))
}

// A Connack is what a client is told when it is let in. What is zero is left out.
type Connack struct {
	SessionPresent bool
	AssignedID     string
	ReceiveMaximum uint16
	MaxPacket      uint32
	SessionExpiry  uint32 // in seconds; sent if ExpiryLowered
	ExpiryLowered  bool   // below what the client asked for
	NoAliases      bool   // it is not offered [TopicAliasMaximum]
}

// essentials returns the properties without which the client would be misled.
func (c *Connack) essentials() (properties []byte) {
	if c.AssignedID != "" {
		properties = appendField(append(properties, packets.PropAssignedClientID), c.AssignedID)
	}
	if c.ExpiryLowered {
		properties = binary.BigEndian.AppendUint32(append(properties, packets.PropSessionExpiryInterval),
			c.SessionExpiry)
	}
	return properties
}

// TakesConnack reports whether the client takes a CONNACK with all that it must be told.
func (p Peer) TakesConnack(c Connack) bool { return p.Version < 5 || p.fits(2, len(c.essentials())) }

// AppendConnack appends a CONNACK that accepts, and that the client takes.
// A client with no room for the broker's limits is not told them.
func (p Peer) AppendConnack(out []byte, c Connack) []byte {
	fields := []byte{0, packets.CodeSuccess.Code}
	if c.SessionPresent && p.Version != 3 { // 3.1 has no such flag
		fields[0] = 1
	}
	if p.Version < 5 {
		return append(append(out, packets.Connack<<4, 2), fields...)
	}
	properties := c.essentials()
	if c.ReceiveMaximum > 0 && p.fits(len(fields), len(properties)+3) {
		properties = binary.BigEndian.AppendUint16(append(properties, packets.PropReceiveMaximum), c.ReceiveMaximum)
	}
	if c.MaxPacket > 0 && p.fits(len(fields), len(properties)+5) {
		properties = binary.BigEndian.AppendUint32(append(properties, packets.PropMaximumPacketSize), c.MaxPacket)
	}
	if !c.NoAliases && p.fits(len(fields), len(properties)+3) {
		properties = binary.BigEndian.AppendUint16(append(properties, packets.PropTopicAliasMaximum), TopicAliasMaximum)
	}
	return appendPacket(out, packets.Connack<<4, fields, properties)
}

// AppendPingResp appends a PINGRESP.
func AppendPingResp(out []byte) []byte { return append(out, packets.Pingresp<<4, 0) }
