package config

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/base/spelling"
)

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
		if s.file.faults.overflowed() {
			return
		}
		name := pair[0].Value
		entry := s.child(s.below(name), pair[0].Line, pair[1])
		switch {
		case name == "<<" && entry.node.Kind == yaml.SequenceNode:
			merged = slices.AppendSeq(merged, entry.list())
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
	case word == "password" && s.key == "upstream":
		entry.fail("put the password in a file of its own and name that as password_file, or set ATTESA_PASSWORD")
	case word == "password" && slices.Contains(s.known, "password_file"):
		entry.fail("put the password in a file of its own and name that as password_file")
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
