package jsontext

import "strings"

// Member returns the first member of that name of the object in text, or none.
// It checks only that member, and reads no further. Faults before it are passed
// over, so that even a request with a stray comma tells where its rejection goes.
func Member(text, name string) Raw {
	s := scanner{text: text, dialect: Lenient}
	at := strings.IndexAny(text, "{[")
	if s.peek(max(at, 0)) != '{' {
		return ""
	}
	depth, isValue := 0, false
	for at < len(text) {
		next := at + 1
		switch text[at] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			next = s.quoted(at)
			if next != stopped && depth == 1 && !isValue && Raw(text[at:next]).Text() == name {
				return s.valueAfterKey(next)
			}
		}
		if depth == 0 || next == stopped {
			break
		}
		isValue = text[at] == ':'
		at = s.skipSpace(next)
	}
	return ""
}

// valueAfterKey does without the colon, if that is missing.
func (s *scanner) valueAfterKey(at int) Raw {
	at = s.skipSpace(at)
	if s.peek(at) == ':' {
		at = s.skipSpace(at + 1)
	}
	end := s.value(at, 1, nil)
	if end == stopped {
		return ""
	}
	return Raw(s.text[at:end])
}
