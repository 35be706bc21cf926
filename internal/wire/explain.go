package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// An Explain is a request on the explain topic.
type Explain struct {
	Envelope
	Message
	Cursor int
}

var explainFields = slices.Concat([]string{"topic", "payload", "encoding", "cursor"}, publishFields)

// Explain reads a request on the explain topic. Its message is a plain publish,
// given as topic and payload, or has the fields that the publish topic takes.
func (p Parser) Explain(payload []byte) (Explain, *Error) {
	var (
		r                     = reader{Parser: p}
		e                     Explain
		topic, text, encoding string
	)
	r.request(payload, explainFields, func(f field) {
		switch f.name {
		case "topic":
			topic = r.text(f)
		case "payload":
			text = f.Text()
		case "encoding":
			encoding = r.text(f)
		case "cursor":
			e.Cursor = r.cursor(f)
		default:
			r.envelope(&e.Envelope, f)
			r.message(&e.Message, f)
		}
	})
	switch {
	case topic == "" && e.Classes == nil:
		r.fail(BadRequest, `name the message, as in "topic":"door/front" or "message_class":"wkf.order.approved"`)
	case topic != "" && (e.Classes != nil || e.Payload != nil), topic == "" && text+encoding != "":
		r.fail(BadRequest, "give either topic and payload, or message_class and value")
	case topic != "":
		e.Message = r.publishOn(topic, r.decode(text, encoding))
	case e.Payload == nil:
		e.Payload = []byte("[]")
	}
	return e, r.err
}

func (r *reader) decode(text, encoding string) []byte {
	if encoding == "" {
		return []byte(text)
	}
	payload, err := base64.StdEncoding.DecodeString(text)
	if encoding != "base64" || err != nil {
		r.fail(BadRequest, `encoding can only be "base64", with the payload written that way`)
	}
	return payload
}

// publishOn returns the message that an MQTT publish would be.
func (r *reader) publishOn(topic string, payload []byte) Message {
	if op, _, _ := r.Prefix.ParseRequestTopic(topic); op == OpPublish {
		pub, err := r.Publish(payload)
		r.err = cmp.Or(r.err, err)
		return pub.Message
	}
	c, err := class.FromTopic(topic)
	r.checkTopic(topic, topic, err)
	return Message{Classes: []class.Class{c}, Payload: payload, Plain: true}
}

// MaxFindings is how many matches, and how many near misses, are shown.
const MaxFindings = 20

// An Explanation is the answer to an [Explain].
type Explanation struct {
	Classes     []string        `json:"message_class"`
	Value       json.RawMessage `json:"value"`
	Encoding    string          `json:"encoding,omitempty"`
	Unpermitted []string        `json:"may_not_publish,omitempty"` // classes, for the asker
	Considered  int             `json:"considered"`
	Matched     int             `json:"matched"`
	Missed      int             `json:"nearly_matched"`
	Matches     []Finding       `json:"matches"`
	NearMisses  []Finding       `json:"near_misses"` // the nearest first
	Next        string          `json:"next,omitempty"`
}

// A Finding is what a message would do to one wait, or why it would do nothing.
type Finding struct {
	Pending           // with only the condition concerned
	Effect   string   `json:"effect,omitempty"`
	Reasons  []string `json:"reasons,omitempty"`
	Distance int      `json:"distance,omitempty"` // from 1; it only serves to order near misses
}

// The effects of a match.
const (
	Ends      = "ends"
	Advances  = "advances"  // it meets part of an all_of, passes from, or starts or keeps up a for
	Feeds     = "feeds"     // a follow
	Queues    = "queues"    // it becomes a job
	Postpones = "postpones" // it is heard by a silent
)

// Shows reports whether a finding at this distance, 0 for a match, has a place.
func (e *Explanation) Shows(distance int) bool {
	if distance == 0 {
		return len(e.Matches) < MaxFindings
	}
	return len(e.NearMisses) < MaxFindings || distance < e.NearMisses[MaxFindings-1].Distance
}

// Show adds a finding if it has a place. It does not count it.
func (e *Explanation) Show(f Finding) {
	switch {
	case !e.Shows(f.Distance):
	case f.Distance == 0:
		e.Matches = append(e.Matches, f)
	default:
		e.NearMisses = append(e.NearMisses, f)
		slices.SortStableFunc(e.NearMisses, func(a, b Finding) int { return a.Distance - b.Distance })
		e.NearMisses = e.NearMisses[:min(len(e.NearMisses), MaxFindings)]
	}
}

// Continue adds the next page.
func (e *Explanation) Continue(page *Explanation) {
	e.Considered += page.Considered
	e.Matched += page.Matched
	e.Missed += page.Missed
	e.Next = page.Next
	for _, f := range slices.Concat(page.Matches, page.NearMisses) {
		e.Show(f)
	}
}

// Trim leaves out the findings that are past limit bytes.
func (e *Explanation) Trim(limit int) {
	for _, findings := range []*[]Finding{&e.Matches, &e.NearMisses} {
		size := 0
		for i, f := range *findings {
			size += len(JSON(f))
			if size > limit/2 && i > 0 {
				*findings = (*findings)[:i]
				break
			}
		}
	}
}
