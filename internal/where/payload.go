package where

import (
	"errors"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// LargePayload is the length from which a payload remembers each answer that
// it gives, so that the work can be done before a lock is taken.
const LargePayload = 2048

// A Payload reads the fields of one message. It parses nothing until a field is
// asked for. It is not safe for concurrent use.
type Payload struct {
	text      string
	published bool // it is the value of a message from the publish topic
	parsed    bool
	whole     readings // of "."
	roots     readings // where other paths start
	fault     error    // why the payload has no fields

	verdicts  map[*test]bool
	answers   map[question]answer
	postponed []question
}

// readings are what one path leads to. There can be two, because a plain payload
// is also a value of one element, a value of one element also that element, and a
// JSON string also its content.
type readings [2]place

// NewPayload returns a Payload that reads what was published on a topic.
// b must not change while the result is in use.
func NewPayload(b []byte) Payload { return Payload{text: jsontext.View(b)} }

// NewValue is NewPayload for the value of a message from the publish topic.
func NewValue(b []byte) Payload { return Payload{text: jsontext.View(b), published: true} }

// Large reports whether the payload has at least [LargePayload] bytes.
func (p *Payload) Large() bool { return len(p.text) >= LargePayload }

var errPlainText = errors.New("not JSON")

func (p *Payload) parse() {
	p.parsed = true
	body := jsontext.Raw(trim(p.text))
	if body.IsArray() || body.IsObject() {
		p.roots[0], p.fault = parseContainer(string(body), 0)
	} else if _, err := jsontext.Walk(string(body), jsontext.Strict, nil); err != nil {
		p.fault = errPlainText
	} else {
		p.roots[0] = newPlace(body, asJSON, 0)
	}
	if p.fault != nil {
		p.roots[0] = place{form: noFields}
	}

	switch {
	case body.IsArray() && p.fault == nil:
		if p.published && !p.roots[0].nth(1).found() {
			p.readAsElement(p.roots[0].nth(0))
		}
	case body != "" && !body.IsObject() && !errors.Is(p.fault, jsontext.ErrCutShort):
		p.roots[1] = newPlace(jsontext.Raw(p.text), asList, 0)
		if p.fault == nil && body.IsString() {
			p.readAsString(body)
		}
	}
}

// readAsString makes a JSON string's content an only element too, unless it holds JSON itself.
func (p *Payload) readAsString(body jsontext.Raw) {
	if p.roots[0].container() == (place{}) {
		p.roots = readings{p.roots[1], newPlace(jsontext.Raw(body.Text()), asList, 0)}
	}
}

func (p *Payload) readAsElement(element place) {
	p.roots[1], p.whole[1] = element, element
	switch {
	case element.json.IsString(), !element.found(): // an empty value is an empty payload
		p.whole[1] = newPlace(jsontext.Raw(element.json.Text()), asText, 0)
	case element.json.IsArray(), element.json.IsObject():
		p.whole[1] = newPlace(element.json, asText, 0)
	}
}

// readWhole also reads a JSON string as its content.
func (p *Payload) readWhole() {
	p.whole[0] = newPlace(jsontext.Raw(p.text), asText, 0)
	if content, ok := unquote(trim(p.text)); ok {
		p.whole[1] = newPlace(jsontext.Raw(content), asText, 0)
	}
}

// find follows a path that has no star.
func (p *Payload) find(path Path) (found readings) {
	if !p.parsed && (path != wholePayload || p.published) {
		p.parse()
	}
	if path == wholePayload {
		if !p.whole[0].found() {
			p.readWhole()
		}
		return p.whole
	}
	for i, root := range p.roots {
		found[i] = root.at(path)
		if rest, rooted := strings.CutPrefix(string(path), "$"); rooted &&
			!found[i].found() && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			found[i] = root.at(Path(strings.TrimPrefix(rest, ".")))
		}
	}
	return found
}

// A finder follows paths from a payload, or from an element that a star stands for.
type finder func(Path) readings

// each visits everything that r leads to.
func (find finder) each(r route, visit func(place)) {
	first, rest, starred := r.cut()
	for _, v := range find(first) {
		if starred {
			v.container().children(func(element place) bool {
				finder(element.find).each(rest, visit)
				return true
			})
		} else if v.found() {
			visit(v)
		}
	}
}
