package mosquitto

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A mapping is topics that cross a bridge, below a prefix of whole levels on either side.
type mapping struct{ topics, localPrefix, remotePrefix string }

func (b *bridge) carryTopics(lines []*line) {
	for _, l := range lines {
		m, direction, ok := readMapping(l)
		if ok && direction != "in" {
			b.send = appendNew(b.send, m)
		}
		if ok && direction != "out" {
			b.receive = appendNew(b.receive, m)
		}
	}
}

// shareRemotePrefix gives the bridge itself the prefix that all its mappings have,
// unless that would move its state_topic on the far broker.
func (b *bridge) shareRemotePrefix() {
	all := slices.Concat(b.send, b.receive)
	differs := func(m mapping) bool { return m.localPrefix != "" || m.remotePrefix != all[0].remotePrefix }
	if b.stateTopic != "" || slices.ContainsFunc(all, differs) {
		return
	}
	b.remotePrefix = all[0].remotePrefix
	for _, list := range [][]mapping{b.send, b.receive} {
		for i := range list {
			list[i].remotePrefix = ""
		}
	}
}

// readMapping reads PATTERN [DIRECTION [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]].
func readMapping(l *line) (m mapping, direction string, ok bool) {
	words := append(mappingWords(l.value), "", "", "", "")
	direction = cmp.Or(strings.ToLower(words[1]), "out")
	qos := cmp.Or(words[2], "0")
	local, remote := words[3]+words[0], words[4]+words[0]
	_, localErr := class.FromTopicFilter(local)
	_, remoteErr := class.FromTopicFilter(remote)
	m, ok = mappingOf(local, remote)

	switch {
	case !slices.Contains([]string{"in", "out", "both"}, direction) || !slices.Contains([]string{"0", "1", "2"}, qos):
		l.fail("expected a pattern, then in, out or both, then a QoS, then the local and the remote prefix")
	case localErr != nil || remoteErr != nil:
		l.fail("%v", cmp.Or(localErr, remoteErr))
	case !wire.DefaultPrefix.IsMessage(local):
		l.note(`left out; topics under "$" and %s never cross a bridge`, wire.DefaultPrefix)
	case !ok:
		l.note("left out; a bridge can change a topic's first levels, but cannot turn %q into %q", local, remote)
	default:
		if qos == "2" {
			l.note("a bridge uses QoS 1 at most")
		}
		return m, direction, true
	}
	return m, direction, false
}

// mappingWords splits at blanks outside double quotes, and stops at a comment.
// The first word is none, though it may well start with "#".
func mappingWords(text string) (words []string) {
	for text != "" && (words == nil || text[0] != '#') {
		word, rest := cutWord(text)
		if quoted, after, closed := strings.Cut(text[1:], `"`); text[0] == '"' && closed {
			word, rest = quoted, strings.TrimLeft(after, blanks)
		}
		words, text = append(words, word), rest
	}
	return words
}

// mappingOf splits two topic filters into the last levels that they share, and a prefix each.
func mappingOf(local, remote string) (m mapping, ok bool) {
	here, there := strings.Split(local, "/"), strings.Split(remote, "/")
	shared := 0
	for shared < min(len(here), len(there)) && here[len(here)-1-shared] == there[len(there)-1-shared] {
		shared++
	}
	isUnfit := func(level string) bool { return level == "" || level == "+" || level == "#" }
	m.topics = strings.Join(here[len(here)-shared:], "/")
	here, there = here[:len(here)-shared], there[:len(there)-shared]
	m.localPrefix = strings.Join(here, "/")
	m.remotePrefix = strings.Join(there, "/")
	return m, m.topics != "" && !slices.ContainsFunc(slices.Concat(here, there), isUnfit)
}
