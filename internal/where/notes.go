package where

import (
	"slices"
	"unsafe"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

const (
	// worthNotes is the length from which a value is read only once.
	worthNotes = 256
	// searchesBeforeMap is how often a container is searched from end to end.
	searchesBeforeMap = 2
	// scansBeforeMap is how often every child is tested, which costs more than mapping them.
	scansBeforeMap = 1
	// fewKeys is how many members are quicker to look through than to hash.
	fewKeys = 16
	// maxPositions bounds the maps by value that one container has.
	maxPositions = 16
	// mostPresized bounds the room that such a map starts with; the values may all be alike.
	mostPresized = 1 << 14
)

// notes hold what has been worked out about a long value, each part when it is
// first needed. With them, thousands of tests cost one reading of a payload.
type notes struct {
	field    *field
	embedded *place

	substrings map[string]bool // that an index has found in it

	keys, children []span
	indexed        bool
	inner          map[int]*notes // of the children that are long too
	searches       int
	byName         map[string]int
	byValue        map[Path]*positions
}

// A span is a part of a container's text. It is half the size of a string.
type span struct{ start, length uint32 }

func spanOf(part, whole jsontext.Raw) span {
	address := func(v jsontext.Raw) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(string(v)))) }
	return span{uint32(address(part) - address(whole)), uint32(len(part))}
}

func (s span) of(whole jsontext.Raw) jsontext.Raw { return whole[s.start : s.start+s.length] }

// index finds the children of a container.
func (n *notes) index(container jsontext.Raw) error {
	if n.indexed {
		return nil
	}
	n.indexed = true
	_, err := jsontext.Walk(string(container), jsontext.Lenient, func(key, child jsontext.Raw) bool {
		if key != "" {
			n.keys = append(n.keys, spanOf(key, container))
		}
		if len(n.children) == cap(n.children) {
			n.children = slices.Grow(n.children, len(n.children)) // append would copy a long list four times over
		}
		n.children = append(n.children, spanOf(child, container))
		return true
	})
	return err
}

func (n *notes) child(parent place, position int) place {
	_ = n.index(parent.json) // it was checked with the payload
	if position < 0 || position >= len(n.children) {
		return place{}
	}
	child := place{json: n.children[position].of(parent.json), layers: parent.layers}
	if len(child.json) >= worthNotes {
		if n.inner == nil {
			n.inner = map[int]*notes{}
		}
		if n.inner[position] == nil {
			n.inner[position] = new(notes)
		}
		child.notes = n.inner[position]
	}
	return child
}

// member returns the position of an object's first member of that name, or -1.
func (n *notes) member(object jsontext.Raw, name string) int {
	_ = n.index(object)
	n.searches++
	if n.searches <= searchesBeforeMap || len(n.keys) <= fewKeys {
		for position, key := range n.keys {
			if key.of(object).Text() == name {
				return position
			}
		}
		return -1
	}
	if n.byName == nil {
		n.byName = make(map[string]int, len(n.keys))
		for position := len(n.keys) - 1; position >= 0; position-- {
			n.byName[n.keys[position].of(object).Text()] = position
		}
	}
	if position, ok := n.byName[name]; ok {
		return position
	}
	return -1
}

// positions chain together the children that have the same key at some path.
// Without them, each wait for one element of a long array would read all of it.
type positions struct {
	first map[key]int32
	next  []int32 // 0 after the last
}

// positions returns nil while it is cheaper to look at every child.
func (v place) positions(path Path) *positions {
	n := v.notes
	if n == nil || v.form != asJSON {
		return nil
	}
	n.searches++
	if known := n.byValue[path]; known != nil || n.searches <= scansBeforeMap || len(n.byValue) == maxPositions {
		return known
	}
	_ = n.index(v.json)
	p := &positions{
		first: make(map[key]int32, min(len(n.children), mostPresized)),
		next:  make([]int32, len(n.children)),
	}
	for position := len(n.children) - 1; position >= 0; position-- {
		if f := v.nth(position).at(path).field(); f.scalar() {
			k := f.key()
			p.next[position], p.first[k] = p.first[k], int32(position)
		}
	}
	if n.byValue == nil {
		n.byValue = map[Path]*positions{}
	}
	n.byValue[path] = p
	return p
}
