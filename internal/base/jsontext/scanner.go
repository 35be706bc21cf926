package jsontext

import (
	"strings"
	"unicode/utf8"
)

// A scanner's methods take the offset where something starts, and return where
// it ends, or stopped.
type scanner struct {
	text    string
	dialect Dialect
	err     error
}

const stopped = -1

// The sets of bytes that the scanner runs over.
var (
	plainInString = setOf(func(b byte) bool { return b >= ' ' && b < utf8.RuneSelf && b != '"' && b != '\\' })
	inWord        = setOf(func(b byte) bool {
		return isDigit(b) || 'a' <= b|' ' && b|' ' <= 'z' || strings.IndexByte("+-._#()", b) >= 0
	})
)

func setOf(has func(byte) bool) (set [256]bool) {
	for b := range set {
		set[b] = has(byte(b))
	}
	return set
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (s *scanner) fail(at int) int {
	s.err = errNotJSON
	if at >= len(s.text) && at > 0 {
		s.err = ErrCutShort
	}
	return stopped
}

// peek returns 0 at the end.
func (s *scanner) peek(at int) byte {
	if at < len(s.text) {
		return s.text[at]
	}
	return 0
}

func (s *scanner) skipSpace(at int) int {
	for ; at < len(s.text); at++ {
		if b := s.text[at]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			break
		}
	}
	return at
}

func (s *scanner) value(at, depth int, visit func(key, value Raw) bool) int {
	switch s.peek(at) {
	case '"':
		return s.quoted(at)
	case '{', '[':
		return s.container(at, depth+1, visit)
	}
	end := at
	for end < len(s.text) && inWord[s.text[end]] {
		end++
	}
	if end == at || s.dialect == Strict && !Raw(s.text[at:end]).IsLiteral() {
		return s.fail(at)
	}
	return end
}

func (s *scanner) container(at, depth int, visit func(key, value Raw) bool) int {
	if depth > MaxDepth {
		s.err = errTooDeep
		return stopped
	}
	closer := byte(']')
	if s.text[at] == '{' {
		closer = '}'
	}
	at = s.skipSpace(at + 1)
	if s.peek(at) == closer {
		return at + 1
	}
	for {
		var key Raw
		if closer == '}' {
			key, at = s.key(at)
			if at == stopped {
				return stopped
			}
		}
		end := s.value(at, depth, nil)
		if end == stopped || visit != nil && !visit(key, Raw(s.text[at:end])) {
			return stopped
		}
		at = s.skipSpace(end)
		switch s.peek(at) {
		case ',':
			at = s.skipSpace(at + 1)
		case closer:
			return at + 1
		default:
			return s.fail(at)
		}
	}
}

// key reads a member up to where its value starts.
func (s *scanner) key(at int) (Raw, int) {
	if s.peek(at) != '"' {
		return "", s.fail(at)
	}
	end := s.quoted(at)
	if end == stopped {
		return "", stopped
	}
	colon := s.skipSpace(end)
	if s.peek(colon) != ':' {
		return "", s.fail(colon)
	}
	return Raw(s.text[at:end]), s.skipSpace(colon + 1)
}

func (s *scanner) quoted(at int) int {
	text := s.text
	for at++; at < len(text); {
		b, size := text[at], 1
		switch {
		case plainInString[b]:
			at++
			continue
		case b == '"':
			return at + 1
		case s.dialect == Lenient && b == '\\':
			size = 2
		case s.dialect == Lenient:
		case b == '\\':
			_, size = unescape(text[at:])
		default:
			var r rune
			r, size = utf8.DecodeRuneInString(text[at:])
			if r < ' ' || r == utf8.RuneError && size == 1 {
				size = 0
			}
		}
		if size == 0 {
			return s.fail(at)
		}
		at += size
	}
	return s.fail(at)
}
