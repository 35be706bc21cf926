package where

// This file says in words what tests want, and why a payload fails them.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// nearestOf is how many elements are looked at for the one that comes nearest.
const nearestOf = 32

// Failures says which tests the payload fails, and why.
func (ts Tests) Failures(p *Payload) (reasons []string) {
	for len(ts) > 0 {
		u := ts.firstUnit(0)
		if !u.holds(p.find) {
			reasons = append(reasons, u.failure(p, p.find))
		}
		ts = ts[len(u.Tests):]
	}
	return reasons
}

// Failure gives one reason why the tests fail a payload that is known to fail
// them. It tries last, or not at all, those that search a long text or array.
func (ts Tests) Failure(p *Payload) string { return ts.failureFrom(p, p.find, 0) }

func (ts Tests) failureFrom(p *Payload, find finder, done int) string {
	var costly []unit
	for len(ts) > 0 {
		u := ts.firstUnit(done)
		if u.starred || u.Tests[0].operator == contains || u.Tests[0].operator == lacks {
			costly = append(costly, u)
		} else if !u.holds(find) {
			return u.failure(p, find)
		}
		ts = ts[len(u.Tests):]
	}
	for i, u := range costly {
		if i == len(costly)-1 || !u.holds(find) {
			return u.failure(p, find)
		}
	}
	return ""
}

func (u *unit) failure(p *Payload, find finder) string {
	found := find(u.path)
	if !u.starred {
		failure := u.Tests[0].failure(p, found)
		if found.either().found() || p.Large() { // searching that would hold up the table
			return failure
		}
		if spelt, ok := find.inOtherCase(u.path); ok {
			failure += fmt.Sprintf(", but there is %q: letter case matters", shorten(spelt))
		}
		return failure
	}
	container := readings{found[0].container(), found[1].container()}.either()
	if container.notes != nil { // so that the few candidates are those that pass an eq
		container.notes.searches = max(container.notes.searches, scansBeforeMap)
	}
	nearest, best, seen := container.absent(), -1, 0
	u.candidates(container, func(element place) bool {
		if score := u.score(element); score > best {
			nearest, best = element, score
		}
		seen++
		return seen < nearestOf
	})
	if best <= 0 && container.nth(0).found() {
		return "no element has " + u.describe(" ")
	}
	return u.failureFrom(p, nearest.find, u.done)
}

// score counts the tests that an element passes. An eq counts double, since it
// is how users name the element that they mean.
func (u *unit) score(element place) (score int) {
	for i, t := range u.Tests {
		if u.Tests[i:i+1].holdFrom(element.find, u.done) {
			score++
			if t.operator == eq {
				score++
			}
		}
	}
	return score
}

func (t *test) failure(p *Payload, found readings) string {
	v := found.either()
	if found[1].found() &&
		(t.path == wholePayload && !t.operator.denies() || t.operator.denies() && !t.holdsFor(found[1])) {
		v = found[1]
	}
	f := v.field()
	is := t.subject() + " is " + f.String()
	switch {
	case f.kind == notJSON && errors.Is(p.fault, jsontext.ErrCutShort):
		return t.subject() + " is unreadable (the payload's JSON is cut short), wanted " + t.wanted(&f)
	case t.operator == exists || !f.exists():
	case f.kind == unreadable, f.kind == dubious && (t.operator.denies() || t.operator.orders()):
		return is + ", which cannot be read"
	case t.operator.denies() && v.saysNothing(&f):
		return t.subject() + " is empty, wanted a value"
	case t.operator == ne && !f.equals(&t.operands[0]):
		return is + ", which is not surely other than " + t.spellOperands(true)
	case t.operator == lacks && f.kind != array && f.kind != text:
		return is + ", which is neither an array nor a string"
	case t.operator.masks():
		if _, whole := f.bits(); !whole {
			return is + ", which is not a whole number from 0, of up to 64 bits"
		}
	case !f.numeric &&
		(t.operator.orders() || t.operator == eq && t.operands[0].numeric && f.word != "" && isDigit(f.word[0])):
		if _, ok := parseNumber(strings.Replace(f.word, ",", ".", 1)); ok && strings.Contains(f.word, ",") {
			return is + ", which is not a number: its comma could mark thousands or a fraction"
		}
		return is + ", which is not a number"
	}
	return is + ", wanted " + t.wanted(&f)
}

func (t *test) subject() string {
	if t.path == wholePayload {
		return "the payload"
	}
	return shorten(string(t.path))
}

// wanted spells what t wants, to stand beside what was found.
func (t *test) wanted(found *field) string {
	switch {
	case t.operator != exists:
		return [...]string{
			ne: "anything but ", in: "one of ", contains: "it to contain ", lacks: "it not to contain ",
			bitsSet: "all bits set of mask ", bitsClear: "all bits clear of mask ",
			lt: "less than ", le: "at most ", gt: "more than ", ge: "at least ",
		}[t.operator] + t.spellOperands(found.kind == literal)
	case t.json == "true":
		return "it to exist"
	default:
		return "it not to exist"
	}
}

// spellOperands with bare leaves the quotes off a string that stands for a
// number, boolean or null, as the command line's values all do.
func (t *test) spellOperands(bare bool) string {
	var words []string
	for _, operand := range t.operands[:min(len(t.operands), longestShown)] {
		if bare && jsontext.Raw(operand.word).IsLiteral() || t.operator.masks() {
			operand.kind = literal
		}
		words = append(words, operand.String())
	}
	if t.operator == in {
		return shorten("[" + strings.Join(words, ",") + "]")
	}
	return words[0]
}

// Held spells the tests as a state that lasts: "ENERGY.Power has been under 5".
func (ts Tests) Held() string { return ts.describe(" has been ") }

// String spells the tests briefly: "ENERGY.Power under 5".
func (ts Tests) String() string { return ts.describe(" ") }

func (ts Tests) describe(verb string) string {
	const most = 3
	var parts []string
	for _, t := range ts[:min(len(ts), most)] {
		state := [...]string{
			ne: "other than ", in: "one of ", contains: "with ", lacks: "without ",
			bitsSet: "set in mask ", bitsClear: "clear in mask ",
			lt: "under ", le: "at most ", gt: "over ", ge: "at least ",
		}[t.operator] + t.spellOperands(true)
		if t.operator == exists {
			state = map[jsontext.Raw]string{"true": "present", "false": "absent"}[t.json]
		}
		parts = append(parts, t.subject()+verb+state)
	}
	if len(ts) > most {
		parts = append(parts, fmt.Sprint(len(ts)-most, " more"))
	}
	return strings.Join(parts, " and ")
}

// String spells the field for people.
func (f *field) String() string {
	switch {
	case f.kind == missing:
		return "missing"
	case f.kind == inBrokenString:
		return "unreadable (it is in a string whose JSON is broken)"
	case f.kind == notJSON:
		return "unreadable (the payload is not JSON)"
	case f.kind == text, f.kind == dubious, f.kind == unreadable && !isNonNumber(f.word):
		return strconv.Quote(cut(f.spelt))
	default:
		return shorten(f.spelt)
	}
}

const longestShown = 60

func cut(s string) string {
	if len(s) <= longestShown {
		return s
	}
	return strings.ToValidUTF8(s[:longestShown], "") + "…"
}

// shorten makes any text fit on a line.
func shorten(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, cut(s))
}
