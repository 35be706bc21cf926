// Package dense has a hash table for millions of long-lived entries.
//
// Go's maps scatter their pointers, so the collector misses the cache on each:
// with a million waits pending, two maps were four fifths of its work. Here the
// hashed part holds only numbers, and what they stand for lies in a slice.
package dense

import "hash/maphash"

var seed = maphash.MakeSeed()

// A Hash places a key. It is never 0.
type Hash uint32

// HashOf returns the hash of a key. Whoever chooses the keys cannot predict it.
func HashOf[K comparable](key K) Hash { return max(1, Hash(maphash.Comparable(seed, key))) }

// A Set finds numbers by the hash of whatever they stand for. The zero Set is empty.
type Set struct {
	cells []cell // a power of two of them, probed in order
	len   int
}

type cell struct {
	hash   Hash // 0 for an empty cell
	number int32
}

// Len returns how many numbers there are.
func (s *Set) Len() int { return s.len }

// at returns the cell of a probe's step, counted from any hash.
func (s *Set) at(step Hash) *cell { return &s.cells[int(step)&(len(s.cells)-1)] }

// Find returns the number of this hash that is wanted, if there is one.
func (s *Set) Find(h Hash, wanted func(int32) bool) (number int32, ok bool) {
	for step := h; s.len > 0 && s.at(step).hash != 0; step++ {
		if c := s.at(step); c.hash == h && wanted(c.number) {
			return c.number, true
		}
	}
	return 0, false
}

// Add enters a number that the set does not have.
func (s *Set) Add(h Hash, number int32) {
	s.len++
	if 5*s.len > 4*len(s.cells) {
		old := s.cells
		s.cells = make([]cell, max(8, 2*len(old)))
		for _, c := range old {
			if c.hash != 0 {
				s.place(c)
			}
		}
	}
	s.place(cell{h, number})
}

func (s *Set) place(c cell) {
	step := c.hash
	for s.at(step).hash != 0 {
		step++
	}
	*s.at(step) = c
}

// stepOf finds a number that the set has.
func (s *Set) stepOf(h Hash, number int32) Hash {
	step := h
	for *s.at(step) != (cell{h, number}) {
		step++
	}
	return step
}

// Replace puts successor in the place of a number that the set has.
func (s *Set) Replace(h Hash, number, successor int32) { s.at(s.stepOf(h, number)).number = successor }

// Remove takes out a number that the set has.
func (s *Set) Remove(h Hash, number int32) {
	hole := s.stepOf(h, number)
	// Whatever had to step over the hole moves back into it.
	for step := hole + 1; s.at(step).hash != 0; step++ {
		if displaced := (step - s.at(step).hash) & Hash(len(s.cells)-1); displaced >= step-hole {
			*s.at(hole), hole = *s.at(step), step
		}
	}
	*s.at(hole) = cell{}
	s.len--
}
