package where

import (
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

const (
	// longestDottedKey bounds how much of a path is tried as one key.
	longestDottedKey = 256
	// maxLayers bounds JSON in a string in JSON in a string.
	maxLayers = 4
)

type form uint8

const (
	asJSON   form = iota
	asText        // a whole payload, whatever it holds
	asList        // a whole payload as the only element of an array
	noFields      // everything below a payload that is not JSON, or a string whose JSON is broken
)

// A place is where a path leads in a payload. The zero place is a missing one.
type place struct {
	json   jsontext.Raw
	notes  *notes // nil if it is so short that reading it again is cheaper
	form   form
	layers uint8
}

func newPlace(json jsontext.Raw, f form, layers uint8) place {
	v := place{json: json, form: f, layers: layers}
	if len(json) >= worthNotes {
		v.notes = new(notes)
	}
	return v
}

// parseContainer checks that text is an array or an object.
func parseContainer(text string, layers uint8) (place, error) {
	v := newPlace(jsontext.Raw(text), asJSON, layers)
	if v.notes != nil {
		return v, v.notes.index(v.json)
	}
	_, err := jsontext.Walk(text, jsontext.Lenient, nil)
	return v, err
}

func (v place) found() bool { return v.json != "" || v.form == asText }

func (v place) field() field {
	if v.notes != nil && v.notes.field != nil {
		return *v.notes.field
	}
	var f field
	switch v.form {
	case asJSON:
		f = jsonField(v.json)
	case asText, asList:
		f = plainField(string(v.json))
	case noFields:
		f.kind = notJSON
		if v.layers > 0 {
			f.kind = inBrokenString
		}
	}
	if v.notes != nil {
		v.notes.field = new(f)
	}
	return f
}

// absent returns what stands for anything that v does not have.
func (v place) absent() place {
	if v.form == noFields {
		return v
	}
	return place{}
}

// container returns v if it has elements or members, or the JSON in it if it is a string.
func (v place) container() place {
	switch {
	case v.form == asList, v.form == asJSON && (v.json.IsArray() || v.json.IsObject()):
		return v
	case v.form != asJSON || !v.json.IsString():
		return v.absent()
	case v.notes != nil && v.notes.embedded != nil:
		return *v.notes.embedded
	}
	var embedded place
	if inner := jsontext.Raw(trim(v.json.Text())); inner.IsArray() || inner.IsObject() {
		var err error
		embedded, err = parseContainer(string(inner), v.layers+1)
		if err != nil || v.layers == maxLayers {
			embedded = place{form: noFields, layers: v.layers + 1}
		}
	}
	if v.notes != nil {
		v.notes.embedded = new(embedded)
	}
	return embedded
}

// at follows a path that has no star. It tries the path as written first, and
// then longer keys that have dots in them, and indexes in brackets.
func (v place) at(path Path) place {
	if path == "" {
		return v
	}
	v = v.container()
	if !v.found() {
		return v
	}
	var best place
	for end := path.stepEnd(0); ; end = path.stepEnd(end + 1) {
		best = best.or(v.child(path[:end].asKey()).at(path[min(end+1, len(path)):]))
		if best.found() {
			return best
		}
		if end == len(path) || end > longestDottedKey || !v.json.IsObject() {
			break
		}
	}
	if index, rest, closed := strings.Cut(string(path[1:]), "]"); path[0] == '[' && closed {
		return best.or(v.child(index).at(Path(strings.TrimPrefix(rest, "."))))
	}
	for end := 1; end < min(len(path), longestDottedKey) && !best.found(); end++ {
		if path[end] == '[' {
			best = best.or(v.child(path[:end].asKey()).at(path[end:]))
		}
	}
	return best
}

// or returns the first place that was found. Failing that, it prefers one that
// could not be read, since then nobody knows that the field is missing.
func (v place) or(other place) place {
	if v.found() || !other.found() && v.form == noFields {
		return v
	}
	return other
}

// child returns a container's first member of that name, or the element that it numbers.
func (v place) child(name string) (child place) {
	if v.form == asJSON && v.json.IsObject() {
		if v.notes != nil {
			return v.nth(v.notes.member(v.json, name))
		}
		v.json.Each(func(key, member jsontext.Raw) bool {
			if key.Text() == name {
				child = place{json: member, layers: v.layers}
			}
			return !child.found()
		})
		return child
	}
	if digits, rest := cutDigits(name); digits == "" || rest != "" {
		return place{}
	}
	n, _ := strconv.Atoi(name) // out of range, it is the largest
	return v.nth(n)
}

// nth returns a container's element or member at a position.
func (v place) nth(n int) (child place) {
	if v.form == asJSON && v.notes != nil {
		return v.notes.child(v, n)
	}
	for each := range v.children {
		if n == 0 {
			return each
		}
		n--
	}
	return place{}
}

// children yields a container's elements, or the values of its members.
func (v place) children(yield func(place) bool) {
	switch {
	case v.form == asList:
		v.form = asText
		yield(v)
	case v.notes != nil:
		for n := 0; ; n++ {
			if child := v.notes.child(v, n); !child.found() || !yield(child) {
				return
			}
		}
	default:
		v.json.Each(func(_, child jsontext.Raw) bool { return yield(place{json: child, layers: v.layers}) })
	}
}

// candidates yields those children that may have wanted at path.
func (v place) candidates(path Path, wanted *field, yield func(place) bool) {
	positions := v.positions(path)
	if positions == nil {
		v.children(yield)
		return
	}
	n, more := positions.first[wanted.key()]
	for more && yield(v.nth(int(n))) {
		n = positions.next[n]
		more = n != 0
	}
}

// find is [Payload.find] for paths that start at v.
func (v place) find(path Path) readings { return readings{v.at(path)} }
