package broker

import (
	"bytes"
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// shortcut acts on the next packet if it is a valid PUBLISH or PUBACK that has
// arrived whole. Those are nearly all of the traffic, and mochi's way to the same
// calls copies each twice, and its 800-byte Packet a dozen times: a quarter of a
// wait's cost. Anything else, faults included, is left to mochi.
func (c *conn) shortcut() bool {
	kind := c.unread[0] >> 4
	if kind != packets.Publish && kind != packets.Puback || !c.frames.betweenPackets() || c.kicked.Load() != nil {
		return false
	}
	const longestHeader = 5
	length, lengthSize := binary.Uvarint(c.unread[1:min(len(c.unread), longestHeader)])
	start := 1 + lengthSize
	end := start + int(length)
	if lengthSize <= 0 || end > len(c.unread) || limits.Bytes(end) > c.server.limits().MaxPacketSize {
		return false
	}
	pk := packets.Packet{ProtocolVersion: c.client.Properties.ProtocolVersion, FixedHeader: packets.FixedHeader{Remaining: int(length)}}
	switch body := c.unread[start:end]; {
	case pk.FixedHeader.Decode(c.unread[0]) != nil:
		return false
	case kind == packets.Puback && pk.PubackDecode(body) == nil:
		c.session.acknowledged(kind, pk.PacketID, pk.ReasonCode)
	case kind == packets.Publish && pk.PublishDecode(bytes.Clone(body)) == nil && pk.PublishValidate(0) == packets.CodeSuccess:
		c.publish(&pk)
	default:
		return false
	}
	c.unread = c.unread[end:]
	return true
}
