// Package saved is the form that sessions have in the store. It is part of the
// store's format: whatever a release wrote must open in every later one.
//
// A record's key is a letter for its kind, the session's number in eight bytes,
// and whatever tells it from others of its kind. Its value is JSON.
package saved

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
)

// The kinds of record.
const (
	kindHead         = 's'
	kindSubscription = 'f' // by filter
	kindWill         = store.WillRecord
	kindWait         = 'l' // by its number
	kindAnswer       = 'a' // by packet id
	kindUnreleased   = 'i' // by packet id
	kindReleasing    = 'o' // by packet id
	kindArrivals     = 'd' // by its number
)

// An ID is a session's number, and that of its queue.
type ID uint64

// A Head says whose a session is, and how long it lasts.
type Head struct {
	User     string        `json:"user,omitempty"`
	ClientID string        `json:"client_id"`
	Bridge   bool          `json:"bridge,omitempty"`
	Expiry   time.Duration `json:"expiry_ns"`
	Left     time.Duration `json:"left_ns,omitempty"` // on the store's clock; 0 while it is connected
	Sent     int           `json:"sent,omitempty"`    // how many of the queue's first messages it may have had
	Dropped  int64         `json:"dropped,omitempty"`
	Far      *FarSession   `json:"far,omitempty"` // of one of the configuration's bridges
}

// A Subscription is the options that came with a filter.
type Subscription struct {
	QoS               byte   `json:"qos,omitempty"`
	NoLocal           bool   `json:"no_local,omitempty"`
	RetainAsPublished bool   `json:"retain_as_published,omitempty"`
	Identifier        int    `json:"identifier,omitempty"`
	Group             uint32 `json:"group,omitempty"` // the number of a shared one; see [GroupQueues]
}

// A Will is stored whether or not its session is.
type Will struct {
	User        string        `json:"user,omitempty"`
	ClientID    string        `json:"client_id"`
	Bridge      bool          `json:"bridge,omitempty"`
	Topic       string        `json:"topic"`
	Payload     []byte        `json:"payload,omitempty"`
	Properties  []byte        `json:"properties,omitempty"` // as in an MQTT 5 PUBLISH, less the expiry
	Expiry      uint32        `json:"expiry_s,omitempty"`
	QoS         byte          `json:"qos,omitempty"`
	Retain      bool          `json:"retain,omitempty"`
	ReplyTo     string        `json:"response_topic,omitempty"`
	Correlation []byte        `json:"correlation,omitempty"`
	Delay       time.Duration `json:"delay_ns,omitempty"`
	// Due is when it is published, on the store's clock. It is 0 until the
	// connection has ended, other than by the service's stop.
	Due time.Duration `json:"due_ns,omitempty"`
}

// A Session is all the records of one number. Without a Head, the session did
// not outlast its connection.
type Session struct {
	ID            ID
	Head          *Head
	Subscriptions map[string]Subscription
	Will          *Will
	Waits         map[uint64]Wait
	Answers       map[uint16]Answer
	Unreleased    []uint16          // QoS 2 publishes of the client's that were acted on
	Releasing     map[uint16]uint64 // QoS 2 messages that the client has received, with their places in the queue
	Arrivals      map[uint64][]byte // of one of the configuration's bridges, in the form of [FarSession.InDoubt]
}

type value interface {
	Head | Subscription | Will | Wait | Answer | uint64 | bool | []byte
}

func (id ID) key(kind byte, rest []byte) string {
	return string(append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(id)), rest...))
}

// set puts a record, or with nil deletes it.
func set[V value](b *store.Batch, key string, v *V) {
	if v == nil {
		b.Delete(key)
		return
	}
	text, _ := json.Marshal(v) // none of the types can fail
	b.Put(key, text)
}

// SetHead and the other setters write a record, or with nil delete it.
func (id ID) SetHead(b *store.Batch, h *Head) { set(b, id.key(kindHead, nil), h) }

// SetSubscription records a filter as the client wrote it.
func (id ID) SetSubscription(b *store.Batch, filter string, s *Subscription) {
	set(b, id.key(kindSubscription, []byte(filter)), s)
}

