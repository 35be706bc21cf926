package where

// This file lists the fields of a payload, for a person to choose a test from.

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// A Leaf is a string, number, boolean or null, and the path that leads to it.
type Leaf struct {
	Path  Path
	Value jsontext.Raw
}

// Leaves returns those of a payload that a path can name. A payload that is no object or array
// is one leaf. If cut is set, payload is only the start, and a leaf that may go on is left out.
func Leaves(payload string, cut bool) []Leaf {
	body := jsontext.Raw(trim(payload))
	switch {
	case (body.IsObject() || body.IsArray()) && !cut && !hasFields(payload):
		return nil
	case body.IsObject() || body.IsArray():
		r := leafReader{Decoder: json.NewDecoder(strings.NewReader(string(body))), end: int64(len(body))}
		r.UseNumber()
		r.read("", true)
		return r.leaves
	case cut || body == "" || !utf8.ValidString(payload):
		return nil
	case body.IsLiteral():
		return []Leaf{{wholePayload, body}}
	}
	return []Leaf{{wholePayload, quoted(string(body))}}
}

// hasFields reports whether a test would find any. It finds none in broken JSON.
func hasFields(payload string) bool {
	p := Payload{text: payload}
	p.parse()
	return p.fault == nil
}

// A leafReader reads JSON as far as it goes.
type leafReader struct {
	*json.Decoder
	end    int64
	leaves []Leaf
}

var escapeKey = strings.NewReplacer(".", `\.`, "&", `\&`, "?", `\?`)

// read reads one value, whose path has a dot before it, and reports whether that was whole.
func (r *leafReader) read(path string, nameable bool) bool {
	token, err := r.Token()
	if err != nil {
		return false
	}
	opening, isContainer := token.(json.Delim)
	if !isContainer {
		if nameable && r.InputOffset() < r.end {
			r.leaves = append(r.leaves, Leaf{Path(path[1:]), spellLeaf(token)})
		}
		return true
	}
	for i := 0; r.More(); i++ {
		step := strconv.Itoa(i)
		if opening == '{' {
			key, err := r.Token()
			if err != nil {
				return false
			}
			step, _ = key.(string)
		}
		if !r.read(path+"."+escapeKey.Replace(step), nameable && isNameable(step)) {
			return false
		}
	}
	_, err = r.Token()
	return err == nil
}

// isNameable refuses the keys that a path would read as something else.
func isNameable(key string) bool {
	return key != "" && key != "*" && !strings.Contains(key, "[*]") && !strings.Contains(key, `\`)
}
