// Package index finds the filters that match a class, at a cost that does not
// depend on how many other filters there are.
package index

import (
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// An Index maps filters to values. The zero Index is empty and ready. It is
// not safe for concurrent use, except that Get and Match only read.
//
// Most filters name one topic or one tree. Those stand in flat maps, which take
// a fraction of a token tree's memory; only filters with a "+" need the tree.
type Index[V any] struct {
	topics  map[string]V // a/b
	trees   map[string]V // a/b/#, under the key a/b
	wild    node[V]
	wildLen int
	levels  int // nodes below wild
}

type node[V any] struct {
	children map[string]*node[V]
	// The children "+" and "#" are here too, since every message would look them up.
	anyLevel, anyRest *node[V]

	value V
	used  bool
}

// setChild deletes the child if it is nil.
func (n *node[V]) setChild(level string, child *node[V]) {
	switch level {
	case "+":
		n.anyLevel = child
	case "#":
		n.anyRest = child
	}
	if child == nil {
		delete(n.children, level)
		return
	}
	if n.children == nil {
		n.children = map[string]*node[V]{}
	}
	n.children[level] = child
}

// flat returns the map and key for a filter that needs no token tree.
func (x *Index[V]) flat(f class.Filter) (m *map[string]V, key string) {
	key = f.TopicFilter()
	if key == "#" || HasLevels(f) {
		return nil, key
	}
	if root, ok := strings.CutSuffix(key, "/#"); ok {
		return &x.trees, root
	}
	return &x.topics, key
}

// Len returns the number of filters.
func (x *Index[V]) Len() int { return len(x.topics) + len(x.trees) + x.wildLen }

// Levels returns the size of the tree, whose nodes take about [LevelBytes] each.
// Only a filter for which [HasLevels] holds makes it grow.
func (x *Index[V]) Levels() int { return x.levels }

// LevelBytes is the memory of one node, with its map of children.
const LevelBytes = 300

// HasLevels reports whether f has a "+".
func HasLevels(f class.Filter) bool { return strings.IndexByte(f.TopicFilter(), '+') >= 0 }

// Get returns f's value, or the zero value.
func (x *Index[V]) Get(f class.Filter) (value V) {
	m, key := x.flat(f)
	if m != nil {
		return (*m)[key]
	}
	n := &x.wild
	for level := range strings.SplitSeq(key, "/") {
		n = n.children[level]
		if n == nil {
			return value
		}
	}
	return n.value
}

// Set gives f a value.
func (x *Index[V]) Set(f class.Filter, value V) {
	m, key := x.flat(f)
	if m != nil {
		if *m == nil {
			*m = map[string]V{}
		}
		(*m)[key] = value
		return
	}
	n := &x.wild
	for level := range strings.SplitSeq(key, "/") {
		if n.children[level] == nil {
			n.setChild(level, &node[V]{})
			x.levels++
		}
		n = n.children[level]
	}
	if !n.used {
		x.wildLen++
	}
	n.value, n.used = value, true
}

// Delete removes f, and every part of the tree that only f needed.
func (x *Index[V]) Delete(f class.Filter) {
	m, key := x.flat(f)
	if m != nil {
		delete(*m, key)
	} else if x.delete(&x.wild, key) {
		x.wildLen--
	}
}

func (x *Index[V]) delete(n *node[V], filter string) (found bool) {
	level, rest, more := strings.Cut(filter, "/")
	child := n.children[level]
	switch {
	case child == nil:
		return false
	case more:
		found = x.delete(child, rest)
	default:
		var none V
		found = child.used
		child.value, child.used = none, false
	}
	if !child.used && len(child.children) == 0 {
		n.setChild(level, nil)
		x.levels--
	}
	return found
}

// Match visits the value of every filter that matches c, once each.
// visit must not change the index.
func (x *Index[V]) Match(c class.Class, visit func(V)) {
	topic := c.Topic()
	if value, ok := x.topics[topic]; ok {
		visit(value)
	}
	for end := len(topic); end >= 0 && len(x.trees) > 0; end = strings.LastIndexByte(topic[:end], '/') {
		if value, ok := x.trees[topic[:end]]; ok {
			visit(value)
		}
	}
	if len(x.wild.children) > 0 {
		x.wild.match(topic, !strings.HasPrefix(topic, "$"), visit) // wildcards never reach $…
	}
}

func (n *node[V]) match(topic string, wildcards bool, visit func(V)) {
	level, rest, more := strings.Cut(topic, "/")
	next := [2]*node[V]{n.children[level]}
	if wildcards {
		n.anyRest.yield(visit)
		next[1] = n.anyLevel
	}
	for _, child := range next {
		switch {
		case child == nil:
		case more:
			child.match(rest, true, visit)
		default:
			child.yield(visit)
			child.anyRest.yield(visit)
		}
	}
}

func (n *node[V]) yield(visit func(V)) {
	if n != nil && n.used {
		visit(n.value)
	}
}
