package where

import (
	"slices"
	"strings"
	"sync/atomic"
)

const (
	// fewSubstrings is how many are quicker to search for one by one than together.
	fewSubstrings = 16
	// stepsPerByte bounds a search, which a text that repeats itself could make quadratic.
	stepsPerByte = 32
	// bytesPerStep is how many bytes are compared in the time of one step down the tree.
	bytesPerStep = 64
)

// substrings are what the contains tests of one column look for. One pass over a
// text finds all that it has, however many there are.
//
// They form a radix tree whose nodes never change: adding or removing one copies
// the way to it. So a large payload can be searched without the index's lock.
type substrings struct {
	root   atomic.Pointer[branch]
	byText map[string]*substring
	added  uint64 // ever
}

// A substring is one text that is looked for. Only tests ever changes.
type substring struct {
	text   string
	key    key // of the group that looks for it
	serial uint64
	tests  int
}

// A branch holds the substrings that start with the edges from the root to it.
type branch struct {
	edge     string
	initials string // the first byte of each child's edge
	children []*branch
	ends     *substring
	newest   uint64 // no serial in the branch is higher
}

func newSubstrings() *substrings {
	s := &substrings{byText: map[string]*substring{}}
	s.root.Store(&branch{})
	return s
}

func (s *substrings) add(operand *field) *substring {
	part := s.byText[operand.spelt]
	if part == nil {
		s.added++
		part = &substring{text: strings.Clone(operand.spelt), key: operand.key(), serial: s.added}
		s.byText[part.text] = part
		s.root.Store(s.root.Load().with(part.text, part))
	}
	part.tests++
	return part
}

func (s *substrings) remove(part *substring) {
	part.tests--
	if part.tests == 0 {
		delete(s.byText, part.text)
		s.root.Store(s.root.Load().without(part.text))
	}
}

// with returns a copy of b that has part, of which rest is what follows b's edge.
func (b branch) with(rest string, part *substring) *branch {
	b.newest = part.serial
	if rest == "" {
		b.ends = part
		return &b
	}
	i := strings.IndexByte(b.initials, rest[0])
	if i < 0 {
		b.initials += rest[:1]
		b.children = append(slices.Clip(b.children), &branch{edge: rest, ends: part, newest: part.serial})
		return &b
	}
	child := b.children[i]
	shared := 0
	for shared < min(len(rest), len(child.edge)) && rest[shared] == child.edge[shared] {
		shared++
	}
	if shared < len(child.edge) {
		child = child.split(shared)
	}
	b.children = slices.Clone(b.children)
	b.children[i] = child.with(rest[shared:], part)
	return &b
}

// split returns b as two branches, one below the other. The upper may outlast
// the lower, so it shares none of its memory.
func (b branch) split(at int) *branch {
	upper := &branch{edge: strings.Clone(b.edge[:at]), initials: string([]byte{b.edge[at]}), newest: b.newest}
	b.edge = b.edge[at:]
	upper.children = []*branch{&b}
	return upper
}

// without returns a copy of b that lacks the substring which rest leads to.
func (b branch) without(rest string) *branch {
	if rest == "" {
		b.ends = nil
		return &b
	}
	i := strings.IndexByte(b.initials, rest[0])
	child := b.children[i].without(rest[len(b.children[i].edge):])
	b.children = slices.Clone(b.children)
	switch {
	case child.ends != nil || len(child.children) > 1:
		b.children[i] = child
	case len(child.children) == 1:
		joined := *child.children[0]
		joined.edge = child.edge + joined.edge
		b.children[i] = &joined
	default:
		b.initials = b.initials[:i] + b.initials[i+1:]
		b.children = slices.Delete(b.children, i, i+1)
	}
	return &b
}

// search visits each occurrence in text of a substring below the root b. It
// returns false if it gave up, since searching for each would be no slower.
func (b *branch) search(text string, visit func(*substring)) bool {
	if b.ends != nil {
		visit(b.ends)
	}
	steps := stepsPerByte * len(text)
	for start := 0; start < len(text) && steps >= 0; start++ {
		for at, rest := b, text[start:]; rest != ""; {
			i := strings.IndexByte(at.initials, rest[0])
			if i < 0 {
				break
			}
			at = at.children[i]
			steps -= 1 + min(len(at.edge), len(rest))/bytesPerStep
			if !strings.HasPrefix(rest, at.edge) {
				break
			}
			rest = rest[len(at.edge):]
			if at.ends != nil {
				visit(at.ends)
			}
		}
	}
	return steps >= 0
}

// addedAfter visits the substrings whose serial is higher.
func (b *branch) addedAfter(serial uint64, visit func(*substring)) {
	if b.newest <= serial {
		return
	}
	if b.ends != nil && b.ends.serial > serial {
		visit(b.ends)
	}
	for _, child := range b.children {
		child.addedAfter(serial, visit)
	}
}

// hasSubstring searches text, which is the content of v, unless an index has found part there.
func (v place) hasSubstring(text, part string) bool {
	return v.notes != nil && v.notes.substrings[part] || strings.Contains(text, part)
}

// noteSubstring records that v's content has part.
func (v place) noteSubstring(part string) {
	if v.notes == nil {
		return
	}
	if v.notes.substrings == nil {
		v.notes.substrings = map[string]bool{}
	}
	v.notes.substrings[part] = true
}
