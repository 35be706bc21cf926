package wire

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/base/spelling"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// MaxIDLength bounds a request's id and a condition's name, in bytes.
const MaxIDLength = 256

// A Parser reads requests. It uses no reflection, since every wait passes here.
type Parser struct {
	Prefix Prefix
	Limits *limits.Limits
	// Stored says that the request was accepted once, and so must be read even
	// if its paths would be refused in a new one.
	Stored bool
	// ExplainByDefault gives a timeout its reason unless the wait declines that.
	ExplainByDefault bool
}

// An Envelope says how a request is to be answered.
type Envelope struct {
	ID       string
	ReplyTo  string // unchecked, and it may share the request's memory
	MaxReply int    // 0 for no limit
}

// SalvageEnvelope finds what it can in a request that did not parse, so that
// the rejection reaches its sender.
func SalvageEnvelope(payload []byte) Envelope {
	text := jsontext.View(payload)
	e := Envelope{ReplyTo: strings.Clone(jsontext.Member(text, "reply_to").Content())}
	id := jsontext.Member(text, "id")
	if (id.IsString() || id.IsNumber()) && len(id.Text()) <= MaxIDLength {
		e.ID = strings.Clone(id.Text())
	}
	maxReply := jsontext.Raw(jsontext.Member(text, "max_reply").Text()) // even in quotes
	e.MaxReply = int(min(max(0, maxReply.Number()), math.MaxInt32))
	return e
}

// A reader reads one request, and keeps the first fault that it finds.
type reader struct {
	Parser
	err *Error
}

// A field is one member of a JSON object.
type field struct {
	name string
	jsontext.Raw
}

func (r *reader) fail(code Code, format string, args ...any) {
	if r.err == nil {
		r.err = Errorf(code, format, args...)
	}
}

// request visits the fields of a whole request of at most limits.max_request_size.
func (r *reader) request(payload []byte, known []string, visit func(field)) {
	r.requestOfSize(limits.Bytes(len(payload)), payload, known, visit)
}

// requestOfSize is request for one of which only size bytes count.
func (r *reader) requestOfSize(size limits.Bytes, payload []byte, known []string, visit func(field)) {
	if size > r.Limits.MaxRequestSize {
		r.fail(Limit, "a request of %d bytes is over limits.max_request_size (%s)", size, r.Limits.MaxRequestSize)
		return
	}
	r.document(payload, known, visit)
}

// document is request for what carries a message, and so may fill a packet.
func (r *reader) document(payload []byte, known []string, visit func(field)) {
	r.object(field{"the request", jsontext.Raw(jsontext.View(payload))}, known, visit)
}

// object checks an object's syntax and visits its fields, all of which must be
// known and given once. A null is as good as leaving the field out.
func (r *reader) object(object field, known []string, visit func(field)) {
	var seen uint64
	whole, err := jsontext.Walk(string(object.Raw), jsontext.Strict, func(key, value jsontext.Raw) bool {
		if r.err != nil || key == "" {
			return true // a fault in the syntax further on would be the one to report
		}
		switch i := slices.Index(known, key.Text()); {
		case i < 0:
			r.unknown(key.Text(), known)
		case seen&(1<<i) != 0:
			r.fail(BadRequest, "field %q is given twice", known[i])
		default:
			seen |= 1 << i
			if value != "null" {
				visit(field{known[i], value})
			}
		}
		return true
	})
	if err != nil {
		r.err = Errorf(BadRequest, `the request is %v; `+
			`send one object, as in {"message_class":"wkf.order","reply_to":"%s"}`, err, r.Prefix.ReplyTopic("me"))
	} else if !whole.IsObject() {
		r.fail(BadRequest, "%s must be a JSON object", object.name)
	}
}

func (r *reader) unknown(name string, known []string) {
	if meant, ok := spelling.Closest(name, known); ok {
		r.fail(BadRequest, "unknown field %q; did you mean %q?", name, meant)
	}
	r.fail(BadRequest, "unknown field %.80q; the fields here are %s", name, strings.Join(known, ", "))
}

func (r *reader) envelope(e *Envelope, f field) {
	switch f.name {
	case "id":
		e.ID = r.name(f)
	case "reply_to":
		e.ReplyTo = r.text(f)
	case "max_reply":
		e.MaxReply = r.count(f)
	}
}

// text reads a string, which may share the request's memory.
func (r *reader) text(f field) string {
	if !f.IsString() {
		r.fail(BadRequest, "%s must be a string, in double quotes", f.name)
		return ""
	}
	return f.Text()
}

// name reads a short string that outlives the request.
func (r *reader) name(f field) string {
	text := r.text(f)
	if len(text) > MaxIDLength {
		r.fail(Limit, "%s may have at most %d bytes", f.name, MaxIDLength)
	}
	return strings.Clone(text)
}

func (r *reader) flag(f field) bool {
	if f.Raw != "true" && f.Raw != "false" {
		r.fail(BadRequest, "%s must be true or false, without quotes", f.name)
	}
	return f.Raw == "true"
}

func (r *reader) count(f field) int {
	n, err := strconv.ParseInt(string(f.Raw), 10, 32)
	if err != nil || n < 1 {
		r.fail(BadRequest, "%s must be a whole number above zero", f.name)
	}
	return int(n)
}

// strings visits a string, or each of a list of strings, and returns how many
// there are. It returns -1 for anything else, and stops once there are over limit.
func (f field) strings(limit int, visit func(string)) (n int) {
	switch {
	case f.IsString():
		visit(f.Text())
		return 1
	case !f.IsArray():
		return -1
	}
	for _, element := range f.Each {
		n++
		if !element.IsString() {
			return -1
		}
		if n > limit {
			break
		}
		visit(element.Text())
	}
	return n
}

// oneOrMore visits message_class.
func (r *reader) oneOrMore(f field, visit func(string)) {
	switch n := f.strings(r.Limits.MaxFilters, visit); {
	case n < 0:
		r.fail(BadRequest, `%s must be a string or a list of strings, as in ["wkf.order","site.milan"]`, f.name)
	case n == 0:
		r.fail(BadFilter, `%s is an empty list; name at least one, as in ["wkf.order"]`, f.name)
	case n > r.Limits.MaxFilters:
		r.fail(Limit, "%s lists more than limits.max_filters (%d)", f.name, r.Limits.MaxFilters)
	}
}

func (r *reader) filter(text string) class.Filter {
	f, err := class.ParseFilter(text)
	r.checkTopic(text, f.TopicFilter(), err)
	return f
}

func (r *reader) class(text string) class.Class {
	c, err := class.Parse(text)
	if topic := c.Topic(); err == nil &&
		(topic[0] == '/' || topic[len(topic)-1] == '/' || strings.Contains(topic, "//")) {
		r.fail(BadFilter, `class %.80q has an empty segment; remove the extra ".", or publish on the topic itself`,
			text)
	}
	r.checkTopic(text, c.Topic(), err)
	return c
}

// checkTopic admits the result of parsing text as a class or filter.
func (r *reader) checkTopic(text, topic string, parseErr error) {
	if parseErr != nil {
		topic = text // so that an error never quotes text of any length
	}
	if err := r.Limits.CheckTopic(topic); err != nil {
		r.fail(Limit, "%v", err)
	} else if parseErr != nil {
		r.fail(BadFilter, "%v", parseErr)
	} else if !r.Prefix.IsMessage(topic) {
		r.fail(BadFilter, `%q: topics under "$" and %q are reserved, and are never messages; `+
			`choose another first segment`, text, string(r.Prefix))
	}
}
