package session

// This file tells what Mosquitto's bridge sends again at each connection, its retained
// messages, from live ones, which look the same.
// The replay is in that bridge's queue from the start, so it is over once that has been drained.

import "hash/maphash"

// maxReplay is how many topics of one replay are remembered.
const maxReplay = 100_000

// A bridgeReplay is one that may not be over.
type bridgeReplay struct {
	drain
	seen map[uint64]uint64 // digests of topics and their latest values
}

// expectReplay follows the CONNACK of another broker's bridge.
func (c *Connection) expectReplay() {
	c.replay = &bridgeReplay{drain{probe: replayProbe}, map[uint64]uint64{}}
	c.replay.ask(c)
}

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
