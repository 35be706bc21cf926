package upstream

import (
	"slices"
	"strings"
	"unicode"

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

// quirks are what a broker was seen to do where brokers differ.
type quirks struct {
	echoes bool // overlapping subscriptions deliver a copy each
	clings bool // after UNSUBSCRIBE a/#, the topic a still arrives, as on NATS
	strict bool // it hangs up on a space in a topic, as NATS does
}

// maxLevels is where Mosquitto hangs up.
const maxLevels = 200

// refuses reports whether a topic or filter could cost the waiter its
// connection. NATS also takes the levels "*" and ">" for wildcards.
func (q quirks) refuses(topic string) bool {
	if strings.ContainsFunc(topic, isDisallowed) || strings.Count(topic, "/") >= maxLevels {
		return true
	}
	if q.strict {
		for level := range strings.SplitSeq(topic, "/") {
			if level == "*" || level == ">" || strings.Contains(level, " ") {
				return true
			}
		}
	}
	return false
}

// isDisallowed reports whether MQTT lets a receiver hang up on the character.
func isDisallowed(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Noncharacter_Code_Point, r)
}

func errTopic(what, topic string) *wire.Error {
	return wire.Errorf(wire.Unsupported, `the upstream broker cannot take the %s %q; leave out control characters, and on NATS spaces and the levels "*" and ">"`, what, topic)
}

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
