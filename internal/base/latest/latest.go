// Package latest has a map that keeps only the keys that were set last.
package latest

import (
	"container/list"
	"iter"
)

// A Map is empty as a zero value. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	byKey map[K]*list.Element
	order list.List // of pairs, the newest first
}

type pair[K, V any] struct {
	key   K
	value V
}

// Get returns a key's value, if it is still there.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	if e := m.byKey[key]; e != nil {
		return e.Value.(pair[K, V]).value, true
	}
	return value, false
}

// Set makes key the newest, and forgets the oldest if there are more than most.
func (m *Map[K, V]) Set(key K, value V, most int) {
	if m.byKey == nil {
		m.byKey = map[K]*list.Element{}
	}
	m.Delete(key)
	m.byKey[key] = m.order.PushFront(pair[K, V]{key, value})
	for len(m.byKey) > most {
		m.Delete(m.order.Back().Value.(pair[K, V]).key)
	}
}

// Len returns how many keys it has.
func (m *Map[K, V]) Len() int { return len(m.byKey) }

// Oldest returns the value that would be forgotten next. The map must not be empty.
func (m *Map[K, V]) Oldest() V { return m.order.Back().Value.(pair[K, V]).value }

// Delete forgets a key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if e := m.byKey[key]; e != nil {
		m.order.Remove(e)
		delete(m.byKey, key)
	}
}

// DeleteFunc forgets the keys for which gone holds.
func (m *Map[K, V]) DeleteFunc(gone func(K) bool) {
	for key := range m.byKey {
		if gone(key) {
			m.Delete(key)
		}
	}
}

// All yields the newest first. The map must not change meanwhile.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for e := m.order.Front(); e != nil; e = e.Next() {
			if p := e.Value.(pair[K, V]); !yield(p.key, p.value) {
				return
			}
		}
	}
}
