package wire

import (
	"bytes"
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Message is what waits wait for.
type Message struct {
	Classes    []class.Class
	Payload    []byte // from the publish topic: the JSON text of its value
	SourceGUID string
	SourceDes  string
	Plain      bool // published on the topic of its one class
	Replayed   bool // a retained message that a bridge gets again; only retained conditions see it
}

// A Publish is a request on the publish topic.
type Publish struct {
	Envelope
	Message
}

var publishFields = []string{"message_class", "value", "source_guid", "source_des", "reply_to", "id"}

// Publish reads a request on the publish topic.
func (p Parser) Publish(payload []byte) (Publish, *Error) {
	r := reader{Parser: p}
	pub := Publish{Message: Message{Payload: []byte("[]")}}
	r.document(payload, publishFields, func(f field) {
		r.envelope(&pub.Envelope, f)
		r.message(&pub.Message, f)
	})
	if pub.Classes == nil {
		r.fail(BadRequest, `name the message's class, as in "message_class":"wkf.order.approved"`)
	}
	return pub, r.err
}

// maxSourceLength bounds source_guid and source_des, which every reply repeats.
const maxSourceLength = 1024

func (r *reader) message(m *Message, f field) {
	switch f.name {
	case "message_class":
		r.oneOrMore(f, func(text string) {
			if c := r.class(text); !slices.Contains(m.Classes, c) {
				m.Classes = append(m.Classes, c)
			}
		})
	case "value":
		if !f.IsArray() {
			r.fail(BadRequest, `value must be a list, as in ["42","ok"]`)
		}
		m.Payload = []byte(f.Raw)
	case "source_guid":
		m.SourceGUID = r.source(f)
	case "source_des":
		m.SourceDes = r.source(f)
	}
}

func (r *reader) source(f field) string {
	if len(f.Str) > maxSourceLength {
		r.fail(Limit, "%s may have at most %d bytes", f.name, maxSourceLength)
	}
	return r.text(f)
}

// A Value is a message's value, ready to be written into replies.
type Value struct {
	JSON   []byte // an array of strings
	Base64 bool
}

// ValueOf returns a payload's value. With raw, a JSON array stays one element.
func ValueOf(payload []byte, raw bool) Value {
	if len(payload) == 0 {
		return Value{JSON: []byte("[]")}
	}
	if !utf8.Valid(payload) {
		return Value{append(base64.StdEncoding.AppendEncode([]byte(`["`), payload), `"]`...), true}
	}
	out := append(make([]byte, 0, len(payload)+16), '[')
	array, isArray := gjson.Result{}, false
	if !raw {
		array, isArray = parseArray(payload)
	}
	if !isArray {
		return Value{JSON: append(gjson.AppendJSONString(out, string(payload)), ']')}
	}
	for element := range array.Values() {
		if len(out) > 1 {
			out = append(out, ',')
		}
		if element.Type == gjson.String {
			out = append(out, element.Raw...)
		} else {
			out = gjson.AppendJSONString(out, element.Raw)
		}
	}
	return Value{JSON: append(out, ']')}
}

func parseArray(payload []byte) (gjson.Result, bool) {
	if bytes.IndexByte(payload, '[') < 0 {
		return gjson.Result{}, false
	}
	v, err := jsontext.Parse(string(payload))
	return v, err == nil && v.IsArray()
}

func (p Prefix) appendCopyStart(out []byte) []byte {
	return append(gjson.AppendJSONString(append(out, `{"via":`...), string(p)), `,"message_class":`...)
}

// Copy returns what ordinary subscribers of one class get of a message that
// came through the publish topic.
func (p Prefix) Copy(m *Message, c class.Class, value Value) Payload {
	before := appendClasses(p.appendCopyStart(nil), []class.Class{c})
	after := appendText(appendText(nil, "source_guid", m.SourceGUID), "source_des", m.SourceDes)
	return Payload{append(before, `,"value":`...), value.JSON, append(after, '}')}
}

// IsCopy reports whether a publish of class c is one of this waiter's own copies.
// One that was forwarded to another topic is not.
func (p Prefix) IsCopy(c class.Class, payload []byte) bool {
	rest, ours := bytes.CutPrefix(payload, p.appendCopyStart(make([]byte, 0, 64)))
	return ours && bytes.HasPrefix(rest, appendClasses(nil, []class.Class{c}))
}
