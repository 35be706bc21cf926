// Package session is MQTT's state for each client: its login, subscriptions,
// acknowledgements and will, and how they pass from one connection to the next.
//
// It has no sockets. A [Connection] is given bytes and the time, and bytes are
// taken from it. What a publish means is up to the [Host].
package session

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// BridgeUser owns the sessions of the configuration's bridges. No listed user
// can have this name.
const BridgeUser = "$bridge"

// A Key names a session. Client ids are counted for each user apart, so nobody
// can resume another's.
type Key struct{ User, ClientID string }

// Describe returns attributes for the log.
func (k Key) Describe() []any {
	switch k.User {
	case "":
		return []any{"client", k.ClientID}
	case BridgeUser:
		return []any{"bridge", k.ClientID}
	}
	return []any{"client", k.ClientID, "user", k.User}
}

// A Subscription is a session's.
type Subscription = route.Subscription[*Session]

// A Session is what the broker keeps for a client id.
type Session struct {
	Key
	Outbox    outbox.Outbox
	Requester link.Requester

	registry      *Registry
	id            saved.ID
	bridge        atomic.Bool // its client is another broker
	far           atomic.Pointer[saved.FarSession]
	arrivals      *bridgeArrivals // nil unless it is one of the configuration's bridges
	subscriptions atomic.Int32
	publishes     atomic.Int64
	refusals      atomic.Int64
	number        uint64 // in the roll

	// Guarded by the registry's lock.
	holder *Connection     // nil while offline
	absent *absence        // nil unless offline
	since  time.Time       // when it connected or left
	left   *wire.Departure // nil until a connection has ended

	// The holder's, or of whoever ends the session. It is changed under mu, so that others can read it.
	subscribed   subscribed
	filterCharge charge

	mu         sync.Mutex
	unreleased map[uint16]unreleased // QoS 2 publishes that have been acted on
	idCharge   charge
}

// Presence says whether the session is connected, offline or ending.
func (s *Session) Presence() link.Presence { return s.Outbox.Presence() }

// IsBridge reports whether the session's client is another broker, at either end of a bridge.
func (s *Session) IsBridge() bool { return s.bridge.Load() }

// MayReceive judges a message that is leaving the session's queue.
func (s *Session) MayReceive(m *route.Message) bool { return s.registry.host.MayReceive(s, m) }

// Substitute returns what takes the place of one that it may not receive, if anything.
func (s *Session) Substitute(m *route.Message, room int) *route.Message {
	return s.registry.host.Substitute(s, m, room)
}

// change writes a stored session's records. It returns nil for any other session.
func (s *Session) change(edit func(*store.Batch)) *store.Commit {
	if !s.Outbox.Stored() {
		return nil
	}
	return s.registry.pool.Change(edit)
}

// A Publish is a client's PUBLISH or will.
type Publish struct {
	Topic         string
	Payload       []byte
	Properties    []byte // of MQTT 5, encoded for subscribers
	ResponseTopic string
	Correlation   []byte
	At            time.Time // when it was read; zero if it was not
	Expiry        uint32    // in seconds; 0 for never
	ID            uint16    // of a QoS 2 packet, for [Session.Remember]
	QoS           byte
	Retain        bool
	ReasonCodes   bool // its acknowledgement can refuse it
	Borrowed      bool // it stands in a read buffer, so what is kept must be copied
	Will          bool // nobody can send it again
	StopWill      bool // the service's own stop or crash ended its connection
	Replay        Replay
	Arrival       []byte        // by which a bridge would know it again, for [Session.NoteArrival]
	ArmedBefore   time.Duration // as in [wire.Message]

	Classes [1]class.Class // room for the host to list its class, which spares each message an allocation

	remembered bool
}

// A Replay says whether a retained publish is one that a bridge sends again as it connects.
type Replay uint8

// What may be known of that.
const (
	Live Replay = iota
	Replayed
)

// A Host is the broker, as sessions see it. Its methods must not wait.
type Host interface {
	// Publish does all that a publish asks for. It must not keep p.
	Publish(from *Session, p *Publish) link.Receipt
	// CheckWill refuses a topic on which the session could not publish. With Drop,
	// the client is let in without its will.
	CheckWill(k Key, bridge bool, topic string) *link.Refusal
	// IgnoresStopWill reports whether a will on this topic does nothing if the service's stop sets it off.
	IgnoresStopWill(topic string) bool
	// Admits reports whether a stored session may go on.
	Admits(k Key) bool
	// MayListen reports whether a filter selects anything that the session may receive.
	MayListen(k Key, f class.Filter) bool
	// MayReceive and Substitute answer for the session as an [outbox.Owner].
	MayReceive(s *Session, m *route.Message) bool
	Substitute(s *Session, m *route.Message, room int) *route.Message
	// Subscribed says that a subscription has come or gone.
	Subscribed(sub *Subscription, added bool)
	// Replay sends a new subscription its retained messages. If they are many,
	// it leaves that to the function that it returns.
	Replay(sub *Subscription) (slow func())
	// NewRequester introduces a session to the waiter. ledger may be nil.
	NewRequester(k Key, ledger link.Ledger) link.Requester
	// Moved says that a session's client has left, come back or gone for good.
	Moved(s *Session, p link.Presence, subscriptions []*Subscription)
	// BridgeCame says that another broker's bridge has connected. catchUp has done called
	// once all that it had by then has been published. left is called when it has gone.
	BridgeCame(k Key, resumed bool, willTopic string, catchUp func(done func())) (left func())
	// SendOwed sends, as [link.Broker.Send] does, a reply that a crash kept from being sent.
	SendOwed(to link.Address, reply *wire.Reply, r *link.Receipt)
}
