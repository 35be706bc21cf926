package wire

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// A Value is a message's value, ready to be written into replies.
type Value struct {
	JSON   []byte // an array of strings
	Base64 bool
}

// ValueOf returns a payload's value. With raw, a JSON array stays one element.
func ValueOf(payload []byte, raw bool) Value {
	text := jsontext.View(payload)
	if text == "" {
		return Value{JSON: []byte("[]")}
	}
	out := append(make([]byte, 0, len(text)+len(text)/4+len(`[""]`)), '[')
	if !raw && startsAnArray(text) {
		_, err := jsontext.Walk(text, jsontext.Strict, func(_, element jsontext.Raw) bool {
			if len(out) > 1 {
				out = append(out, ',')
			}
			if element.IsString() {
				out = append(out, element...)
			} else {
				out = jsontext.AppendString(out, string(element))
			}
			return true
		})
		if err == nil {
			return Value{JSON: append(out, ']')}
		}
	}
	if !utf8.ValidString(text) {
		return Value{append(base64.StdEncoding.AppendEncode(append(out[:1], '"'), payload), `"]`...), true}
	}
	return Value{JSON: append(jsontext.AppendString(out[:1], text), ']')}
}

func startsAnArray(text string) bool {
	for _, r := range text {
		if r > ' ' && r != '\ufeff' {
			return r == '['
		}
	}
	return false
}

// A Reading works out each thing about one payload when it is first asked for,
// and shares it among the waits. It is not safe for concurrent use.
type Reading struct {
	Fields   where.Payload
	payload  []byte
	values   [2]Value // as an array's elements, and raw
	selected map[selection]Value
	judged   map[*Condition]where.Verdicts
}

type selection struct {
	paths     string
	condition *Condition // if its tests choose the element that a star stands for
}

// Start makes r, which must be zero, a reading of m's payload.
func (r *Reading) Start(m *Message) {
	r.payload = m.Payload
	if m.Plain {
		r.Fields = where.NewPayload(m.Payload)
	} else {
		r.Fields = where.NewValue(m.Payload)
	}
}

// Read returns m's reading, which is a new one unless m has been read ahead.
func (m *Message) Read() *Reading {
	if m.Reading != nil {
		return m.Reading
	}
	r := new(Reading)
	r.Start(m)
	return r
}

// Value returns the message's own value.
func (r *Reading) Value(raw bool) Value {
	v := &r.values[0]
	if raw {
		v = &r.values[1]
	}
	if v.JSON == nil {
		*v = ValueOf(r.payload, raw)
	}
	return *v
}

// Judge appends what the payload says of each test of c's where, and then of its from.
func (r *Reading) Judge(c *Condition, verdicts where.Verdicts) where.Verdicts {
	if !r.Fields.Large() {
		return c.From.Judge(&r.Fields, c.Where.Judge(&r.Fields, verdicts))
	}
	if r.judged == nil {
		r.judged = map[*Condition]where.Verdicts{}
	}
	if r.judged[c] == nil {
		r.judged[c] = c.From.Judge(&r.Fields, c.Where.Judge(&r.Fields, nil))
	}
	return append(verdicts, r.judged[c]...)
}

// Select returns the value that is made of the fields at paths, for a message that met c.
func (r *Reading) Select(paths []where.Path, c *Condition) Value {
	if !r.Fields.Large() {
		return r.selectAnew(paths, c)
	}
	key := selection{paths: fmt.Sprintf("%q", paths)}
	if slices.ContainsFunc(paths, func(p where.Path) bool { return strings.Contains(string(p), "*") }) {
		key.condition = c
	}
	v, known := r.selected[key]
	if !known {
		if r.selected == nil {
			r.selected = map[selection]Value{}
		}
		v = r.selectAnew(paths, c)
		r.selected[key] = v
	}
	return v
}

// selectAnew leaves out a value that would repeat a large payload over and over.
func (r *Reading) selectAnew(paths []where.Path, c *Condition) Value {
	out, room := []byte{'['}, 2*len(r.payload)+64<<10
	for _, path := range paths {
		field := c.Where.Select(&r.Fields, path)
		room -= len(field)
		if room < 0 {
			return Value{}
		}
		out = append(jsontext.AppendString(out, field), ',')
	}
	out[len(out)-1] = ']'
	return Value{JSON: out}
}
