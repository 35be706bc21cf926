package match

// This file says how a filter that misses a class differs from it.

import (
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/spelling"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// A missKind is a way in which a filter fails to match, from near to far.
type missKind int

const (
	none      missKind = iota
	hidden             // it matches a class that the wait's user may not receive
	separator          // dots for slashes, or a slash at either end
	misspelt           // one segment differs, and only a little
	tooLong            // the filter is exact, and the class goes on
	tooShort           // the class ends before the filter does
	sibling            // one segment of several differs
	unrelated
)

// A miss is how a filter differs from a class.
type miss struct {
	kind        missKind
	filter      class.Filter
	class       class.Class
	got, wanted string // the segment that differs
}

// compare is for a filter that matches no class which the wait may have.
func compare(f class.Filter, c class.Class) miss {
	m := miss{kind: unrelated, filter: f, class: c}
	if f.Matches(c) {
		m.kind = hidden
		return m
	}
	if _, ok := respell(f, c); ok {
		m.kind = separator
		return m
	}
	same, different, lengths := 0, 0, none
	for wanted, got := range class.Pairs(f.TopicFilter(), c.Topic()) {
		switch {
		case wanted == "#":
		case got == class.NoLevel:
			lengths = tooShort
		case wanted == class.NoLevel:
			lengths = tooLong
		case wanted == got:
			same++
		case wanted != "+":
			different++
			if different == 1 {
				m.got, m.wanted = got, wanted
			}
		}
	}
	switch {
	case different == 0:
		m.kind = lengths
	case lengths != none:
	case different == 1 && resembles(m.got, m.wanted), different > 1 && matchesInAnyCase(f, c):
		m.kind = misspelt
	case different == 1 && same > 0:
		m.kind = sibling
	}
	return m
}

// respell returns the topic that was probably meant, if f would match that.
func respell(f class.Filter, c class.Class) (topic string, ok bool) {
	topic = strings.Trim(strings.ReplaceAll(c.Topic(), ".", "/"), "/")
	if topic == c.Topic() {
		return "", false
	}
	meant, err := class.FromTopic(topic)
	return topic, err == nil && f.Matches(meant)
}

// resembles reports whether one segment could be a slip for the other. Those
// that differ only in a number, such as line1 and line2, are different things.
func resembles(got, wanted string) bool {
	const digits, shortestTypo, longestTypo = "0123456789", 3, 64
	got, wanted = strings.ToLower(got), strings.ToLower(wanted)
	switch {
	case got == wanted:
		return true
	case strings.Trim(got, digits) == strings.Trim(wanted, digits), min(len(got), len(wanted)) < shortestTypo:
		return false
	case strings.HasPrefix(got, wanted), strings.HasPrefix(wanted, got):
		return true
	case len(wanted) > longestTypo:
		return false
	}
	_, ok := spelling.Closest(got, []string{wanted})
	return ok
}

// cause says why the filter of one of user's waits misses.
func (m miss) cause(user string) reason.Cause {
	c := reason.Cause{Filters: [][]class.Filter{{m.filter}}, Message: reason.Message{Class: m.class}}
	switch m.kind {
	case hidden:
		c.Kind, c.Name = reason.Hidden, user
	case separator:
		c.Kind, c.Got = reason.Separator, m.class.Topic()
		c.Wanted, _ = respell(m.filter, m.class)
	case misspelt, sibling:
		c.Kind = reason.OtherSegment
		c.Got, c.Wanted = m.got, m.wanted
	case tooLong:
		c.Kind = reason.ExactFilter
	case tooShort:
		c.Kind = reason.ShortClass
	default:
		c.Kind = reason.NoClass
	}
	return c
}
