package client

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Request says what to wait for: one condition, or AnyOf, AllOf or Barrier.
type Request struct {
	// These seven are those of a [Condition].
	Filters  []string       `json:"message_class,omitempty"`
	Where    map[string]any `json:"where,omitempty"`
	Merge    bool           `json:"merge,omitempty"`
	Retained bool           `json:"retained,omitempty"`
	From     map[string]any `json:"from,omitempty"`
	For      time.Duration  `json:"-"`
	Silent   time.Duration  `json:"-"`

	// AnyOf ends the wait at the first condition met; the earliest wins a tie.
	AnyOf []Condition `json:"any_of,omitempty"`
	// AllOf ends the wait once each condition has been met by some message.
	AllOf []Condition `json:"all_of,omitempty"`
	// InOrder lets a condition of AllOf count only after the one before it was met.
	InOrder bool `json:"in_order,omitempty"`
	// Together makes the conditions of AllOf hold at one moment: one is unmet
	// again once the class that met it fails its Where.
	Together bool `json:"together,omitempty"`
	// Need ends an AllOf when this many conditions are met. Zero means all.
	Need int `json:"need,omitempty"`
	// Barrier names a barrier that opens when Parties members wait at it.
	// The value is their IDs, in the order they came.
	Barrier string `json:"barrier,omitempty"`
	Parties int    `json:"parties,omitempty"`

	// Publish is sent in one step with the arming: both happen or neither, through any
	// crash. A wait that exists already publishes nothing, and none matches its own message.
	Publish []Publication `json:"publish,omitempty"`
	// Holding has the fences of holds that Publish needs. If one has ended, the request is
	// rejected with the code "not_held". If a lease runs out, the copies still queued are dropped.
	Holding []uint64 `json:"holding,omitempty"`

	// ID names the wait. One is made up if it is empty, unless Durable is set.
	ID string `json:"id,omitempty"`
	// Timeout is counted by the waiter. Zero leaves it to the waiter's default.
	Timeout time.Duration `json:"-"`
	// Causes has a timeout list the parts of its reason, in [Reply.Causes].
	Causes bool `json:"causes,omitempty"`
	// Select makes the value these fields of the payload, in this order.
	// A missing one is "".
	Select []string `json:"select,omitempty"`
	// Raw keeps a JSON array payload in one piece, for [Reply.Payload].
	Raw bool `json:"raw,omitempty"`
	// Follow asks for every match. Collect them with [Wait.Next].
	Follow bool `json:"follow,omitempty"`
	// Durable makes the wait outlive this client and the waiter's process. The
	// same request then gets the same outcome, until it is cancelled.
	Durable bool `json:"durable,omitempty"`
}

// A Condition is met by one message that matches all of Filters and passes Where.
type Condition struct {
	// Name comes back as [Reply.Condition]. The default is the index.
	Name string `json:"name,omitempty"`
	// Failure has the console show a condition of AnyOf as one. In AllOf, where failures
	// stand last, it ends the wait at once, with a reply like that of AnyOf.
	Failure bool `json:"failure,omitempty"`
	// Filters are in dot notation or, with a slash, MQTT topic filters.
	Filters []string `json:"message_class"`
	// Where maps paths in the payload to a literal, or to operators as in
	// map[string]any{"lt": 5}. The operators are eq, ne, lt, le, gt, ge, in,
	// contains, lacks, bits_set, bits_clear and exists.
	Where map[string]any `json:"where,omitempty"`
	// Merge is for devices that send only the fields that changed. For each class,
	// a test then sees the latest value of its field since arming. It needs Where.
	Merge bool `json:"merge,omitempty"`
	// Retained lets a stored retained message meet the condition.
	Retained bool `json:"retained,omitempty"`
	// From has tests, as Where does, that an earlier message of the same class
	// must have passed.
	From map[string]any `json:"from,omitempty"`
	// For delays the match until a class's messages have passed Where for this
	// long, with none failing.
	For time.Duration `json:"-"`
	// Silent turns the condition round: it is met once a class that was heard has
	// had no message for this long, or none at all has come. The value is empty.
	Silent time.Duration `json:"-"`
}

// A span is a duration as the protocol has it.
type span time.Duration

func (s span) MarshalText() ([]byte, error) { return []byte(time.Duration(s).String()), nil }

// MarshalJSON writes the condition as the protocol has it.
func (c Condition) MarshalJSON() ([]byte, error) {
	type plain Condition
	return json.Marshal(struct {
		plain
		For    span `json:"for,omitzero"`
		Silent span `json:"silent,omitzero"`
	}{plain(c), span(c.For), span(c.Silent)})
}

// MarshalJSON writes the request as the protocol has it.
func (r Request) MarshalJSON() ([]byte, error) {
	type plain Request
	return json.Marshal(struct {
		plain
		For     span `json:"for,omitzero"`
		Silent  span `json:"silent,omitzero"`
		Timeout span `json:"timeout,omitzero"`
	}{plain(r), span(r.For), span(r.Silent), span(r.Timeout)})
}

func (r Request) encode() ([]byte, error) {
	if !utf8.ValidString(r.ID) {
		return nil, reject(wire.BadRequest, "id %q is not UTF-8 text", r.ID)
	}
	request, err := r.MarshalJSON()
	if err != nil {
		return nil, reject(wire.BadRequest, "%v", err)
	}
	return request, nil
}
