package access

import (
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A pattern is a topic filter with idMark wherever a client's id belongs.
type pattern string

// idMark is in no topic and no name, so a user called %c is not filled in twice.
const idMark = "\x00"

func newPattern(topics, name string) pattern {
	if !strings.Contains(topics, "%") {
		return pattern(topics)
	}
	return pattern(strings.NewReplacer("%u", name, "%c", idMark).Replace(topics))
}

// matches is filter(clientID).Matches without the allocation.
func (p pattern) matches(topic, clientID string) bool {
	topics := string(p)
	if strings.HasPrefix(topic, "$") != (topics[0] == '$') {
		return false
	}
	for {
		wanted, restOfFilter, moreWanted := strings.Cut(topics, "/")
		level, restOfTopic, moreLevels := strings.Cut(topic, "/")
		switch {
		case wanted == "#":
			return true
		case wanted != "+" && !levelIs(level, wanted, clientID):
			return false
		case !moreWanted || !moreLevels:
			return moreWanted == moreLevels || restOfFilter == "#"
		}
		topics, topic = restOfFilter, restOfTopic
	}
}

func levelIs(level, wanted, clientID string) bool {
	for {
		before, after, marked := strings.Cut(wanted, idMark)
		if !marked {
			return level == wanted
		}
		if !strings.HasPrefix(level, before) || !strings.HasPrefix(level[len(before):], clientID) {
			return false
		}
		level, wanted = level[len(before)+len(clientID):], after
	}
}

// filter fills the id in. A client that calls itself $SYS gains nothing by it.
func (p pattern) filter(clientID string) class.Filter {
	topics := strings.ReplaceAll(string(p), idMark, clientID)
	if topics[0] == '$' && p[0] != '$' {
		return class.Filter{}
	}
	return validFilter(topics)
}

// validFilter selects nothing if topics is not a topic filter.
func validFilter(topics string) class.Filter {
	f, _ := class.FromTopicFilter(topics)
	return f
}

// Widen puts a wildcard in place of each level that holds mark.
func Widen(topics, mark, wildcard string) string {
	levels := strings.Split(topics, "/")
	for i, level := range levels {
		if !strings.Contains(level, mark) {
			continue
		}
		levels[i] = wildcard
		if wildcard == "#" {
			return strings.Join(levels[:i+1], "/")
		}
	}
	return strings.Join(levels, "/")
}

// Intersection returns the topic filter for what two overlapping filters share.
func Intersection(f, g class.Filter) string {
	a, b := strings.Split(f.TopicFilter(), "/"), strings.Split(g.TopicFilter(), "/")
	var shared []string
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == "#":
			return strings.Join(append(shared, b[i:]...), "/")
		case b[i] == "#":
			return strings.Join(append(shared, a[i:]...), "/")
		case a[i] == "+":
			shared = append(shared, b[i])
		default:
			shared = append(shared, a[i])
		}
	}
	return strings.Join(shared, "/")
}

// Covers reports whether the topic filter outer selects all that inner does.
func Covers(outer, inner string) bool {
	if outer == "" || strings.HasPrefix(outer, "$") != strings.HasPrefix(inner, "$") {
		return false
	}
	if inner == "#" {
		inner = "+/#" // the same topics, since each has a first level
	}
	for {
		wide, restOfOuter, moreOuter := strings.Cut(outer, "/")
		narrow, restOfInner, moreInner := strings.Cut(inner, "/")
		switch {
		case wide == "#":
			return true
		case narrow == "#" || wide != "+" && wide != narrow:
			return false
		case !moreOuter || !moreInner:
			return moreOuter == moreInner || restOfOuter == "#"
		}
		outer, inner = restOfOuter, restOfInner
	}
}
