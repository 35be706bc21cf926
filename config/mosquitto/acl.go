package mosquitto

import (
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// bridgeState is all that Mosquitto lets a client publish under $SYS.
const bridgeState = "$SYS/broker/connection/+/state"

// An acl is an acl_file.
type acl struct {
	anonymous []rule
	users     map[string][]rule
	named     []*line // the "user" lines
	patterns  []rule
}

// A rule is a "topic" or "pattern" line. It denies if it grants nothing.
type rule struct {
	*line
	topics      string
	read, write bool
}

func (r rule) denies() bool { return !r.read && !r.write }

// withoutACL is what Mosquitto allows when it has no acl_file.
var withoutACL = &acl{
	patterns: []rule{{topics: "#", read: true, write: true}, {topics: "$SYS/#", read: true, write: true}},
}

func readACL(lines []*line) *acl {
	a := &acl{users: map[string][]rule{}}
	user := ""
	for _, l := range lines {
		l.key, l.value = cutWord(l.value)
		switch {
		case l.key != "user" && l.key != "topic" && l.key != "pattern":
			l.failToRead(`expected "user", "topic" or "pattern" at the start of the line, and then a space`)
			continue
		case l.value == "":
			l.fail("it has no value")
			continue
		case l.key == "user":
			user = l.value
			a.named = append(a.named, l)
			continue
		}
		switch r, carried := readRule(l); {
		case !carried:
		case l.key == "pattern":
			a.patterns = append(a.patterns, r)
		case user == "":
			a.anonymous = append(a.anonymous, r)
		default:
			a.users[user] = append(a.users[user], r)
		}
	}
	return a
}

func readRule(l *line) (r rule, carried bool) {
	word, topics := cutWord(l.value)
	if topics == "" {
		word, topics = "readwrite", word
	}
	r = rule{
		line:   l,
		topics: topics,
		read:   word == "read" || word == "readwrite",
		write:  word == "write" || word == "readwrite",
	}
	if r.denies() && word != "deny" {
		l.fail("expected read, write, readwrite or deny before the topic; a topic with a space needs one of them")
		return r, false
	}
	if !utf8.ValidString(topics) {
		l.fail("the topic is not UTF-8 text; save the file as UTF-8")
		return r, false
	}
	if _, err := class.FromTopicFilter(topics); err != nil {
		l.fail("%v; a comment needs a line of its own", err)
		return r, false
	}

	usual := limits.Default()
	switch err := usual.CheckTopic(topics); {
	case err != nil:
		l.note("left out: %v", err)
	case wire.DefaultPrefix.Reserves(topics):
		l.note("left out; topics under %s are the service's own, "+
			"and each user may send requests and read its replies there", wire.DefaultPrefix)
	case strings.HasPrefix(topics+"/", "$share/"):
		l.note("left out; a shared subscription is judged by its topics, without $share and the group")
	case l.key == "pattern" || !hasPlaceholder(topics):
		return r, true
	case r.denies():
		l.note("Attesa would fill in %%u and %%c, which are plain text in a topic line, so any level is denied there")
		r.topics = anyNameOrID(topics)
		return r, true
	default:
		l.note(`left out; %%u and %%c are plain text in a topic line, ` +
			`and Attesa would fill them in. Did you mean "pattern"?`)
	}
	return r, false
}

func hasPlaceholder(topics string) bool {
	return strings.Contains(topics, "%u") || strings.Contains(topics, "%c")
}

// anyNameOrID returns a filter for all that a pattern can stand for.
func anyNameOrID(topics string) string {
	return class.Widen(class.Widen(topics, "%u", "+"), "%c", "+")
}

// filter is for text that has been checked.
func filter(topics string) class.Filter {
	f, _ := class.FromTopicFilter(topics)
	return f
}
