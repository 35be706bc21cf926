package cluster

// This file spells MQTT's topics as NATS does, and back.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// escape spells any text in letters, digits, "-" and "_", and no two alike.
func escape(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b == '-' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, "_%02X", b)
		}
	}
	return out.String()
}

func subjectOf(topic string) string {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		levels[i] = strings.ReplaceAll(level, ".", "//")
		if level == "" {
			levels[i] = "/"
		}
	}
	return strings.Join(levels, ".")
}

func topicOf(subject string) string {
	words := strings.Split(subject, ".")
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "//", ".")
		if word == "/" {
			words[i] = ""
		}
	}
	return strings.Join(words, "/")
}

// Trees are what the stream of messages catches.
type Trees []tree

// A tree is a topic and, unless it is exact, all below it.
type tree struct {
	topic string
	exact bool
}

// TreesOf cuts each filter at its first wildcard, as a subscription upstream is.
func TreesOf(filters []class.Filter) (trees Trees) {
	for _, f := range filters {
		root, exact := f.Root()
		if !exact {
			root = strings.TrimSuffix(root, "/")
		}
		trees = append(trees, tree{root, exact})
	}
	return trees
}

// With returns the trees and one more topic.
func (ts Trees) With(topic string) Trees { return append(slices.Clip(ts), tree{topic, true}) }

func (t tree) has(topic string) bool {
	rest, starts := strings.CutPrefix(topic, t.topic)
	return starts && (rest == "" || !t.exact && rest[0] == '/')
}

// Have reports whether a topic's messages come from the stream.
func (ts Trees) Have(topic string) bool {
	return slices.ContainsFunc(ts, func(t tree) bool { return t.has(topic) })
}

// subjects returns theirs in order. None overlaps another, which a stream would refuse.
func (ts Trees) subjects() (subjects []string) {
	for _, t := range ts {
		if slices.ContainsFunc(ts, func(wider tree) bool { return wider.topic != t.topic && wider.has(t.topic) }) {
			continue
		}
		subjects = append(subjects, subjectOf(t.topic))
		if !t.exact {
			subjects = append(subjects, subjectOf(t.topic)+".>")
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}
