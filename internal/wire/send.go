package wire

// This file reads the plain publishes that a wait or a publish request asks for.

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Send is what one request publishes, all or nothing. It shares no memory with the request.
type Send struct {
	Publications []Publication
	Holding      []Fence // each must still be held
}

// A Publication is a plain publish at QoS 1.
type Publication struct {
	Class   class.Class
	Payload []byte
	Retain  bool
	Expires time.Duration // 0 if the request does not say, or Never
}

// Never is the Expires of a publication that outlasts its wait.
const Never time.Duration = -1

// MaxHolding bounds the fences of one request.
const MaxHolding = 32

// Message returns p as waits get it.
func (p *Publication) Message() Message {
	return Message{Classes: []class.Class{p.Class}, Payload: p.Payload, Plain: true}
}

// Concerns reports whether p could make any difference to one of the conditions.
func (p *Publication) Concerns(conditions []Condition) bool {
	m := p.Message()
	m.Reading = m.Read()
	return slices.ContainsFunc(conditions, func(c Condition) bool { return c.Heeds(&m) })
}

var publicationFields = []string{"topic", "payload", "encoding", "retain", "expires"}

// A draft is a publication whose fields are being read.
type draft struct {
	Publication
	begun      bool
	hasPayload bool
	isText     bool
	base64     bool
}

func (r *reader) publicationField(d *draft, f field) {
	d.begun = true
	switch f.name {
	case "topic":
		d.Class = r.topic(f)
	case "payload":
		d.hasPayload = true
		d.isText = f.IsString()
		d.Payload = []byte(f.Raw)
		if d.isText {
			d.Payload = []byte(f.Text())
		}
	case "encoding":
		d.base64 = r.text(f) == "base64"
		if !d.base64 {
			r.fail(BadRequest, `encoding can only be "base64"; leave it out for text and JSON`)
		}
	case "retain":
		d.Retain = r.flag(f)
	case "expires":
		d.Expires = Never
		if f.Content() != "never" {
			d.Expires = r.duration(f)
		}
	}
}

// finish checks the draft that was read from object.
func (r *reader) finish(d *draft, object jsontext.Raw) Publication {
	switch {
	case d.Class == class.Class{}:
		r.fail(BadRequest, `say where to publish, as in {"topic":"cmnd/fill","payload":"ON"}`)
	case d.base64 && !d.isText:
		r.fail(BadRequest, `with "encoding":"base64", payload must be a string`)
	case d.base64:
		var err error
		d.Payload, err = base64.StdEncoding.AppendDecode(nil, d.Payload)
		if err != nil {
			r.fail(BadRequest, "payload is not base64: %v", err)
		}
	case d.hasPayload:
	case jsontext.Member(string(object), "payload") == "null":
		d.Payload = []byte("null")
	default:
		r.fail(BadRequest, `the message on %.80q has no payload; for an empty one, say "payload":""`, d.Class.Topic())
	}
	return d.Publication
}

// topic reads one that any client may publish on, given the grant.
func (r *reader) topic(f field) class.Class {
	text := r.text(f)
	if err := r.Limits.CheckTopic(text); err != nil {
		r.fail(Limit, "%v", err)
		return class.Class{}
	}
	c, err := class.FromTopic(strings.Clone(text))
	if err != nil {
		r.fail(BadRequest, "%v", err)
	} else if r.Prefix.KeepsFromRequests(text) {
		r.fail(BadRequest, "topic %q is reserved, so a request cannot publish on it", text)
	}
	return c
}

// KeepsFromRequests reports whether topic is one that no request may publish on.
func (p Prefix) KeepsFromRequests(topic string) bool {
	return p.Reserves(topic) || Prefix("$SYS").Reserves(topic) || Prefix("$share").Reserves(topic)
}

// send reads a wait's publish or holding.
func (r *reader) send(w *Wait, f field) {
	if w.Send == nil {
		w.Send = new(Send)
	}
	switch {
	case f.name == "holding":
		w.Send.Holding = r.fences(f)
	case f.IsArray():
		w.Send.Publications = r.publications(f)
	default:
		w.Send.Publications = []Publication{r.publication(f.Raw)}
	}
}

func (r *reader) publications(list field) (all []Publication) {
	for _, element := range list.Each {
		if len(all) == r.Limits.MaxConditions {
			r.fail(Limit, "publish lists more messages than limits.max_conditions (%d)", r.Limits.MaxConditions)
		}
		if r.err != nil {
			break
		}
		all = append(all, r.publication(element))
	}
	return all
}

func (r *reader) publication(object jsontext.Raw) Publication {
	var d draft
	r.object(field{"a message of publish", object}, publicationFields, func(f field) { r.publicationField(&d, f) })
	return r.finish(&d, object)
}

// fences reads one fence, or a list of them.
func (r *reader) fences(f field) (fences []Fence) {
	if !f.IsArray() {
		return []Fence{r.fence(f)}
	}
	for _, element := range f.Each {
		if len(fences) == MaxHolding {
			r.fail(Limit, "%s may list at most %d fences", f.name, MaxHolding)
			break
		}
		fences = append(fences, r.fence(field{f.name, element}))
	}
	return fences
}

// checkSend refuses a wait whose publish makes no sense.
func (r *reader) checkSend(w *Wait) {
	switch {
	case len(w.Send.Publications) == 0:
		r.fail(BadRequest, `publish needs a message, and holding needs publish, `+
			`as in "publish":{"topic":"cmnd/fill","payload":"ON"}`)
	case w.Claim != nil:
		r.fail(BadRequest, "publish does not combine with a lock or a queue; "+
			"publish once you have the fence, with holding")
	case w.Durable && w.WantsRetained():
		r.checkOwnRetained(w)
	}
}

// checkOwnRetained keeps a durable wait from finding its own message when it looks again after a restart.
func (r *reader) checkOwnRetained(w *Wait) {
	looking := slices.DeleteFunc(slices.Clone(w.Conditions), func(c Condition) bool { return !c.Retained })
	for _, p := range w.Send.Publications {
		if r.err == nil && p.Retain && p.Concerns(looking) {
			r.fail(BadRequest, "after a restart this wait would find its own retained message on %q; "+
				"leave out retain or retained, or tell the answer apart by its topic or with where", p.Class.Topic())
		}
	}
}

// SizeOfWait returns what a wait counts towards limits.max_request_size, which is all but its publish.
func (p Parser) SizeOfWait(payload []byte) limits.Bytes {
	size := limits.Bytes(len(payload))
	if size > p.Limits.MaxRequestSize {
		size -= limits.Bytes(len(jsontext.Member(jsontext.View(payload), "publish")))
	}
	return size
}

// WithoutSend returns a valid wait as it is kept: without publish and holding.
func WithoutSend(request []byte) []byte {
	kept := []byte{'{'}
	_, _ = jsontext.Walk(jsontext.View(request), jsontext.Strict, func(key, value jsontext.Raw) bool {
		if name := key.Text(); name != "publish" && name != "holding" {
			kept = append(kept, key+":"+value+","...)
		}
		return true
	}) // the parser has read it
	return append(bytes.TrimSuffix(kept, []byte(",")), '}')
}
