package upstream

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The last levels of loop-back topics.
const (
	markLevel   = "$mark"  // no user has this name, so it is no request topic either
	callLevel   = "call"   // asks whether a waiter serves the prefix
	answerLevel = "answer" // its status, apart from the topic that every client reads
)

func loopTopic(prefix wire.Prefix, name string) string { return string(prefix) + "/loop/" + name }

func isMark(topic string) bool { return strings.HasSuffix(topic, "/"+markLevel) }

// exactly ends the path of a single topic, which makes it a leaf of its own tree.
// No level can be "#".
const exactly = "#"

// pathOf returns the levels of a filter up to its first wildcard.
func pathOf(f class.Filter) []string {
	levels := strings.Split(f.TopicFilter(), "/")
	if wildcard := slices.IndexFunc(levels, func(level string) bool { return level == "+" || level == "#" }); wildcard >= 0 {
		return levels[:wildcard]
	}
	return append(levels, exactly)
}

// narrowest returns the one filter that a condition needs from the broker: a
// plain publish has one class, which must match them all.
func narrowest(c *wire.Condition) class.Filter {
	return slices.MaxFunc(c.Filters, func(f, g class.Filter) int { return len(pathOf(f)) - len(pathOf(g)) })
}
