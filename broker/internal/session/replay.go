package session

// This file tells what Mosquitto's bridge sends again at each connection, its retained
// messages, from live ones, which look the same.
//
// The replay is in that bridge's queue from the start, so it is over once the queue has
// been empty. A PUBREL for no message asks: it follows our acknowledgements, and its
// PUBCOMP follows all that those have let into the bridge's window. However slow the
// link is, a round that brings no message, or fewer than the one before, shows the end.

import (
	"hash/maphash"
	"math"

	"github.com/mochi-mqtt/server/v2/packets"
)

const (
	// maxReplay is how many topics of one replay are remembered.
	maxReplay = 100_000
	// probeID is the packet id of that PUBREL.
	probeID = math.MaxUint16
	// usualWindow is Mosquitto's, which its first burst may pass.
	usualWindow = 20
)

// A bridgeReplay is one that may not be over.
type bridgeReplay struct {
	seen   map[uint64]uint64 // digests of topics and their latest values
	came   int               // messages above QoS 0 in this round
	before int               // and in the one before
	rounds int
	pings  int // in this round
}

// expectReplay follows the CONNACK of another broker's bridge.
func (c *Connection) expectReplay() {
	c.replay = &bridgeReplay{seen: map[uint64]uint64{}}
	c.probe()
}

// followReplay is given each packet during a replay, and reports whether it was only about that.
func (c *Connection) followReplay(pk *packets.Packet) (taken bool) {
	r := c.replay
	switch kind := pk.FixedHeader.Type; {
	case kind == packets.Publish && pk.FixedHeader.Qos > 0:
		r.came++
	case kind == packets.Pubcomp && pk.PacketID == probeID:
		c.endRound()
		return true
	case kind == packets.Pingreq:
		// For a client that ignores the PUBREL: its second ping follows our answer to the first.
		r.pings++
		if r.pings == 2 {
			c.endRound()
		}
	}
	return false
}

func (c *Connection) endRound() {
	r := c.replay
	if r.came == 0 || r.came < r.before {
		c.replay = nil
		return
	}
	r.before = r.came
	if r.rounds == 0 {
		r.before = min(r.came, usualWindow)
	}
	r.rounds++
	r.came, r.pings = 0, 0
	c.probe()
}

// probe need not pause the reader at a full queue, which the next publish does.
func (c *Connection) probe() { c.acknowledge(&ack{kind: packets.Pubrel, id: probeID}) }

// judge is given each retained publish. A replay has a topic's latest value, perhaps
// twice, so a value that differs from the one before is live.
func (r *bridgeReplay) judge(p *Publish) Replay {
	if r == nil {
		return Live
	}
	topic, value := maphash.String(digestSeed, p.Topic), maphash.Bytes(digestSeed, p.Payload)
	before, repeated := r.seen[topic]
	if repeated || len(r.seen) < maxReplay {
		r.seen[topic] = value
	}
	if repeated && before != value {
		return Live
	}
	return Replayed
}
