package config

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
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

func (v value) isSection() bool { return v.written() && v.node.Kind == yaml.MappingNode }

// filled reports whether the key has a value other than an empty list.
func (v value) filled() bool {
	return v.given() && (v.node.Kind != yaml.SequenceNode || len(v.node.Content) > 0)
}

func (v value) fail(format string, args ...any) {
	v.file.faults.add(v.line, v.about(fmt.Sprintf(format, args...)))
}

func (v value) warn(format string, args ...any) {
	v.file.warnings.add(v.line, v.about(fmt.Sprintf(format, args...)))
}

func (v value) about(message string) string {
	if v.key == "" {
		return message
	}
	return v.key + ": " + message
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

// list yields the entries, until the file has more faults than are reported.
func (v value) list() iter.Seq[value] {
	var nodes []*yaml.Node
	if v.has(yaml.SequenceNode, `a list: start each entry with "- ", or put them in [ ]`) {
		nodes = v.node.Content
	}
	return func(yield func(value) bool) {
		for i, node := range nodes {
			if v.file.faults.overflowed() || !yield(v.child(fmt.Sprintf("%s[%d]", v.key, i), node.Line, node)) {
				return
			}
		}
	}
}

func only(values ...value) iter.Seq[value] { return slices.Values(values) }

// oneOrMore is list for texts, where one may stand alone.
func (v value) oneOrMore() iter.Seq[value] {
	switch {
	case !v.given() || v.node.Kind != yaml.ScalarNode:
		return v.list()
	case v.line > 0 && v.node.Style == 0 && strings.Contains(v.node.Value, ","):
		v.fail("put a list in brackets, as in [a, b]; or quotes round one entry that has a comma")
		return only()
	}
	return only(v)
}
