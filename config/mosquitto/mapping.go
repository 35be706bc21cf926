package mosquitto

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// carryTopics keeps the lines that fit the remote prefix of the first.
func (b *bridge) carryTopics(lines []*line) {
	var first *line
	for _, l := range lines {
		m, ok := readMapping(l)
		if !ok {
			continue
		}
		if first == nil {
			first, b.remotePrefix = l, m.remotePrefix
		}
		if m.remotePrefix != b.remotePrefix {
			l.note("left out, since a bridge has one remote_prefix and line %d has another; "+
				"add a second bridge for it", first.number)
			continue
		}
		if m.direction != "in" {
			b.send = appendNew(b.send, m.topics)
		}
		if m.direction != "out" {
			b.receive = appendNew(b.receive, m.topics)
		}
		if m.qos == "2" {
			l.note("a bridge uses QoS 1 at most")
		}
	}
}

// A mapping is a bridge's "topic" line.
type mapping struct{ topics, remotePrefix, direction, qos string }

// readMapping reads PATTERN [DIRECTION [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]].
func readMapping(l *line) (m mapping, ok bool) {
	pattern, rest := cutWord(l.value) // which may well start with "#"
	words := append([]string{pattern}, (&line{value: rest}).words()...)
	words = append(words, "", "", "", "")
	for i, word := range words {
		if word == `""` {
			words[i] = ""
		}
	}
	m = mapping{
		topics:    words[3] + words[0],
		direction: cmp.Or(strings.ToLower(words[1]), "out"),
		qos:       cmp.Or(words[2], "0"),
	}
	remote := words[4] + words[0]
	_, localErr := class.FromTopicFilter(m.topics)
	_, remoteErr := class.FromTopicFilter(remote)
	prefix, prefixed := strings.CutSuffix(remote, "/"+m.topics)

	switch {
	case !slices.Contains([]string{"in", "out", "both"}, m.direction) ||
		!slices.Contains([]string{"0", "1", "2"}, m.qos):
		l.fail("expected a pattern, then in, out or both, then a QoS, then the local and the remote prefix")
	case localErr != nil || remoteErr != nil:
		l.fail("%v", cmp.Or(localErr, remoteErr))
	case !wire.DefaultPrefix.IsMessage(m.topics):
		l.note(`left out; topics under "$" and %s never cross a bridge`, wire.DefaultPrefix)
	case remote == m.topics:
		return m, true
	case prefixed && prefix != "" && !strings.HasSuffix(prefix, "/") && !strings.ContainsAny(prefix, "+#"):
		m.remotePrefix = prefix
		return m, true
	default:
		l.note("left out; a bridge can put levels before a local topic, but cannot turn %q into %q", m.topics, remote)
	}
	return m, false
}
