package session

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// replayStart is how soon after its CONNECT a bridge begins to send what it has.
const replayStart = 3 * time.Second

// replayPause is the gap that ends the retained messages which another broker's
// bridge sends, back to back, whenever it connects.
const replayPause = 250 * time.Millisecond

// maxReplay is how many topics of one replay are remembered.
const maxReplay = 100_000

// StateTopic is where Mosquitto's bridge says that it is up, and leaves its will.
func StateTopic(clientID string) string { return "$SYS/broker/connection/" + clientID + "/state" }

// bridgeReplay tells those from live ones, which look the same.
type bridgeReplay struct {
	guess Replay
	until time.Time
	seen  map[uint64]uint64 // digests of topics and their values; nil before the first packet
}

// replayOf knows Mosquitto's bridge by the will on its state topic. Any other may
// begin with a queue of messages that are new.
func replayOf(now time.Time, bridge bool, w *will) bridgeReplay {
	switch {
	case !bridge:
		return bridgeReplay{}
	case w != nil && strings.HasPrefix(w.Topic, "$SYS/"):
		return bridgeReplay{guess: Replayed, until: now.Add(replayStart)}
	}
	return bridgeReplay{guess: ReplayIfUnchanged, until: now.Add(replayStart)}
}

func (r *bridgeReplay) notePacket(now time.Time) {
	switch {
	case r.guess == Live:
	case now.After(r.until):
		*r = bridgeReplay{}
	case r.seen == nil:
		r.until, r.seen = now.Add(replayPause), map[uint64]uint64{}
	}
}

// judge is given each retained publish. A replay has one value for each topic,
// though it may come twice, so another value is live.
func (r *bridgeReplay) judge(now time.Time, p *Publish) Replay {
	if r.guess == Live {
		return Live
	}
	topic, value := maphash.String(digestSeed, p.Topic), maphash.Bytes(digestSeed, p.Payload)
	before, repeated := r.seen[topic]
	switch {
	case repeated && before != value:
		return Live
	case repeated:
		return r.guess
	case len(r.seen) < maxReplay:
		r.seen[topic] = value
	}
	r.until = now.Add(replayPause)
	return r.guess
}

// Bridge returns the session of one of the configuration's bridges, subscribed to
// what it sends. The session never expires, and must be offline.
func (r *Registry) Bridge(name string, send []class.Filter) *Session {
	k := Key{BridgeUser, name}
	r.mu.Lock()
	s := r.sessions[k]
	r.mu.Unlock()
	if s == nil {
		s = r.create(k, true)
		s.absent = &absence{}
		s.bridge.Store(true)
		s.change(func(b *store.Batch) { s.id.SetHead(b, s.head(0)) })
		r.mu.Lock()
		r.register(s)
		r.mu.Unlock()
	}
	wanted := map[string]bool{}
	for _, f := range send {
		wanted[f.TopicFilter()] = true
		sub, _ := s.parseSubscription(f.TopicFilter(),
			saved.Subscription{QoS: 1, NoLocal: true, RetainAsPublished: true}) // it is a filter
		s.addSubscription(f.TopicFilter(), sub)
	}
	for _, n := range slices.Clone(s.subscribed) {
		if !wanted[n.filter] {
			s.removeSubscription(n.filter)
		}
	}
	return s
}

// Attach connects a bridge's session to a link in this process, which reads it
// with [Connection.TakeMessages].
func (s *Session) Attach(link Link) *Connection {
	r := s.registry
	c := r.newConnection(link, nil)
	c.key.Store(&s.Key)
	c.session, c.version, c.expiry = s, 4, time.Hour // any expiry makes it last
	c.output.Peer, c.output.Window = outbox.PeerOf(c.version, 0, false), outbox.MaxWindow
	r.mu.Lock()
	s.holder, s.absent, s.since = c, nil, time.Now()
	r.mu.Unlock()
	c.output.ReadLocally()
	s.Outbox.Open(&c.output, func(out []byte) []byte { return out })
	return c
}

// TakeMessages returns the next messages of a connection that came from [Session.Attach].
func (c *Connection) TakeMessages() []outbox.Message { return c.output.TakeMessages() }
