package where

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Hold reports whether the payload passes every test.
func (ts Tests) Hold(p *Payload) bool {
	if len(ts) == 0 || !p.Large() {
		return ts.holdFrom(p.find, 0)
	}
	verdict, known := p.verdicts[&ts[0]]
	if !known {
		if p.verdicts == nil {
			p.verdicts = map[*test]bool{}
		}
		verdict = ts.holdFrom(p.find, 0)
		p.verdicts[&ts[0]] = verdict
	}
	return verdict
}

// holdFrom judges tests whose routes have been followed for done bytes.
func (ts Tests) holdFrom(find finder, done int) bool {
	for len(ts) > 0 {
		u := ts.firstUnit(done)
		if !u.holds(find) {
			return false
		}
		ts = ts[len(u.Tests):]
	}
	return true
}

// A unit is one test, or all those that one element must pass.
type unit struct {
	Tests
	path    Path // to the field, or to the container of the elements
	starred bool
	done    int // bytes of the routes, up to and with the star
}

func (ts Tests) firstUnit(done int) unit {
	path, _, starred := ts[0].route[done:].cut()
	u := unit{ts[:1], path, starred, done + len(path) + len(star)}
	if starred {
		u.Tests = ts.below(ts[0].route[:u.done])
	}
	return u
}

// below returns the tests whose routes start with prefix.
func (ts Tests) below(prefix route) Tests {
	has := func(t test) bool { return strings.HasPrefix(string(t.route), string(prefix)) }
	first := slices.IndexFunc(ts, has)
	if first < 0 {
		return nil
	}
	end := first + 1
	for end < len(ts) && has(ts[end]) {
		end++
	}
	return ts[first:end]
}

func (u *unit) holds(find finder) bool {
	found := find(u.path)
	if !u.starred {
		return u.Tests[0].holds(found)
	}
	var absent place
	empty := true
	for _, v := range found {
		container := v.container()
		absent = absent.or(container.absent())
		empty = empty && !container.nth(0).found()
		if u.holdsForSome(container) {
			return true
		}
	}
	return empty && u.holdFrom(absent.find, u.done) // as "exists":false does
}

// holdsForSome reports whether an element of the container passes the unit.
func (u *unit) holdsForSome(container place) (holds bool) {
	first := &u.Tests[0]
	path, _, starred := first.route[u.done:].cut()
	u.candidates(container, func(element place) bool {
		// Most elements fail the first test, which needs no finder made for them.
		if starred || first.holds(readings{element.at(path)}) {
			holds = u.holdFrom(element.find, u.done)
		}
		return !holds
	})
	return holds
}

// candidates yields the elements that may pass the unit, in order.
func (u *unit) candidates(container place, yield func(place) bool) {
	for i := range u.Tests {
		t := &u.Tests[i]
		if path, _, starred := t.route[u.done:].cut(); t.operator == eq && !starred {
			container.candidates(path, &t.operands[0], yield)
			return
		}
	}
	container.children(yield)
}

// holds passes a field if either reading does, except that to be unequal, to lack
// something or to be absent it must be so in both.
func (t *test) holds(found readings) bool {
	if found[0].found() && !found[1].found() {
		return t.holdsFor(found[0]) && !t.wantsAbsence()
	}
	some, all, seen := false, true, false
	for _, v := range found {
		if v.found() {
			holds := t.holdsFor(v)
			some, all, seen = some || holds, all && holds, true
		}
	}
	switch {
	case t.operator.denies():
		return seen && all
	case t.wantsAbsence():
		return !seen && found.either().form != noFields
	}
	return some
}

func (t *test) wantsAbsence() bool { return t.operator == exists && t.json == "false" }

func (t *test) holdsFor(v place) bool {
	f, operand := v.field(), &t.operands[0]
	switch t.operator {
	case exists:
		return true
	case eq, in:
		return t.lists(&f)
	case ne:
		return f.differs(operand) && !v.saysNothing(&f)
	case contains:
		return v.contains(&f, operand)
	case lacks:
		return (f.kind == array || f.kind == text && !v.saysNothing(&f)) && !v.contains(&f, operand)
	case bitsSet:
		n, whole := f.bits()
		mask, _ := operand.bits()
		return whole && n&mask == mask
	case bitsClear:
		n, whole := f.bits()
		mask, _ := operand.bits()
		return whole && n&mask == 0
	default:
		return f.numeric && t.admits(f.number)
	}
}

// saysNothing reports whether v, which reads as f, is an empty payload. That is
// how a retained topic is cleared, so it tells nothing about a device's state.
func (v place) saysNothing(f *field) bool { return v.form == asText && f.word == "" }

// contains searches v, which reads as f.
func (v place) contains(f, wanted *field) bool {
	if f.kind == array {
		return hasElement(v, wanted)
	}
	return (f.kind == text || f.kind == dubious) && v.hasSubstring(f.spelt, wanted.spelt)
}

func hasElement(array place, wanted *field) (has bool) {
	array.candidates("", wanted, func(element place) bool {
		f := element.field()
		has = f.equals(wanted)
		return !has
	})
	return has
}

// admits judges a number by an ordering test. No test at all admits any.
func (t *test) admits(n number) bool {
	if t == nil {
		return true
	}
	switch order := n.compare(t.operands[0].number); t.operator {
	case lt:
		return order < 0
	case le:
		return order <= 0
	case gt:
		return order > 0
	default:
		return order >= 0
	}
}

// Select returns the field at path as an element of a value: a string's content,
// anything else as JSON, and nothing if it is missing or not UTF-8. A star is the
// first element that has the field, among those that pass the tests about it.
func (ts Tests) Select(p *Payload, path Path) string {
	r := path.route()
	for i := 0; i < len(ts) && r != route(path); i++ {
		r = r.alignedWith(ts[i].route)
	}
	if f := ts.pick(p.find, r, 0).field(); utf8.ValidString(f.spelt) {
		return f.spelt
	}
	return ""
}

func (ts Tests) pick(find finder, r route, done int) (picked place) {
	path, _, starred := r[done:].cut()
	found := find(path)
	if !starred {
		return found.either()
	}
	u := unit{done: done + len(path) + len(star)}
	u.Tests = ts.below(r[:u.done])
	for i := 0; i < len(found) && !picked.found(); i++ {
		u.candidates(found[i].container(), func(element place) bool {
			if u.holdFrom(element.find, u.done) {
				picked = u.pick(element.find, r, u.done)
			}
			return !picked.found()
		})
	}
	return picked
}

// either returns the first reading that found something.
func (r readings) either() place { return r[0].or(r[1]) }
