package client

import (
	"bytes"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Request says what to wait for: one condition, or AnyOf, AllOf or Barrier.
type Request struct {
	// Filters, Where and Retained are those of a [Condition].
	Filters  []string       `json:"message_class,omitempty"`
	Where    map[string]any `json:"where,omitempty"`
	Retained bool           `json:"retained,omitempty"`

	// AnyOf ends the wait at the first condition met; the earliest wins a tie.
	AnyOf []Condition `json:"any_of,omitempty"`
	// AllOf ends the wait once each condition has been met by some message.
	AllOf []Condition `json:"all_of,omitempty"`
	// Barrier names a barrier that opens when Parties members wait at it.
	// The value is their IDs, in the order they came.
	Barrier string `json:"barrier,omitempty"`
	Parties int    `json:"parties,omitempty"`

	// ID names the wait. One is made up if it is empty, unless Durable is set.
	ID string `json:"id,omitempty"`
	// Timeout is counted by the waiter. Zero leaves it to the waiter's default.
	Timeout time.Duration `json:"-"`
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
	// Filters are in dot notation or, with a slash, MQTT topic filters.
	Filters []string `json:"message_class"`
	// Where maps paths in the payload to a literal, or to operators as in
	// map[string]any{"lt": 5}.
	Where map[string]any `json:"where,omitempty"`
	// Retained lets a stored retained message meet the condition.
	Retained bool `json:"retained,omitempty"`
}

// MarshalJSON writes the request as the protocol has it.
func (r Request) MarshalJSON() ([]byte, error) {
	type plain Request
	onWire := struct {
		plain
		Timeout string `json:"timeout,omitempty"`
	}{plain: plain(r)}
	if r.Timeout != 0 {
		onWire.Timeout = r.Timeout.String()
	}
	return json.Marshal(onWire)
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

// fields are the members of a request, each as JSON text.
type fields map[string][]byte

var jsonTrue = []byte("true")

// quote returns text as a JSON string.
func quote(text string) []byte { return gjson.AppendJSONString(nil, text) }

func (f fields) get(name string) gjson.Result { return gjson.ParseBytes(f[name]) }

func (f fields) encode() []byte {
	out := []byte{'{'}
	for name, value := range f {
		out = append(append(append(gjson.AppendJSONString(out, name), ':'), value...), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

// parseFields splits a request. What the fields say is the waiter's to judge.
func parseFields(request []byte) (fields, error) {
	root, err := jsontext.Parse(string(request))
	if err != nil || !root.IsObject() {
		return nil, reject(wire.BadRequest, `a request is one JSON object, as in {"message_class":"wkf.order"}`)
	}
	f := fields{}
	for name, value := range root.ForEach {
		if f[name.Str] != nil {
			return nil, reject(wire.BadRequest, "field %q is given twice", name.Str)
		}
		f[name.Str] = []byte(value.Raw)
	}
	return f, nil
}

// timeout returns 0 if the request names none.
func (f fields) timeout() time.Duration {
	field := f.get("timeout")
	if field.Type == gjson.Number {
		return time.Duration(min(field.Num, wire.MaxTimeout.Seconds()) * float64(time.Second))
	}
	d, _ := time.ParseDuration(field.Str)
	return min(d, wire.MaxTimeout)
}

// checkID refuses an id that the waiter could not echo, even in a rejection.
func checkID(id string) error {
	if len(id) > wire.MaxIDLength {
		return reject(wire.Limit, "id may have at most %d bytes", wire.MaxIDLength)
	}
	return nil
}
