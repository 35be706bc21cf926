// Package jsontext reads JSON from the network in one pass, without copying it.
// The same scanner serves requests, which must be strict, and the payloads of
// devices, which often are not.
package jsontext

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// MaxDepth is the deepest nesting that counts as JSON. The scanner recurses, so
// without a bound a payload could exhaust the stack.
const MaxDepth = 128

// ErrCutShort is the fault of text that is JSON as far as it goes.
var ErrCutShort = errors.New("not valid JSON: it is cut short")

var (
	errNotJSON = errors.New("not valid JSON")
	errNotUTF8 = errors.New("not UTF-8 text")
	errTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// A Dialect says what passes as JSON.
type Dialect bool

const (
	// Strict is RFC 8259.
	Strict Dialect = false
	// Lenient also takes any byte inside a string, and any bare word or number,
	// such as nan or 023.5. The structure must still be whole.
	Lenient Dialect = true
)

// View returns b as text that shares its memory. Whatever outlives b must be cloned.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Walk checks that text is one value, and returns it. On the way it shows visit,
// if that is not nil, each member or element of that value; an element has no
// key. If visit returns false, Walk stops and returns nothing.
//
// A leading byte-order mark is ignored, as RFC 8259 allows.
func Walk(text string, d Dialect, visit func(key, value Raw) bool) (Raw, error) {
	s := scanner{text: strings.TrimPrefix(text, "\ufeff"), dialect: d}
	start := s.skipSpace(0)
	end := s.value(start, 0, visit)
	if end != stopped && s.skipSpace(end) < len(s.text) {
		end = s.fail(end)
	}
	switch {
	case end != stopped:
		return Raw(s.text[start:end]), nil
	case s.err != nil && d == Strict && !utf8.ValidString(text):
		return "", errNotUTF8
	}
	return "", s.err
}

// Parse checks that text is one value of strict JSON, and returns it.
func Parse(text string) (Raw, error) { return Walk(text, Strict, nil) }
