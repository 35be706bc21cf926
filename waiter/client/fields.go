package client

import (
	"bytes"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// fields are the members of a request, each as JSON text.
type fields map[string][]byte

var jsonTrue = []byte("true")

// quote returns text as a JSON string.
func quote(text string) []byte { return jsontext.AppendString(nil, text) }

func (f fields) get(name string) jsontext.Raw { return jsontext.Raw(f[name]) }

func (f fields) encode() []byte {
	out := []byte{'{'}
	for name, value := range f {
		out = append(append(append(jsontext.AppendString(out, name), ':'), value...), ',')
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
	for name, value := range root.Each {
		if f[name.Text()] != nil {
			return nil, reject(wire.BadRequest, "field %q is given twice", name.Text())
		}
		f[name.Text()] = []byte(value)
	}
	return f, nil
}

// timeout returns 0 if the request names none.
func (f fields) timeout() time.Duration {
	field := f.get("timeout")
	if field.IsNumber() {
		return time.Duration(min(field.Number(), wire.MaxTimeout.Seconds()) * float64(time.Second))
	}
	d, _ := duration.Parse(field.Content()) // the waiter refuses a faulty one
	return min(d, wire.MaxTimeout)
}

// checkID refuses an id that the waiter could not echo, even in a rejection.
func checkID(id string) error {
	if len(id) > wire.MaxIDLength {
		return reject(wire.Limit, "id may have at most %d bytes", wire.MaxIDLength)
	}
	return nil
}
