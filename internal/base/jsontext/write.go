package jsontext

import (
	"strings"
	"unicode/utf8"
)

var needsNoEscape = setOf(func(b byte) bool { return plainInString[b] && b != '<' && b != '>' && b != '&' })

// AppendString writes text as a JSON string, as encoding/json does but without
// allocating. A byte that is not UTF-8 becomes U+FFFD.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	written := 0
	for at := 0; at < len(text); {
		if needsNoEscape[text[at]] {
			at++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		if size == 1 || r == '\u2028' || r == '\u2029' {
			out = appendEscape(append(out, text[written:at]...), r)
			written = at + size
		}
		at += size
	}
	return append(append(out, text[written:]...), '"')
}

func appendEscape(out []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r == '"' || r == '\\' {
		return append(out, '\\', byte(r))
	}
	if i := strings.IndexRune("\b\f\n\r\t", r); i >= 0 {
		return append(out, '\\', "bfnrt"[i])
	}
	return append(out, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
