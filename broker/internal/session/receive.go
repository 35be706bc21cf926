package session

// This file takes a connection's packets in order, and hands each to what acts on it.

import (
	"errors"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// scratch is what a packet is decoded into. It is far too large to fill anew for each.
type scratch struct {
	packet    packets.Packet
	publish   Publish
	publishes int64
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Receive handles the packets in data, in order, and never waits. If one needs
// that, it returns the function that does, and how much of data it has used.
func (c *Connection) Receive(now time.Time, data []byte) (used int, slow func()) {
	in := scratches.Get().(*scratch)
	for used < len(data) && slow == nil && c.reason.Load() == nil {
		f, n, err := c.nextFrame(data[used:])
		used += n
		switch {
		case err != nil:
			c.fail(err)
		case f.assembled:
			slow = c.handleAssembled(in, now, f)
		case f.packet != nil:
			slow = c.handle(in, now, f)
		}
	}
	c.registry.pool.Stats.BytesIn.Add(int64(used))
	c.countPublishes(in)
	scratches.Put(in)
	if slow != nil {
		return used, slow
	}
	c.setPatience()
	if c.reason.Load() == nil && c.output.Overfull() != nil {
		return len(data), c.awaitRoom
	}
	return len(data), nil
}

func (c *Connection) countPublishes(in *scratch) {
	if in.publishes > 0 {
		c.registry.pool.Stats.PublishesIn.Add(in.publishes)
		c.session.publishes.Add(in.publishes)
		in.publishes = 0
	}
}

// handleAssembled takes a packet that came in pieces. A large one takes too long for the reader.
func (c *Connection) handleAssembled(in *scratch, now time.Time, f frame) (slow func()) {
	if len(f.packet) <= quickPacket {
		c.releaseFrame()
		return c.handle(in, now, f)
	}
	return func() {
		var in scratch
		if slow := c.handle(&in, now, f); slow != nil {
			c.registry.pool.Flush()
			slow()
		}
		c.countPublishes(&in)
		c.releaseFrame()
		c.setPatience()
	}
}

func (c *Connection) handle(in *scratch, now time.Time, f frame) (slow func()) {
	if c.version == 0 {
		return func() { c.connect(f) }
	}
	pk := &in.packet
	if err := codec.Decode(pk, c.version, f.packet, f.header); err != nil {
		c.fail(err)
		return nil
	}
	if len(pk.Filters) > 0 && c.version == 5 && !c.output.Peer.TakesSubAck(len(pk.Filters)) {
		c.fail(Because(packets.ErrPacketTooLarge,
			"the answer to %d filters would pass the client's Maximum Packet Size",
			len(pk.Filters)))
		return nil
	}
	if c.bridgeLeft != nil && c.followBridge(pk) {
		return nil
	}
	switch pk.FixedHeader.Type {
	case packets.Publish:
		in.publishes++
		return c.publish(in, now, f)
	case packets.Puback, packets.Pubrec, packets.Pubcomp:
		return c.acknowledged(pk.FixedHeader.Type, pk.PacketID, pk.ReasonCode)
	case packets.Pubrel:
		return c.release(pk.PacketID)
	case packets.Subscribe:
		return c.subscribe(pk)
	case packets.Unsubscribe:
		return c.unsubscribe(pk)
	case packets.Pingreq:
		c.output.Write(codec.AppendPingResp)
	case packets.Disconnect:
		c.disconnect(pk)
	}
	return nil
}

// fail ends the connection of a client that has broken the protocol or a limit.
func (c *Connection) fail(err error) {
	c.refused(stats.Packet, err)
	code, ok := errors.AsType[packets.Code](err)
	if !ok {
		code = packets.ErrMalformedPacket
	}
	c.Kick(code)
}

func (c *Connection) disconnect(pk *packets.Packet) {
	if p := &pk.Properties; p.SessionExpiryIntervalFlag {
		if c.expiry == 0 && p.SessionExpiryInterval > 0 {
			c.fail(Because(packets.ErrProtocolViolation,
				"a DISCONNECT cannot make a session last that its CONNECT did not"))
			return
		}
		c.expiry = min(time.Duration(p.SessionExpiryInterval)*time.Second, c.limits().SessionExpiry)
	}
	c.willVoid = pk.ReasonCode == packets.CodeDisconnect.Code
	c.Kick(clientLeft)
}
