// Package route knows who gets a publish: it holds the subscriptions and the
// retained messages. It does no I/O, and calls nobody but through its arguments.
package route

import (
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Message is a PUBLISH on its way to subscribers, replies included.
type Message struct {
	Class      class.Class
	Payload    wire.Payload
	Properties []byte       // of MQTT 5, encoded, and the same for every subscriber
	Sources    wire.Sources // of a reply, unless it was stored without them
	Expires    time.Time    // zero for never
	Guard      *Guard       // nil unless a request published it
	QoS        byte
	Retain     bool
	Reply      bool // queued for an offline session even at QoS 0, and past its limit
	StopWill   bool // the will of a connection that the service's own stop or crash ended
	MaybeStale bool // it is retained, and damage to the store may have taken a later one
	Borrowed   bool // its topic and payload stand in a buffer that is read into again

	lasting *Message // made by Keep
	serial  uint64   // of a retained one, in the order of storing; guarded by the lock of Retained
}

// Keep returns a copy that queues may hold, and share. Most messages go straight
// into a connection's buffer, and never need one.
func (m *Message) Keep() *Message {
	if m.lasting == nil {
		kept := &Message{
			Class: m.Class,
			Payload: wire.Payload{
				Before: slices.Clone(m.Payload.Before),
				Shared: m.Payload.Shared,
				After:  slices.Clone(m.Payload.After),
			},
			Properties: m.Properties,
			Expires:    m.Expires,
			Guard:      m.Guard,
			QoS:        m.QoS,
			Retain:     m.Retain,
			Reply:      m.Reply,
			StopWill:   m.StopWill,
			MaybeStale: m.MaybeStale,
		}
		kept.Sources = slices.Clone(m.Sources)
		if m.Borrowed || m.Reply { // a reply's topic may stand in its request
			kept.Class, _ = class.FromTopic(strings.Clone(m.Class.Topic())) // it is one already
		}
		if m.Borrowed {
			kept.Payload.Shared = slices.Clone(m.Payload.Shared)
		}
		m.lasting, kept.lasting = kept, kept
	}
	return m.lasting
}

// Size counts the topic, the properties, the sources and the payload.
func (m *Message) Size() limits.Bytes {
	return limits.Bytes(len(m.Class.Topic()) + len(m.Properties) + len(m.Sources) + m.Payload.Len())
}

// Expired reports whether the message has passed its Message Expiry Interval.
func (m *Message) Expired() bool { return !m.Expires.IsZero() && time.Until(m.Expires) <= 0 }

// An Envelope is what differs between the subscribers of one message.
type Envelope struct {
	SubscriptionIDs []byte // encoded as properties
	Group           uint32 // the shared subscription that it belongs to, or 0
	QoS             byte
	Retain          bool
}

// Terms say how a subscriber wants its messages.
type Terms struct {
	SubscriptionIDs   []byte // encoded as properties
	GroupNumber       uint32 // the number of a shared subscription, or 0
	QoS               byte
	RetainAsPublished bool
	Exact             bool // the filter names one topic
}

// Envelope returns how m is sent on these terms. A reply is for the member that it
// was addressed to, and so never belongs to a group.
func (t *Terms) Envelope(m *Message) Envelope {
	e := Envelope{SubscriptionIDs: t.SubscriptionIDs, QoS: min(t.QoS, m.QoS), Retain: t.RetainAsPublished && m.Retain}
	if !m.Reply {
		e.Group = t.GroupNumber
	}
	return e
}

// merge returns the terms of one copy for two subscriptions.
func (t Terms) merge(other Terms) Terms {
	return Terms{
		SubscriptionIDs: append(t.SubscriptionIDs, other.SubscriptionIDs...), QoS: max(t.QoS, other.QoS),
		RetainAsPublished: t.RetainAsPublished || other.RetainAsPublished, Exact: t.Exact || other.Exact,
	}
}
