// Package jsontext admits JSON from the network before gjson reads it.
package jsontext

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest nesting that counts as JSON. gjson validates by
// recursion, so without a bound a payload could exhaust the stack.
const MaxDepth = 128

var (
	errNotJSON = errors.New("not valid JSON")
	errNotUTF8 = errors.New("not UTF-8 text")
	errTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// Parse checks text and returns its value, which shares text's memory.
// A leading byte-order mark is ignored, as RFC 8259 allows.
func Parse(text string) (gjson.Result, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	switch {
	case !utf8.ValidString(text):
		return gjson.Result{}, errNotUTF8
	case tooDeep(text):
		return gjson.Result{}, errTooDeep
	case !gjson.Valid(text):
		return gjson.Result{}, errNotJSON
	}
	return gjson.Parse(text), nil
}

func tooDeep(text string) bool {
	if len(text) <= MaxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		switch b := text[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case !quoted && (b == '[' || b == '{'):
			depth++
		case !quoted && (b == ']' || b == '}'):
			depth--
		}
	}
	return depth > MaxDepth
}
