// Package class maps message classes and their filters to MQTT topics.
//
// The class a.b.c is the topic a/b/c. The mapping loses nothing: a level's
// '.', '*' and '\' are written `\.`, `\*` and `\\`, and an empty level is an
// empty segment. Classes and filters are immutable and comparable.
package class

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Class names a kind of message. Every MQTT topic is one.
type Class struct{ topic string }

// FromTopic returns the class of the messages published on an MQTT topic.
// It fails for text that MQTT does not allow as a topic name.
func FromTopic(topic string) (Class, error) {
	if isPlainTopic(topic) {
		return Class{topic}, nil
	}
	if err := checkText(topic); err != nil {
		return Class{}, fmt.Errorf("topic %q: %w", topic, err)
	}
	if hasWildcard(topic) {
		return Class{}, fmt.Errorf(`topic %q: "+" and "#" belong in filters only`, topic)
	}
	return Class{topic}, nil
}

// isPlainTopic takes one pass over the usual topic, which is all ASCII.
func isPlainTopic(topic string) bool {
	for i := range len(topic) {
		if b := topic[i]; b >= utf8.RuneSelf || b <= '+' && (b == 0 || b == '+' || b == '#') {
			return false
		}
	}
	return topic != ""
}

// Parse reads a class in dot notation. It is the inverse of [Class.String].
func Parse(dotted string) (Class, error) {
	if strings.Contains(dotted, "/") {
		return Class{}, fmt.Errorf(`class %q: classes are written with dots, as in %q`, dotted, Class{dotted})
	}
	topic, err := undot(dotted, false)
	if err != nil {
		return Class{}, fmt.Errorf("class %q: %w", dotted, err)
	}
	return Class{topic}, nil
}

// Topic returns the MQTT topic of the class.
func (c Class) Topic() string { return c.topic }

// String returns the class in dot notation.
func (c Class) String() string {
	var short [64]byte
	return string(c.Append(short[:0]))
}

// Append adds the class in dot notation to dotted.
func (c Class) Append(dotted []byte) []byte {
	for i := range len(c.topic) {
		switch b := c.topic[i]; b {
		case '/':
			dotted = append(dotted, '.')
		case '.', '*', '\\':
			dotted = append(dotted, '\\', b)
		default:
			dotted = append(dotted, b)
		}
	}
	return dotted
}

func hasWildcard(s string) bool {
	return strings.IndexByte(s, '+') >= 0 || strings.IndexByte(s, '#') >= 0
}

// checkText applies MQTT's rules for every topic name and filter.
func checkText(s string) error {
	switch {
	case s == "":
		return errors.New("it is empty; name a class, as in plant.line1")
	case !utf8.ValidString(s):
		return errors.New("it is not UTF-8 text")
	case strings.IndexByte(s, 0) >= 0:
		return errors.New("it contains a NUL character")
	}
	return nil
}

// undot turns dot notation into a topic or, for a filter, into a topic tree.
func undot(dotted string, filter bool) (string, error) {
	if err := checkText(dotted); err != nil {
		return "", err
	}
	var short [64]byte
	topic := short[:0]
	start := 0 // of the current segment
	for i := 0; i < len(dotted); i++ {
		last := i == len(dotted)-1
		switch b := dotted[i]; b {
		case '.':
			if filter && (i == start || last) {
				return "", errors.New(`it has an empty segment; ` +
					`remove the extra ".", or write an empty level with slashes, as in a//b`)
			}
			topic = append(topic, '/')
			start = i + 1
		case '\\':
			if last || strings.IndexByte(`.*\`, dotted[i+1]) < 0 {
				return "", errors.New(`unknown escape; only \. \* and \\ exist`)
			}
			i++
			topic = append(topic, dotted[i])
		case '*':
			if !filter {
				return "", errors.New(`a class has no wildcards; write \* for a literal star`)
			}
			if i != start || !last && dotted[i+1] != '.' {
				return "", errors.New(`"*" stands for a whole segment, as in door.*.opened; ` +
					`write \* for a literal star`)
			}
			topic = append(topic, '+')
		case '+', '#':
			return "", wildcardHint(dotted, b, filter)
		default:
			topic = append(topic, b)
		}
	}
	if filter {
		topic = append(topic, "/#"...)
	}
	return string(topic), nil
}

func wildcardHint(dotted string, wildcard byte, filter bool) error {
	tree, below := strings.CutSuffix(dotted, ".#")
	switch {
	case !filter:
		return fmt.Errorf(`MQTT allows no "%c" in a topic, so no class has one`, wildcard)
	case wildcard == '+':
		return errors.New(`in dot notation any one segment is "*", not "+"`)
	case below:
		return fmt.Errorf(`dot notation already matches everything below %q; drop ".#"`, tree)
	default:
		return errors.New(`dot notation has no "#"; "*" alone matches everything`)
	}
}
