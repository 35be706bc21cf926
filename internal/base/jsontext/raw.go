package jsontext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Raw is the text of one JSON value that [Walk] has checked. Empty text is none.
type Raw string

// IsString reports whether v is quoted.
func (v Raw) IsString() bool { return v != "" && v[0] == '"' }

// IsArray reports whether v is an array.
func (v Raw) IsArray() bool { return v != "" && v[0] == '[' }

// IsObject reports whether v is an object.
func (v Raw) IsObject() bool { return v != "" && v[0] == '{' }

// IsLiteral reports whether v is a number, boolean or null, as strict JSON spells them.
func (v Raw) IsLiteral() bool { return v.IsNumber() || v == "true" || v == "false" || v == "null" }

// IsNumber reports whether v is a number as strict JSON spells it.
func (v Raw) IsNumber() bool {
	whole := strings.TrimPrefix(string(v), "-")
	rest, ok := cutDigits(whole)
	if !ok || whole[0] == '0' && len(whole)-len(rest) > 1 {
		return false
	}
	if rest != "" && rest[0] == '.' {
		rest, ok = cutDigits(rest[1:])
	}
	if ok && len(rest) > 1 && rest[0]|' ' == 'e' {
		if rest[1] == '+' || rest[1] == '-' {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest[1:])
	}
	return ok && rest == ""
}

func cutDigits(text string) (rest string, some bool) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[n:], n > 0
}

// Each visits the members or elements of v, if it has any.
func (v Raw) Each(visit func(key, value Raw) bool) {
	_, _ = Walk(string(v), Lenient, visit) // it has been checked
}

// Text returns a string's content, and any other value as it is. It shares v's
// memory unless there are escapes. A faulty escape, which only lenient text can
// have, becomes a byte that is not UTF-8.
func (v Raw) Text() string {
	if !v.IsString() {
		return string(v)
	}
	rest := string(v[1 : len(v)-1])
	at := strings.IndexByte(rest, '\\')
	if at < 0 {
		return rest
	}
	out := make([]byte, 0, len(rest))
	for ; at >= 0; at = strings.IndexByte(rest, '\\') {
		out = append(out, rest[:at]...)
		if r, size := unescape(rest[at:]); size > 0 {
			out, rest = utf8.AppendRune(out, r), rest[at+size:]
		} else {
			out, rest = append(out, 0xff), rest[at+1:]
		}
	}
	return View(append(out, rest...))
}

// Content returns a string's [Raw.Text], and "" for any other value.
func (v Raw) Content() string {
	if !v.IsString() {
		return ""
	}
	return v.Text()
}

// Number returns a number's value, and 0 for anything else.
func (v Raw) Number() float64 {
	if !v.IsNumber() {
		return 0
	}
	n, _ := strconv.ParseFloat(string(v), 64) // one that is too large is infinite
	return n
}

// IsNull reports whether v is null, or none.
func (v Raw) IsNull() bool { return v == "" || v == "null" }

// unescape reads the escape that text starts with. Its size is 0 if it is faulty.
func unescape(text string) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	r, size = codeUnit(text)
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(text[size:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * size
		}
	}
	return r, size
}

func codeUnit(text string) (r rune, size int) {
	const length = len(`\u0000`)
	if len(text) < length || !strings.HasPrefix(text, `\u`) {
		return 0, 0
	}
	n, err := strconv.ParseUint(text[2:length], 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(n), length
}
