package where

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
)

// A Path leads to a field: keys and indexes joined by dots, with `\.` for a
// dot inside a key.
type Path string

// wholePayload is the path of the payload itself, as text.
const wholePayload Path = "."

func (p Path) check() error {
	if p == wholePayload {
		return nil
	}
	for rest, more := p, true; more; {
		var step string
		if step, rest, more = rest.cut(); step == "" {
			return errors.New(`a path is keys joined by dots, as in "ENERGY.Power", or "." for the whole payload`)
		}
	}
	return nil
}

// cut splits off the first key or index.
func (p Path) cut() (step string, rest Path, more bool) {
	end := 0
	for end < len(p) && (p[end] != '.' || end > 0 && p[end-1] == '\\') {
		end++
	}
	return strings.ReplaceAll(string(p[:end]), `\.`, "."), p[min(end+1, len(p)):], end < len(p)
}

type kind uint8

const (
	missing    kind = iota
	unreadable      // in a payload that is not JSON
	text
	literal // a number, boolean or null
	array
	object
)

// A Field is a value found in a payload, or given in a test.
type Field struct {
	kind    kind
	text    string // a string's content; anything else as JSON
	number  number
	numeric bool // text spells a number
}

func textField(s string) Field {
	f := Field{kind: text, text: s}
	f.number, f.numeric = parseNumber(s)
	return f
}

func jsonField(v gjson.Result) Field {
	switch {
	case !v.Exists():
		return Field{}
	case v.Type == gjson.String:
		return textField(v.Str)
	case v.IsArray():
		return Field{kind: array, text: v.Raw}
	case v.IsObject():
		return Field{kind: object, text: v.Raw}
	}
	f := textField(v.Raw)
	f.kind = literal
	return f
}

func (f Field) scalar() bool { return f.kind == text || f.kind == literal }

// equals compares two strings as text, and anything else by what it spells.
func (f Field) equals(g Field) bool {
	if f.numeric && g.numeric && (f.kind == literal || g.kind == literal) {
		return f.number == g.number
	}
	return f.scalar() && g.scalar() && f.text == g.text
}

// A Key is shared by all fields that may be equal, so that it can index them.
type Key string

// Key returns the field's key, or false if the field equals nothing.
func (f Field) Key() (Key, bool) {
	if f.numeric {
		return Key(f.number.digits + "e" + strconv.FormatInt(f.number.exponent, 10)), true
	}
	return Key(f.text), f.scalar()
}

// String spells the field for people, cut short if it is long.
func (f Field) String() string {
	const longest = 60
	shown := f.text
	if len(shown) > longest {
		shown = strings.ToValidUTF8(shown[:longest], "") + "…"
	}
	switch f.kind {
	case missing:
		return "missing"
	case unreadable:
		return "unreadable (the payload is not JSON)"
	case text:
		return strconv.Quote(shown)
	default:
		return shown
	}
}

// A Payload reads the fields of one message. It parses nothing until a field
// is asked for, and reads each field once. It is not safe for concurrent use.
type Payload struct {
	bytes  []byte
	root   gjson.Result
	parsed bool
	fields map[Path]Field
}

// NewPayload returns a Payload that reads b.
func NewPayload(b []byte) Payload { return Payload{bytes: b} }

// Field returns what the payload has at path.
func (p *Payload) Field(path Path) Field {
	f, ok := p.fields[path]
	if !ok {
		if p.fields == nil {
			p.fields = map[Path]Field{}
		}
		f = p.read(path)
		p.fields[path] = f
	}
	return f
}

func (p *Payload) read(path Path) Field {
	if path == wholePayload {
		return textField(string(p.bytes))
	}
	if !p.parsed {
		p.root, _ = jsontext.Parse(string(p.bytes)) // on failure root does not exist
		p.parsed = true
	}
	if !p.root.Exists() {
		return Field{kind: unreadable}
	}
	v := p.root
	for more := true; more; {
		var step string
		step, path, more = path.cut()
		v = child(v, step)
	}
	return jsonField(v)
}

// child looks a key or index up literally; gjson's own paths have a syntax.
func child(parent gjson.Result, step string) gjson.Result {
	if parent.Type != gjson.JSON {
		return gjson.Result{}
	}
	index := -1
	if parent.IsArray() && isDigit(step[0]) {
		if n, err := strconv.Atoi(step); err == nil {
			index = n
		}
	}
	for key, value := range parent.ForEach {
		if key.Type == gjson.String && key.Str == step || key.Type == gjson.Number && int(key.Num) == index {
			return value
		}
	}
	return gjson.Result{}
}
