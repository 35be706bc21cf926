package class

import (
	"iter"
	"strings"
)

// NoLevel is what [Pairs] gives for a filter or topic that has ended. No level can be a slash.
const NoLevel = "/"

// Pairs yields the levels of two topic filters side by side, until both have ended.
// A topic is a filter with no wildcard. A "#" stands for every level from its own on.
func Pairs(a, b string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		left, right := cursor{rest: a, more: true}, cursor{rest: b, more: true}
		for left.more || right.more {
			left.advance()
			right.advance()
			if !yield(left.level, right.level) {
				return
			}
		}
	}
}

type cursor struct {
	level, rest string
	more        bool
}

func (c *cursor) advance() {
	if c.more {
		c.level, c.rest, c.more = strings.Cut(c.rest, "/")
	} else if c.level != "#" {
		c.level = NoLevel
	}
}

// Matches reports whether the filter selects c. It is [Filter.Overlaps] for a topic, and
// goes by bytes instead of [Pairs] because every publish is matched against grants.
func (f Filter) Matches(c Class) bool {
	if !sameTree(f, Filter{c.topic}) {
		return false
	}
	topic, at := c.topic, 0
	for i := range len(f.topics) {
		switch wanted := f.topics[i]; {
		case wanted == '#':
			return true
		case wanted == '+':
			for at < len(topic) && topic[at] != '/' {
				at++
			}
		case at == len(topic):
			return f.topics[i:] == "/#"
		case wanted != topic[at]:
			return false
		default:
			at++
		}
	}
	return at == len(topic)
}

// Overlaps reports whether some class matches both filters.
func (f Filter) Overlaps(g Filter) bool {
	if !sameTree(f, g) {
		return false
	}
	for a, b := range Pairs(f.topics, g.topics) {
		switch {
		case a == "#" || b == "#":
			return true
		case a == NoLevel || b == NoLevel, a != b && a != "+" && b != "+":
			return false
		}
	}
	return true
}

// Covers reports whether f selects all that inner does.
func (f Filter) Covers(inner Filter) bool {
	if !sameTree(f, inner) {
		return false
	}
	if inner.topics == "#" {
		inner.topics = "+/#" // the same topics, since each has a first level
	}
	for wide, narrow := range Pairs(f.topics, inner.topics) {
		switch {
		case wide == "#":
			return true
		case narrow == "#" || narrow == NoLevel, wide != "+" && wide != narrow:
			return false
		}
	}
	return true
}

// sameTree reports whether both filters are under $…, which wildcards never reach, or neither is.
func sameTree(f, g Filter) bool {
	return f.topics != "" && g.topics != "" && (f.topics[0] == '$') == (g.topics[0] == '$')
}

// Intersection returns the filter for what both select.
func (f Filter) Intersection(g Filter) Filter {
	if !f.Overlaps(g) {
		return Filter{}
	}
	var shared []string
	for a, b := range Pairs(f.topics, g.topics) {
		if a == NoLevel || b == NoLevel {
			break
		}
		if a == "#" || a == "+" && b != "#" {
			a = b
		}
		shared = append(shared, a)
	}
	return Filter{strings.Join(shared, "/")}
}

// Root returns the start that all the filter's topics have: its text up to the
// first wildcard, which is empty or ends in a slash. If there is none, exact is true.
func (f Filter) Root() (root string, exact bool) {
	if wildcard := strings.IndexAny(f.topics, "+#"); wildcard >= 0 {
		return f.topics[:wildcard], false
	}
	return f.topics, true
}

// Widen puts a wildcard in place of each level of a topic filter that holds mark.
func Widen(topics, mark, wildcard string) string {
	var levels []string
	for level := range strings.SplitSeq(topics, "/") {
		if strings.Contains(level, mark) {
			level = wildcard
		}
		levels = append(levels, level)
		if level == "#" {
			break
		}
	}
	return strings.Join(levels, "/")
}
