package where

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

type kind uint8

const (
	missing        kind = iota
	inBrokenString      // it is below a string whose JSON cannot be read
	notJSON             // the payload has no fields at all
	unreadable          // a bare nan or other word, or a string that is not UTF-8
	dubious             // the same as a whole payload, whose text can still be looked for
	text
	literal // a bare number, boolean or null
	array
	object
)

// A field is what a payload has at some path, or a test compares it with.
type field struct {
	spelt   string // a string's content; anything else as JSON
	word    string // spelt as it compares: trimmed, true and false in lower case, 1.0 as 1
	number  number
	numeric bool
	kind    kind
}

// trim removes the padding that devices put round what they say.
func trim(s string) string {
	if s != "" && '!' <= min(s[0], s[len(s)-1]) && max(s[0], s[len(s)-1]) <= '~' {
		return s
	}
	return strings.TrimFunc(s, func(r rune) bool { return r == 0 || r == '\ufeff' || unicode.IsSpace(r) })
}

func scalarField(k kind, spelt string) field {
	f := field{kind: k, spelt: spelt, word: trim(spelt)}
	for _, boolean := range [...]string{"true", "false"} {
		if len(f.word) == len(boolean) && strings.EqualFold(f.word, boolean) { // the length keeps "ſ" out
			f.word = boolean
		}
	}
	f.number, f.numeric = parseNumber(f.word)
	if f.numeric {
		f.word = withoutZeroFraction(f.word)
	}
	return f
}

// withoutZeroFraction spells 1.0 as 1, and -0.0 as 0. It leaves 1.10 and 0042.0 as they are.
func withoutZeroFraction(word string) string {
	whole, pointed := strings.CutSuffix(strings.TrimRight(word, "0"), ".")
	if !pointed || len(whole)+1 == len(word) || !jsontext.Raw(whole).IsNumber() {
		whole = word
	}
	if whole == "-0" {
		return "0"
	}
	return whole
}

// unquote returns the content of a text that is one JSON string.
func unquote(word string) (string, bool) {
	if !strings.HasPrefix(word, `"`) {
		return "", false
	}
	quoted, err := jsontext.Walk(word, jsontext.Lenient, nil)
	return quoted.Text(), err == nil
}

func jsonField(v jsontext.Raw) field {
	switch {
	case v == "":
		return field{}
	case isCount(string(v)):
		return field{kind: literal, spelt: string(v), word: string(v), number: countOf(string(v)), numeric: true}
	case v.IsArray():
		return field{kind: array, spelt: string(v)}
	case v.IsObject():
		return field{kind: object, spelt: string(v)}
	case v.IsString():
		f := scalarField(text, v.Text())
		if !utf8.ValidString(f.spelt) {
			f.kind = unreadable
		}
		return f
	}
	f := scalarField(literal, string(v))
	if !f.numeric && !jsontext.Raw(f.word).IsLiteral() {
		f.kind = unreadable
	}
	return f
}

// plainField reads a whole payload as text.
func plainField(payload string) field {
	f := scalarField(text, payload)
	if !utf8.ValidString(payload) || isNonNumber(f.word) {
		f.kind = dubious
	}
	return f
}

// isNonNumber reports whether word is what a sensor prints when it has no reading.
func isNonNumber(word string) bool {
	word = strings.TrimLeft(word, "+-")
	return strings.EqualFold(word, "nan") || strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity")
}

func (f *field) exists() bool { return f.kind > notJSON }

func (f *field) scalar() bool { return f.kind == text || f.kind == literal || f.kind == dubious }
