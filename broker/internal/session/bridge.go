package session

import (
	"reflect"
	"slices"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// StateTopic is where Mosquitto's bridge says that it is up, and leaves its will.
func StateTopic(clientID string) string { return "$SYS/broker/connection/" + clientID + "/state" }

// isOurBridge reports whether a CONNECT is that of another Attesa's bridge, which
// sends no replay, and asks for the subscriptions that it needs.
func isOurBridge(connect *packets.Packet) bool {
	return slices.ContainsFunc(connect.Properties.User, func(p packets.UserProperty) bool {
		return p.Key == wire.BridgeProperty
	})
}

// announceBridge tells the host that the connection is another broker's bridge.
func (c *Connection) announceBridge(resumed bool) {
	var willTopic string
	if c.will != nil {
		willTopic = c.will.Topic
	}
	c.bridgeLeft = c.registry.host.BridgeCame(c.session.Key, resumed, willTopic, c.beginCatchUp)
}

// FarSession returns what one of the configuration's bridges has left on the far broker, or nil.
func (s *Session) FarSession() *saved.FarSession { return s.far.Load() }

// SetFarSession records that, through restarts. It waits for the store.
func (s *Session) SetFarSession(far *saved.FarSession) {
	if reflect.DeepEqual(s.far.Swap(far), far) {
		return
	}
	if commit := s.change(func(b *store.Batch) { s.id.SetHead(b, s.head(0)) }); commit != nil {
		_ = commit.Wait() // the store reports its own failure, and tries again
	}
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
		s.arrivals = &bridgeArrivals{}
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
