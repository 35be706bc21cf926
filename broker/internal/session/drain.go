package session

// This file finds out that the queue of another broker's bridge has been empty.
//
// A PUBREL for no message asks: it follows our acknowledgements, and its PUBCOMP follows
// all that those have let into the bridge's window. However slow the link is, a round
// that brings no message, or fewer than the one before, shows the end.

import (
	"math"

	"github.com/mochi-mqtt/server/v2/packets"
)

// The packet ids of those PUBRELs.
const (
	replayProbe  = math.MaxUint16
	catchUpProbe = math.MaxUint16 - 1
)

// usualWindow is Mosquitto's, which its first burst may pass.
const usualWindow = 20

// A drain is those rounds. Once it has begun, it is the reader's.
type drain struct {
	probe  uint16
	came   int // messages above QoS 0 in this round
	before int // and in the one before
	rounds int // -1 during one whose PUBREL may have overtaken acknowledgements
	pings  int // in this round
}

// follow is given each packet. It reports whether that was only about the drain, and whether that is over.
func (d *drain) follow(c *Connection, pk *packets.Packet) (taken, over bool) {
	switch kind := pk.FixedHeader.Type; {
	case kind == packets.Publish && pk.FixedHeader.Qos > 0:
		d.came++
	case kind == packets.Pubcomp && pk.PacketID == d.probe:
		return true, d.endRound(c)
	case kind == packets.Pingreq:
		// For a client that ignores the PUBREL: its second ping follows our answer to the first.
		d.pings++
		return false, d.pings == 2 && d.endRound(c)
	}
	return false, false
}

func (d *drain) endRound(c *Connection) (over bool) {
	switch {
	case d.rounds < 0:
	case d.came == 0 || d.came < d.before:
		return true
	case d.rounds == 0:
		d.before = min(d.came, usualWindow)
	default:
		d.before = d.came
	}
	d.rounds++
	d.came, d.pings = 0, 0
	d.ask(c)
	return false
}

// ask need not pause the reader at a full queue, which the next publish does.
func (d *drain) ask(c *Connection) { c.acknowledge(&ack{kind: packets.Pubrel, id: d.probe}) }

// A catchUp is a drain that a clock waits for.
type catchUp struct {
	drain
	done func()
}

// beginCatchUp has done called once all that the bridge had by now has been published, or
// never if the connection ends first. It is safe under any lock, and calls must not overlap.
func (c *Connection) beginCatchUp(done func()) {
	c.catchUp.Store(&catchUp{drain{probe: catchUpProbe, rounds: -1}, done})
	c.output.Write(func(out []byte) []byte {
		return c.output.Peer.AppendAck(out, packets.Pubrel, catchUpProbe, packets.CodeSuccess)
	})
}

// followBridge is given each packet of another broker's bridge, and reports whether it was only about a drain.
func (c *Connection) followBridge(pk *packets.Packet) (taken bool) {
	if c.replay != nil {
		taken, over := c.replay.follow(c, pk)
		if over {
			c.replay = nil
		}
		if taken {
			return true
		}
	}
	catching := c.catchUp.Load()
	if catching == nil {
		return false
	}
	taken, over := catching.follow(c, pk)
	if over {
		c.catchUp.Store(nil)
		catching.done()
	}
	return taken
}
