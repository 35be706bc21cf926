package probe

import (
	"strings"
	"unicode"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Quirks are what a broker was seen to do where brokers differ.
type Quirks struct {
	Echoes       bool // overlapping subscriptions deliver a copy each
	LeavesPartly bool // after UNSUBSCRIBE a/#, the topic a still arrives, as on NATS
	SkipsParent  bool // a/# does not match a
	strict       bool // it hangs up on a space in a topic, as NATS does
	losesDots    bool // a dot in a topic does not come back as it was sent
	replay       replay
	// CountsMatches is true of Mosquitto: it uses up a packet id for every
	// subscription that a message matches, even if it then drops the message.
	CountsMatches bool
}

// MayDrop reports whether the broker may drop messages from a full queue. NATS hangs up instead.
func (q Quirks) MayDrop() bool { return !q.LeavesPartly }

// IDsShowDrops reports whether a drop above QoS 0 surely leaves a gap in the packet ids.
// With Echoes, a broker that numbers only what it sends looks like Mosquitto.
func (q Quirks) IDsShowDrops() bool { return q.CountsMatches && !q.Echoes }

// A replay is how far a new subscription's retained messages can be relied on.
type replay uint8

const (
	replaysAll   replay = iota // before the broker reads the next packet
	replaysExact               // likewise, but not to a filter with a wildcard
	replaysNone                // or so late that their end cannot be told
)

// maxLevels is where Mosquitto hangs up.
const maxLevels = 200

// Refuses reports whether a topic or filter could cost the waiter its connection,
// or be taken for another. NATS takes the levels "*" and ">" for wildcards.
func (q Quirks) Refuses(topic string) bool {
	if strings.ContainsFunc(topic, isDisallowed) || strings.Count(topic, "/") >= maxLevels {
		return true
	}
	if q.losesDots && strings.Contains(topic, ".") {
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

// ErrTopic is the rejection for a topic that [Quirks.Refuses]. what says which kind it is.
func (q Quirks) ErrTopic(what, topic string) *wire.Error {
	unfit := "control characters"
	if q.losesDots {
		unfit += ", dots within a level"
	}
	if q.strict {
		unfit += `, spaces, and the levels "*" and ">"`
	}
	return wire.Errorf(wire.Unsupported, "the upstream broker cannot take the %s %q; leave out %s", what, topic, unfit)
}

// SpelledOut returns the subscriptions that bring all that a filter means.
func (q Quirks) SpelledOut(filter string) []string {
	if parent, ok := strings.CutSuffix(filter, "/#"); ok && q.SkipsParent && parent != "" {
		return []string{filter, parent}
	}
	return []string{filter}
}

// WouldMiss refuses conditions that this broker could leave unmet without a sign.
func (q Quirks) WouldMiss(conditions []wire.Condition) *wire.Error {
	if !q.losesDots && q.replay == replaysAll {
		return nil
	}
	for i := range conditions {
		c := &conditions[i]
		for _, f := range c.Filters {
			if q.losesDots && strings.Contains(f.TopicFilter(), ".") {
				return q.ErrTopic("filter", f.TopicFilter())
			}
		}
		switch f := subscriptions.Narrowest(c); {
		case !c.Retained:
		case q.replay == replaysNone:
			return wire.Errorf(wire.Unsupported,
				"the upstream broker does not reliably replay retained messages; wait without retained")
		case q.replay == replaysExact && strings.ContainsAny(f.TopicFilter(), "+#"):
			return wire.Errorf(wire.Unsupported, "filter %q: the upstream broker replays "+
				"no retained message to a wildcard; name one topic, with slashes", f)
		}
	}
	return nil
}
