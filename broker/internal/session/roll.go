package session

// This file keeps the sessions in order of age, so that a page of them costs no more than its length.

import (
	"cmp"
	"iter"
	"slices"
)

// rollStride is how many sessions are copied under one lock.
const rollStride = 256

// A roll is guarded by the registry's lock.
type roll struct {
	places  []place // by number
	vacant  int
	last    uint64
	perUser map[string]int
}

type place struct {
	number  uint64
	session *Session // nil once it has ended
}

func (r *roll) add(s *Session) {
	if r.perUser == nil {
		r.perUser = map[string]int{}
	}
	r.last++
	s.number = r.last
	r.places = append(r.places, place{s.number, s})
	r.perUser[s.User]++
}

func (r *roll) remove(s *Session) {
	r.places[r.search(s.number)].session = nil
	r.vacant++
	if r.vacant > len(r.places)/2 {
		r.places = slices.Clone(slices.DeleteFunc(r.places, func(p place) bool { return p.session == nil }))
		r.vacant = 0
	}
	r.perUser[s.User]--
	if r.perUser[s.User] == 0 {
		delete(r.perUser, s.User)
	}
}

func (r *roll) search(number uint64) int {
	i, _ := slices.BinarySearchFunc(r.places, number, func(p place, number uint64) int {
		return cmp.Compare(p.number, number)
	})
	return i
}

// cursorSpan is how many numbers a cursor tells apart.
const cursorSpan = 1<<31 - 1

// Cursor returns where [Registry.From] starts with this session. It is never 0.
func (s *Session) Cursor() int { return int((s.number-1)%cursorSpan) + 1 }

// From yields the sessions in order of age, from a cursor on, or with 0 from the oldest.
// One that lasts throughout is yielded once. It holds no lock while it yields.
func (r *Registry) From(cursor int) iter.Seq[*Session] {
	return func(yield func(*Session) bool) {
		var stride []place
		for number := r.numberAt(cursor); ; number = stride[len(stride)-1].number + 1 {
			r.mu.Lock()
			rest := r.roll.places[r.roll.search(number):]
			stride = append(stride[:0], rest[:min(len(rest), rollStride)]...)
			r.mu.Unlock()
			if len(stride) == 0 {
				return
			}
			for _, p := range stride {
				if p.session != nil && !yield(p.session) {
					return
				}
			}
		}
	}
}

// numberAt returns the latest number that has a cursor, or if none has, the first that will.
func (r *Registry) numberAt(cursor int) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := uint64(cursor)
	if cursor > 0 && r.roll.last > number {
		number += (r.roll.last - number) / cursorSpan * cursorSpan
	}
	return number
}

// Count returns how many sessions one user has, and how many all clients have.
func (r *Registry) Count(user string) (own, all int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.roll.perUser[user], len(r.sessions) - r.roll.perUser[BridgeUser]
}
