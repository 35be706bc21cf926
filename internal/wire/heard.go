package wire

// This file has the request that lists the topics that were heard.

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// TopicPayloadBytes is how much of a topic's latest payload is remembered.
const TopicPayloadBytes = 256

// A Topics is a request on the topics topic.
type Topics struct {
	Envelope
	Filters []class.Filter // a topic must match one, if there are any
	After   string         // the last topic of the page before
	Limit   int
}

var topicsFields = []string{"message_class", "cursor", "limit", "reply_to", "id"}

// Topics reads a request on the topics topic.
func (p Parser) Topics(payload []byte) (Topics, *Error) {
	r := reader{Parser: p}
	t := Topics{Limit: DefaultPageLength}
	r.request(payload, topicsFields, func(f field) {
		switch f.name {
		case "message_class":
			r.oneOrMore(f, func(text string) { t.Filters = append(t.Filters, r.filter(text)) })
		case "cursor":
			after, err := base64.RawURLEncoding.DecodeString(r.text(f))
			if err != nil || !utf8.Valid(after) {
				r.fail(BadRequest, `cursor must be the "next" of an earlier answer`)
			}
			t.After = string(after)
		case "limit":
			t.Limit = min(r.count(f), MaxPageLength)
		default:
			r.envelope(&t.Envelope, f)
		}
	})
	return t, r.err
}

// TopicCursor spells where the page after a topic starts.
func TopicCursor(last string) string { return base64.RawURLEncoding.EncodeToString([]byte(last)) }

// A TopicList is the answer to a [Topics], in order of topic.
type TopicList struct {
	Topics []Topic `json:"topics"`
	Next   string  `json:"next,omitempty"`
}

// A Topic is one that has been heard, or has a retained message.
type Topic struct {
	Topic    string   `json:"topic"`
	Payload  string   `json:"payload"` // the start of the latest
	Encoding string   `json:"encoding,omitempty"`
	Size     int      `json:"size"`          // of the whole payload
	Cut      bool     `json:"cut,omitempty"` // Payload is not all of it
	Age      *Seconds `json:"age,omitempty"` // nil if no live message is remembered
	Count    uint64   `json:"count"`
	Retained bool     `json:"retained"`
	ClientID string   `json:"client_id,omitempty"`
	User     string   `json:"user,omitempty"`
	Via      bool     `json:"via,omitempty"` // it came through the publish topic, and Payload is its value
}

// SetPayload takes the start of a payload of size bytes. Text stays text if the cut falls inside a character.
func (t *Topic) SetPayload(start []byte, size int) {
	start = start[:min(len(start), TopicPayloadBytes)]
	t.Size, t.Cut = size, len(start) < size
	text := start
	for t.Cut && len(start)-len(text) < utf8.UTFMax-1 && len(text) > 0 && !utf8.Valid(text) {
		text = text[:len(text)-1]
	}
	if utf8.Valid(text) {
		t.Payload = string(text)
	} else {
		t.Payload, t.Encoding = base64.StdEncoding.EncodeToString(start), "base64"
	}
}