// SetWill records a will that has yet to be published or withdrawn.
func (id ID) SetWill(b *store.Batch, w *Will) { set(b, id.key(kindWill, nil), w) }

// SetWait records an ordinary wait that is pending.
func (id ID) SetWait(b *store.Batch, n uint64, w *Wait) {
	set(b, id.key(kindWait, binary.BigEndian.AppendUint64(nil, n)), w)
}

// SetUnreleased records that a QoS 2 publish was acted on, and its PUBREL has not come.
func (id ID) SetUnreleased(b *store.Batch, packet uint16, unreleased bool) {
	key := id.key(kindUnreleased, binary.BigEndian.AppendUint16(nil, packet))
	if unreleased {
		set(b, key, &unreleased)
	} else {
		b.Delete(key)
	}
}

// SetReleasing records that a QoS 2 message has had its PUBREC, and not its PUBCOMP.
func (id ID) SetReleasing(b *store.Batch, packet uint16, index *uint64) {
	set(b, id.key(kindReleasing, binary.BigEndian.AppendUint16(nil, packet)), index)
}

// SetArrivals records some messages that have come over a bridge.
func (id ID) SetArrivals(b *store.Batch, n uint64, arrivals []byte) {
	key := id.key(kindArrivals, binary.BigEndian.AppendUint64(nil, n))
	if arrivals != nil {
		set(b, key, &arrivals)
	} else {
		b.Delete(key)
	}
}

// Load returns the sessions that the records describe, oldest first.
func Load(records map[string][]byte) ([]*Session, error) {
	const keyHead = 1 + 8
	sessions := map[ID]*Session{}
	for key, text := range records {
		if len(key) < keyHead {
			return nil, fmt.Errorf("a session's record has the key %q", key)
		}
		id := ID(binary.BigEndian.Uint64([]byte(key[1:keyHead])))
		if sessions[id] == nil {
			sessions[id] = &Session{ID: id}
		}
		if err := sessions[id].load(key[0], []byte(key[keyHead:]), text); err != nil {
			return nil, fmt.Errorf("the session's record %q cannot be read: %w", key, err)
		}
	}
	return slices.SortedFunc(maps.Values(sessions), func(a, b *Session) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func (s *Session) load(kind byte, rest, text []byte) error {
	switch {
	case kind == kindHead:
		return json.Unmarshal(text, &s.Head)
	case kind == kindWill:
		return json.Unmarshal(text, &s.Will)
	case kind == kindSubscription:
		return loadInto(&s.Subscriptions, string(rest), text)
	case kind == kindWait && len(rest) == 8:
		return loadInto(&s.Waits, binary.BigEndian.Uint64(rest), text)
	case kind == kindArrivals && len(rest) == 8:
		return loadInto(&s.Arrivals, binary.BigEndian.Uint64(rest), text)
	case kind == kindAnswer && len(rest) == 2:
		return loadInto(&s.Answers, binary.BigEndian.Uint16(rest), text)
	case kind == kindReleasing && len(rest) == 2:
		return loadInto(&s.Releasing, binary.BigEndian.Uint16(rest), text)
	case kind == kindUnreleased && len(rest) == 2:
		s.Unreleased = append(s.Unreleased, binary.BigEndian.Uint16(rest))
		return nil
	}
	return errors.New("it is of no known kind")
}

func loadInto[K comparable, V value](m *map[K]V, key K, text []byte) error {
	if *m == nil {
		*m = map[K]V{}
	}
	var v V
	err := json.Unmarshal(text, &v)
	(*m)[key] = v
	return err
}

// DeleteParts deletes the subscriptions and packet ids that a session without a
// Head has left, if a crash came in the middle of its end.
func (s *Session) DeleteParts(b *store.Batch) {
	for filter := range s.Subscriptions {
		s.ID.SetSubscription(b, filter, nil)
	}
	for _, packet := range s.Unreleased {
		s.ID.SetUnreleased(b, packet, false)
	}
	for packet := range s.Releasing {
		s.ID.SetReleasing(b, packet, nil)
	}
	for n := range s.Arrivals {
		s.ID.SetArrivals(b, n, nil)
	}
}
