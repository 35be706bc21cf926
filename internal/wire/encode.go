package wire

// This file writes replies.

import (
	"slices"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A detail is how much of a reply is written.
type detail int

const (
	whole     detail = iota
	terse            // no reason or left, which does not count as truncated
	valueOnly        // no classes, topic, source or partial
	bare             // no value either
)

// Encode writes the reply, using scratch for the parts that are not shared.
// To stay within limit bytes, if that is not 0, it leaves out the reason, then
// classes, topic and source, and then the value. The result can still be too long
// if the id and status alone are.
func (r *Reply) Encode(scratch []byte, limit int) Payload {
	d := whole
	if _, values := r.largestValue(); limit > 0 && values > limit { // without copying them first
		d = valueOnly
		if r.Status == Matched {
			d = bare
		}
	}
	for ; ; d++ {
		if p := r.encode(scratch, d); limit == 0 || p.Len() <= limit || d == bare {
			return p
		}
	}
}

// matchesField names the field that lists the matches of an all_of, if there is one.
func (r *Reply) matchesField() string {
	switch {
	case r.AllOf == nil:
		return ""
	case r.Status == Matched:
		return "matches"
	case r.Explain:
		return "partial"
	}
	return ""
}

// largestValue returns which of the listed matches has it, and the size of all their values.
func (r *Reply) largestValue() (largest, all int) {
	most := -1
	for i := 0; i < len(r.AllOf) && r.matchesField() != ""; i++ {
		if m := r.AllOf[i].Match; m != nil {
			all += len(m.Value.JSON)
			if len(m.Value.JSON) > most {
				largest, most = i, len(m.Value.JSON)
			}
		}
	}
	return largest, all
}

func (r *Reply) encode(scratch []byte, d detail) Payload {
	out := scratch[:0]
	out = append(out, '{')
	if r.ID != "" {
		out = append(jsontext.AppendString(append(out, `"id":`...), r.ID), ',')
	}
	out = append(append(append(out, `"status":"`...), r.Status...), '"')
	if r.Seq > 0 {
		out = strconv.AppendUint(append(out, `,"seq":`...), r.Seq, 10)
	}
	if r.Hold != nil {
		out = r.Hold.append(out)
	}
	out = appendText(out, "condition", r.Condition)
	truncated := d > terse

	var shared []byte
	split := 0
	switch {
	case r.Match == nil:
	case r.Match.Value.JSON == nil || d == bare:
		truncated = true
	default:
		out = append(out, `,"value":`...)
		shared, split = r.Match.Value.JSON, len(out)
		out = r.Match.appendDetails(out, d)
	}
	if field := r.matchesField(); field != "" && (d <= terse || d == valueOnly && r.Status == Matched) {
		out, shared, split = r.appendMatches(out, field, d)
	}
	if r.AllOf != nil && d != bare && slices.ContainsFunc(r.AllOf, func(p Progress) bool { return p.Match == nil }) {
		out = appendMissing(out, r.AllOf)
	}
	if r.Error != nil {
		out = append(append(append(out, `,"error":{"code":"`...), r.Error.Code...), '"')
		if r.Error.Standby {
			out = append(out, `,"standby":true`...)
		}
		if d <= terse {
			out = appendText(out, "message", r.Error.Message)
		}
		out = append(out, '}')
	}
	if len(r.Body) > len("{}") && d <= terse {
		out = append(append(out, ','), r.Body[1:len(r.Body)-1]...)
	}
	if r.Left > 0 && d == whole {
		out = strconv.AppendFloat(append(out, `,"left":`...), float64(InSeconds(r.Left)), 'f', -1, 64)
	}
	if (r.Explain || r.Status == Interrupted) && d == whole {
		out = appendText(out, "reason", r.Reason)
		if r.Causes != nil {
			out = append(append(out, `,"causes":`...), JSON(r.Causes)...)
		}
	}
	out = appendFlag(out, "resumed", r.Resumed)
	out = appendFlag(out, "triggered", r.Triggered)
	out = appendFlag(out, "gap", r.Gap)
	out = append(appendFlag(out, "truncated", truncated), '}')
	return Payload{out[:split], shared, out[split:]}
}

// appendDetails writes what follows a match's value.
func (m *Match) appendDetails(out []byte, d detail) []byte {
	if m.Value.Base64 {
		out = append(out, `,"encoding":"base64"`...)
	}
	if d <= terse && len(m.Classes) > 0 {
		out = appendClasses(append(out, `,"message_class":`...), m.Classes)
		if m.Plain {
			out = jsontext.AppendString(append(out, `,"topic":`...), m.Classes[0].Topic())
		}
		out = appendText(out, "source_guid", m.SourceGUID)
		out = appendText(out, "source_des", m.SourceDes)
	}
	return appendFlag(out, "retained", m.Retained)
}

// appendMatches leaves out the largest value, and returns it and where it belongs.
func (r *Reply) appendMatches(out []byte, field string, d detail) (_, shared []byte, split int) {
	largest, _ := r.largestValue()
	out = append(append(append(out, `,"`...), field...), `":[`...)
	start := len(out)
	for i, p := range r.AllOf {
		if p.Match == nil {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = jsontext.AppendString(append(out, `{"condition":`...), p.Condition)
		if value := p.Match.Value.JSON; value != nil {
			out = append(out, `,"value":`...)
			if i == largest {
				shared, split = value, len(out)
			} else {
				out = append(out, value...)
			}
		}
		out = append(appendFlag(p.Match.appendDetails(out, d), "truncated", p.Match.Value.JSON == nil), '}')
	}
	return append(out, ']'), shared, split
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
		out = jsontext.AppendString(out, p.Condition)
	}
	return append(out, ']')
}

func appendClasses(out []byte, classes []class.Class) []byte {
	out = append(out, '[')
	for i, c := range classes {
		if i > 0 {
			out = append(out, ',')
		}
		var short [64]byte
		out = jsontext.AppendString(out, jsontext.View(c.Append(short[:0])))
	}
	return append(out, ']')
}

// appendText adds a string field to an open object, unless the string is empty.
func appendText(out []byte, name, text string) []byte {
	if text == "" {
		return out
	}
	return jsontext.AppendString(append(append(append(out, `,"`...), name...), `":`...), text)
}

// appendFlag adds a boolean field to an open object, unless it is false.
func appendFlag(out []byte, name string, set bool) []byte {
	if !set {
		return out
	}
	return append(append(append(out, `,"`...), name...), `":true`...)
}
