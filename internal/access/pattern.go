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
	for wanted, level := range class.Pairs(topics, topic) {
		switch {
		case wanted == "#":
			return true
		case wanted == class.NoLevel || level == class.NoLevel, wanted != "+" && !levelIs(level, wanted, clientID):
			return false
		}
	}
	return true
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
