package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/spelling"
)

// A value is one place in the configuration: a key of the file, or a flag.
// Reading it as the wrong type records a fault and gives the zero value, so
// that reading goes on and every fault is found.
type value struct {
	file *file
	key  string     // as in users[0].name, or --listen
	line int        // of its parent if it is absent; 0 for a flag
	node *yaml.Node // nil if it is absent
}

func (f *file) flag(name, text string) value {
	return value{file: f, key: name, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}}
}

// or returns the flag if it has any text, and v otherwise.
func (v value) or(flag, text string) value {
	if text == "" {
		return v
	}
	return v.file.flag(flag, text)
}

func (v value) child(key string, line int, node *yaml.Node) value {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	v.file.values++
	return value{v.file, key, line, node}
}

// written reports whether the key is there, if only with a null.
func (v value) written() bool { return v.node != nil }

// given reports whether the key has a value. A null is as good as no key.
func (v value) given() bool {
	return v.written() && (v.node.Kind != yaml.ScalarNode || v.node.ShortTag() != "!!null")
}

func (v value) fail(format string, args ...any) {
	if v.key != "" {
		format, args = "%s: "+format, append([]any{v.key}, args...)
	}
	v.file.fail(v.line, format, args...)
}

// check records err, and reports whether there was none.
func (v value) check(err error) bool {
	if err != nil {
		v.fail("%v", err)
	}
	return err == nil
}

// has reports whether v is given and is of this kind, and records a fault if it
// is of another.
func (v value) has(kind yaml.Kind, wanted string) bool {
	switch {
	case !v.given():
		return false
	case v.file.values > maxValues:
		v.file.fail(1, "with its aliases expanded the file has more than %d values", maxValues)
		return false
	case v.node.Style == 0 && pasted(v.node.Value) != "":
		v.fail("%s", pasted(v.node.Value))
		return false
	case v.node.Kind != kind:
		v.fail("expected %s", wanted)
	}
	return v.node.Kind == kind
}

func (v value) list() []value {
	if !v.has(yaml.SequenceNode, `a list: start each entry with "- ", or put them in [ ]`) {
		return nil
	}
	entries := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		entries[i] = v.child(fmt.Sprintf("%s[%d]", v.key, i), node.Line, node)
	}
	return entries
}

// oneOrMore is list for texts, where one may stand alone.
func (v value) oneOrMore() []value {
	switch {
	case !v.given() || v.node.Kind != yaml.ScalarNode:
		return v.list()
	case v.line > 0 && v.node.Style == 0 && strings.Contains(v.node.Value, ","):
		v.fail("put a list in brackets, as in [a, b]; or quotes round one entry that has a comma")
		return nil
	}
	return []value{v}
}

// A section is a mapping whose keys are all known, and given once each.
type section struct {
	value
	known   []string
	entries map[string]value
}

func (v value) section(known ...string) section {
	s := section{v, known, map[string]value{}}
	s.add(v, nil)
	return s
}

func (s section) get(name string) value {
	if v, ok := s.entries[name]; ok {
		return v
	}
	return s.child(s.below(name), s.line, nil)
}

func (s section) below(name string) string { return strings.TrimPrefix(s.key+"."+name, ".") }

// add takes a mapping's entries, and then those of the mappings that it merges
// with "<<". The first to name a key keeps it.
func (s section) add(mapping value, merging []*yaml.Node) {
	if !mapping.has(yaml.MappingNode, `"key: value" entries; the keys here are `+strings.Join(s.known, ", ")) {
		return
	}
	if slices.Contains(merging, mapping.node) {
		mapping.fail("it merges itself")
		return
	}
	var merged []value
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.node.Content, 2) {
		name := pair[0].Value
		entry := s.child(s.below(name), pair[0].Line, pair[1])
		switch {
		case name == "<<" && entry.node.Kind == yaml.SequenceNode:
			merged = append(merged, entry.list()...)
		case name == "<<":
			merged = append(merged, entry)
		case !slices.Contains(s.known, name):
			s.unknown(name, entry)
		case lines[name] > 0:
			entry.fail("duplicate key; it is already set on line %d", lines[name])
		default:
			lines[name] = entry.line
			if _, set := s.entries[name]; !set {
				s.entries[name] = entry
			}
		}
	}
	for _, m := range merged {
		s.add(m, append(merging, mapping.node))
	}
}

var leadingWord = regexp.MustCompile(`^[\w-]{0,64}`)

// unknown shows only what looks like a key, because a missing space or a stray
// comma turns a password into one.
func (s section) unknown(name string, entry value) {
	word := leadingWord.FindString(name)
	meant, near := spelling.Closest(word, s.known)
	entry.key = s.below(word)
	switch keys := strings.Join(s.known, ", "); {
	case word == "password" && slices.Contains(s.known, "password_hash"):
		entry.fail(`passwords are kept only as hashes; run "attesa hash-password" and give its output as password_hash`)
	case word == "password" && slices.Contains(s.known, "password_file"):
		entry.fail("put the password in a file of its own and name that as password_file, or set ATTESA_PASSWORD")
	case pasted(name) != "":
		entry.key = s.key
		entry.fail("%s", pasted(name))
	case near && meant == word:
		entry.fail("put a colon and a space between the key and its value")
	case near && word != "":
		entry.fail("unknown key; did you mean %s?", meant)
	case word == name && word != "" && (entry.given() || s.node.Style&yaml.FlowStyle == 0):
		entry.fail("unknown key; the keys here are %s", keys)
	default:
		entry.key = s.key
		entry.fail(`an entry is not a known "key: value"; the keys here are %s`, keys)
	}
}
