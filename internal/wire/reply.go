package wire

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Status says what a reply is.
type Status string

// The outcomes of a wait, and then the other replies.
const (
	Matched     Status = "matched"
	Timeout     Status = "timeout"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
	Rejected    Status = "rejected"

	Armed     Status = "armed"
	Published Status = "published"
	Done      Status = "done"
)

// A Match is a message as one wait gets it. It is immutable, so replies share it.
type Match struct {
	Value      Value         // without JSON if there was no room to keep it
	Classes    []class.Class // none for a silence in which nothing was ever heard
	SourceGUID string
	SourceDes  string
	Plain      bool
	Retained   bool
}

// A Progress is one condition of an all_of, and the match that met it, if any.
type Progress struct {
	Condition string
	Match     *Match
}

// A Reply is anything that the waiter says to a requester.
type Reply struct {
	ID        string
	Status    Status
	Condition string     // any_of: the one that was met
	Match     *Match     // the one message, or a barrier's members
	AllOf     []Progress // its conditions, met or not
	Error     *Error
	Body      []byte        // a JSON object whose fields the reply has too
	Reason    string        // on a timeout: why the wait was not met
	Left      time.Duration // on armed: until the deadline, if there is one
	Seq       uint64        // follow: from 1
	Explain   bool          // the requester asked for Reason, and for the matches of a timeout
	Resumed   bool
	Gap       bool
}

// A Payload is bytes in three parts. Shared is a value that many payloads may
// refer to, and that nobody changes: one large message to thousands of waits
// stands in memory once. The other two belong to whoever made the payload.
type Payload struct{ Before, Shared, After []byte }

// Len returns the payload's size.
func (p Payload) Len() int { return len(p.Before) + len(p.Shared) + len(p.After) }

// Bytes returns the payload in one new piece.
func (p Payload) Bytes() []byte { return slices.Concat(p.Before, p.Shared, p.After) }

// A detail is how much of a reply is written.
type detail int

const (
	whole     detail = iota
	valueOnly        // no classes, topic or source
	bare             // no value either
)

// Encode writes the reply, using scratch for the parts that are not shared.
// To stay within limit bytes, if that is not 0, it leaves out classes, topic
// and source, and then the value, and says "truncated". The result can still be
// too long if the id and status alone are.
func (r *Reply) Encode(scratch []byte, limit int) Payload {
	d := whole
	if _, values := r.largestValue(); limit > 0 && values > limit {
		d = bare // without copying them first
	}
	for ; ; d++ {
		if p := r.encode(scratch, d); limit == 0 || p.Len() <= limit || d == bare {
			return p
		}
	}
}

// largestValue returns which match of an all_of has it, and the size of all their values.
func (r *Reply) largestValue() (largest, all int) {
	for i := 0; i < len(r.AllOf) && r.Status == Matched; i++ {
		size := len(r.AllOf[i].Match.Value.JSON)
		if all += size; size > len(r.AllOf[largest].Match.Value.JSON) {
			largest = i
		}
	}
	return largest, all
}

func (r *Reply) encode(scratch []byte, d detail) Payload {
	out := scratch[:0]
	out = append(out, '{')
	if r.ID != "" {
		out = append(gjson.AppendJSONString(append(out, `"id":`...), r.ID), ',')
	}
	out = append(append(append(out, `"status":"`...), r.Status...), '"')
	if r.Seq > 0 {
		out = strconv.AppendUint(append(out, `,"seq":`...), r.Seq, 10)
	}
	out = appendText(out, "condition", r.Condition)
	truncated := d != whole

	var shared []byte
	split := 0
	if r.Match != nil {
		if shared = r.Match.Value.JSON; shared == nil || d == bare {
			shared, truncated = nil, true
		} else {
			out = append(out, `,"value":`...)
			split = len(out)
			out = r.Match.appendDetails(out, d)
		}
	}
	switch {
	case r.AllOf == nil || d == bare:
	case r.Status == Matched:
		largest, _ := r.largestValue()
		shared = r.AllOf[largest].Match.Value.JSON
		out, split = appendMatches(out, r.AllOf, largest, d)
	default:
		out = appendMissing(out, r.AllOf)
	}
	if r.Error != nil {
		out = append(append(append(out, `,"error":{"code":"`...), r.Error.Code...), '"')
		if d == whole {
			out = appendText(out, "message", r.Error.Message)
		}
		out = append(out, '}')
	}
	if len(r.Body) > len("{}") && d == whole {
		out = append(append(out, ','), r.Body[1:len(r.Body)-1]...)
	}
	out = appendFlag(out, "resumed", r.Resumed)
	out = appendFlag(out, "gap", r.Gap)
	out = append(appendFlag(out, "truncated", truncated), '}')
	return Payload{out[:split], shared, out[split:]}
}

// appendDetails writes what follows a match's value.
func (m *Match) appendDetails(out []byte, d detail) []byte {
	if m.Value.Base64 {
		out = append(out, `,"encoding":"base64"`...)
	}
	if d == whole {
		out = appendClasses(append(out, `,"message_class":`...), m.Classes)
		if m.Plain {
			out = appendText(out, "topic", m.Classes[0].Topic())
		}
		out = appendText(out, "source_guid", m.SourceGUID)
		out = appendText(out, "source_des", m.SourceDes)
	}
	return appendFlag(out, "retained", m.Retained)
}

// appendMatches leaves out the value of one match, and returns where it belongs.
func appendMatches(out []byte, progress []Progress, shared int, d detail) (_ []byte, split int) {
	out = append(out, `,"matches":[`...)
	for i, p := range progress {
		if i > 0 {
			out = append(out, ',')
		}
		out = gjson.AppendJSONString(append(out, `{"condition":`...), p.Condition)
		if value := p.Match.Value.JSON; value != nil {
			if out = append(out, `,"value":`...); i == shared {
				split = len(out)
			} else {
				out = append(out, value...)
			}
		}
		out = append(appendFlag(p.Match.appendDetails(out, d), "truncated", p.Match.Value.JSON == nil), '}')
	}
	return append(out, ']'), split
}

func appendMissing(out []byte, progress []Progress) []byte {
	out = append(out, `,"missing":[`...)
	start := len(out)
	for _, p := range progress {
		if p.Match != nil {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = gjson.AppendJSONString(out, p.Condition)
	}
	return append(out, ']')
}

func appendClasses(out []byte, classes []class.Class) []byte {
	out = append(out, '[')
	for i, c := range classes {
		if i > 0 {
			out = append(out, ',')
		}
		out = gjson.AppendJSONString(out, c.String())
	}
	return append(out, ']')
}

// appendText adds a string field to an open object, unless the string is empty.
func appendText(out []byte, name, text string) []byte {
	if text == "" {
		return out
	}
	return gjson.AppendJSONString(append(append(append(out, `,"`...), name...), `":`...), text)
}

// appendFlag adds a boolean field to an open object, unless it is false.
func appendFlag(out []byte, name string, set bool) []byte {
	if !set {
		return out
	}
	return append(append(append(out, `,"`...), name...), `":true`...)
}
