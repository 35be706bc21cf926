package wire

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Message is what waits wait for.
type Message struct {
	Classes    []class.Class
	Payload    []byte // from the publish topic: the JSON text of its value
	SourceGUID string
	SourceDes  string
	Plain      bool // published on the topic of its one class
	Replayed   bool // a retained message that a bridge gets again; it meets only retained conditions
	MayBeNews  bool // it is Replayed, but may as well have been queued during an outage
	StopWill   bool // a will that the service's own stop caused; no durable wait sees it
	// ArmedBefore is set for a message that a broker kept while the waiter was away. Only
	// durable waits and queues that were armed before this time, on the waiter's clock, see it.
	ArmedBefore time.Duration

	// Reading is set once the payload has been read ahead of an offer.
	Reading *Reading
}

// IsForAll reports whether every wait that is armed now may see m.
func (m *Message) IsForAll() bool { return !m.Replayed && !m.StopWill && m.ArmedBefore == 0 }

// Clone returns m in memory of its own.
func (m *Message) Clone() Message {
	return Message{
		Classes: cloneClasses(m.Classes), Payload: bytes.Clone(m.Payload),
		SourceGUID:  strings.Clone(m.SourceGUID),
		SourceDes:   strings.Clone(m.SourceDes),
		Plain:       m.Plain,
		Replayed:    m.Replayed,
		MayBeNews:   m.MayBeNews,
		StopWill:    m.StopWill,
		ArmedBefore: m.ArmedBefore,
	}
}

func cloneClasses(classes []class.Class) (own []class.Class) {
	for _, c := range classes {
		c, _ = class.FromTopic(strings.Clone(c.Topic()))
		own = append(own, c)
	}
	return own
}

// A Publish is a request on the publish topic: a message of classes, or else one publication.
type Publish struct {
	Envelope
	Message
	Send
}

var publishFields = slices.Concat(
	[]string{"message_class", "value", "source_guid", "source_des", "reply_to", "id", "holding"}, publicationFields)

// Publish reads a request on the publish topic.
func (p Parser) Publish(payload []byte) (Publish, *Error) {
	r := reader{Parser: p}
	pub := Publish{Message: Message{Payload: []byte("[]")}}
	var plain draft
	hasClassFields := false
	r.document(payload, publishFields, func(f field) {
		switch f.name {
		case "reply_to", "id":
			r.envelope(&pub.Envelope, f)
		case "holding":
			pub.Holding = r.fences(f)
		case "message_class", "value", "source_guid", "source_des":
			hasClassFields = true
			r.message(&pub.Message, f)
		default:
			r.publicationField(&plain, f)
		}
	})
	switch {
	case plain.begun && hasClassFields:
		r.fail(BadRequest, "topic, payload, encoding, retain and expires make a plain publish, "+
			"which has no message_class, value or source")
	case plain.begun:
		pub.Publications = []Publication{r.finish(&plain, jsontext.Raw(jsontext.View(payload)))}
	case pub.Classes == nil:
		r.fail(BadRequest, `name the message's class, as in "message_class":"wkf.order.approved", or its topic`)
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
	text := r.text(f)
	if len(text) > maxSourceLength {
		r.fail(Limit, "%s may have at most %d bytes", f.name, maxSourceLength)
	}
	return text
}

func (p Prefix) appendCopyStart(out []byte) []byte {
	return append(jsontext.AppendString(append(out, `{"via":`...), string(p)), `,"message_class":`...)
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

// ExpiryInterval returns the Message Expiry Interval of a message that expires then.
// It is at least 1, since 0 would mean never.
func ExpiryInterval(expires time.Time) uint32 {
	return uint32(min(max(1, math.Ceil(time.Until(expires).Seconds())), math.MaxUint32))
}
