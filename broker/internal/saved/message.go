package saved

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A queued message is a byte of flags; three unsigned varints, which are its
// expiry in Unix milliseconds (0 for none) and the lengths of its topic and of its
// properties; and then those two, and the payload. With flagSources, the length
// of a reply's sources is a fourth number, and they stand before the payload.
const (
	flagReply   = 1
	flagSources = 2
)

// Its note in each queue is a byte of QoS and retain flag, then with noteGroup the
// number of its shared subscription in four bytes, and then the subscription
// identifiers, encoded as MQTT 5 properties.
const (
	noteQoS    = 3
	noteRetain = 4
	noteGroup  = 8
)

var errMessage = errors.New("a queued message is malformed")

// Message encodes a message from [route.Message.Keep] for a queue.
func Message(m *route.Message) store.Message {
	var flags byte
	if m.Reply {
		flags |= flagReply
	}
	if m.Sources != nil {
		flags |= flagSources
	}
	if m.Guard != nil {
		flags |= flagGuard
	}
	var expires uint64
	if !m.Expires.IsZero() {
		expires = uint64(m.Expires.UnixMilli())
	}
	topic := m.Class.Topic()
	head := append(make([]byte, 0, 20+len(topic)+len(m.Properties)+len(m.Sources)+len(m.Payload.Before)), flags)
	if m.Guard != nil {
		head = appendGuard(head, m.Guard)
	}
	for _, n := range []uint64{expires, uint64(len(topic)), uint64(len(m.Properties))} {
		head = binary.AppendUvarint(head, n)
	}
	if m.Sources != nil {
		head = binary.AppendUvarint(head, uint64(len(m.Sources)))
	}
	head = append(append(head, topic...), m.Properties...)
	head = append(append(head, m.Sources...), m.Payload.Before...)
	return store.Message{Head: head, Shared: m.Payload.Shared, Tail: m.Payload.After}
}

// notes are those without subscription identifiers, which need no allocation.
var notes = [...]byte{0, 1, 2, 3, 4, 5, 6}

// Note encodes an envelope.
func Note(e route.Envelope) []byte {
	flags := e.QoS
	if e.Retain {
		flags |= noteRetain
	}
	if e.Group != 0 {
		return append(binary.BigEndian.AppendUint32([]byte{flags | noteGroup}, e.Group), e.SubscriptionIDs...)
	}
	return append(notes[flags:flags+1:flags+1], e.SubscriptionIDs...)
}

// Item is the inverse of [Message] and [Note]. The results share the item's memory.
func Item(item store.Item) (*route.Message, route.Envelope, error) {
	if len(item.Note) == 0 || len(item.Message) == 0 {
		return nil, route.Envelope{}, errMessage
	}
	e := route.Envelope{
		QoS:             item.Note[0] & noteQoS,
		Retain:          item.Note[0]&noteRetain != 0,
		SubscriptionIDs: item.Note[1:],
	}
	if item.Note[0]&noteGroup != 0 {
		if len(item.Note) < 5 {
			return nil, e, errMessage
		}
		e.Group, e.SubscriptionIDs = binary.BigEndian.Uint32(item.Note[1:]), item.Note[5:]
	}
	flags, in := item.Message[0], varint.Reader{Rest: item.Message[1:]}
	m := &route.Message{QoS: e.QoS, Reply: flags&flagReply != 0}
	if flags&flagGuard != 0 {
		m.Guard = readGuard(&in)
	}
	expires, topicSize, propertiesSize := in.Number(), in.Number(), in.Number()
	var sourcesSize uint64
	if flags&flagSources != 0 {
		sourcesSize = in.Number()
	}
	topic := in.Bytes(topicSize)
	m.Properties = in.Bytes(propertiesSize)
	if flags&flagSources != 0 {
		m.Sources = in.Bytes(sourcesSize)
	}
	if in.Short {
		return nil, e, errMessage
	}
	m.Payload.Shared = in.Rest
	var err error
	m.Class, err = class.FromTopic(string(topic))
	if expires != 0 {
		m.Expires = time.UnixMilli(int64(expires))
	}
	expireIfClockWentBack(m)
	return m, e, err
}

// Retained returns the record of a retained message, or nil if m clears its topic.
func Retained(m *route.Message) *store.Retained {
	if m.Payload.Len() == 0 {
		return nil
	}
	return &store.Retained{
		Topic:      m.Class.Topic(),
		Payload:    m.Payload.Shared,
		QoS:        m.QoS,
		Properties: m.Properties,
		Expires:    m.Expires,
		StopWill:   m.StopWill,
	}
}

// FromRetained is the inverse of [Retained].
func FromRetained(r *store.Retained) *route.Message {
	c, _ := class.FromTopic(r.Topic) // it was checked when it was published
	m := route.Message{
		Class:      c,
		Payload:    wire.Payload{Shared: r.Payload},
		Properties: r.Properties,
		Expires:    r.Expires,
		QoS:        r.QoS,
		Retain:     true,
		StopWill:   r.StopWill,
		MaybeStale: r.MaybeStale,
	}
	return m.Keep()
}
