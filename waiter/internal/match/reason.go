package match

// This file says, for people, how far a wait has got and why it has not ended.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// mostNamed bounds the conditions that one reason speaks of.
const mostNamed = 3

// A Standing is a wait as it stood at one moment. It stays as it is when the wait goes on.
type Standing struct {
	wire.Terms
	Each    []ConditionStanding // nil if nothing has happened to any
	Grants  Grants              // the wait's own
	Matches uint64              // of a follow
	Gap     bool
}

// A ConditionStanding is one condition's part of a [Standing].
type ConditionStanding struct {
	Last   *Sample // the last message that matched its filters
	Unsure bool    // a message may have matched them, though there is no Last
	Met    bool
	Fields where.Verdicts // what a merge knows of the class of Last

	early   bool // it is not yet its turn
	stopped bool // its clocks stand
	running bool
	plain   bool
	subject string        // whose clock has run longest
	elapsed time.Duration // on that clock
	lasting int
}

// Standing returns how far the wait has got. The caller fills in what else it knows.
func (w *Wait) Standing(now time.Duration) Standing {
	s, turn := Standing{Terms: w.Terms, Each: make([]ConditionStanding, len(w.Conditions))}, w.turn()
	for i := range s.Each {
		c := &s.Each[i]
		c.Met, c.early = w.Met(i), i > turn
		if t := w.tracker(i); t != nil {
			n := t.first(running)
			c.stopped, c.lasting, c.running = !w.overTime.listening, int(t.lasting), n != 0
			c.subject, c.plain, c.elapsed = t.all[n].name, t.all[n].plain, now-t.all[n].since
		}
	}
	return s
}

// Of returns the standing of one condition.
func (s *Standing) Of(condition int) ConditionStanding {
	if s.Each == nil {
		return ConditionStanding{}
	}
	return s.Each[condition]
}

// A Viewer is someone who is told of waits.
type Viewer struct {
	Grants                              // a message is named or quoted only if these allow it
	Read   func(*Sample) *where.Payload // is [Sample.Read], but may remember the result
}

// Progress says how far a condition over time has got. It is empty for any other.
func (s *Standing) Progress(condition int, v Viewer) string {
	c, state := &s.Conditions[condition], s.Of(condition)
	switch {
	case state.Met:
		return ""
	case state.running && !state.early && state.stopped:
		return "its clock stands while messages could be missed"
	case state.running && !state.early:
		return state.clock(c, v)
	case c.From != nil && state.lasting == 0:
		return "no message has had " + c.From.String() + " yet"
	case c.From != nil:
		return fmt.Sprintf("it has seen %s, and waits for %s", c.From, c.Where)
	}
	return ""
}

func (s *ConditionStanding) clock(c *wire.Condition, v Viewer) string {
	length, precision := c.For+c.Silent, time.Second
	if length < 10*time.Second {
		precision = 10 * time.Millisecond
	}
	span := "for " + duration.Format(min(s.elapsed, length).Truncate(precision)) + " of " + duration.Format(length)
	classes := classesOf(s.subject)
	switch {
	case s.subject == nobody:
		return "nothing has been heard " + span
	case len(Receivable(v.Grants, classes)) < len(classes):
		return "its clock has run " + span
	case c.For > 0:
		return fmt.Sprintf("%s: %s %s", nameOf(classes[0], s.plain), c.Where.Held(), span)
	case s.lasting > 1:
		return fmt.Sprintf("%s has been silent %s, the longest of %d", nameOf(classes[0], s.plain), span, s.lasting)
	default:
		return fmt.Sprintf("%s has been silent %s", nameOf(classes[0], s.plain), span)
	}
}

// nameOf spells a class as its sender did.
func nameOf(c class.Class, plain bool) string {
	if plain {
		return c.Topic()
	}
	return c.String()
}

// Reason says in a short sentence why a wait with conditions has not ended.
func (s *Standing) Reason(v Viewer) string {
	var parts, unheard []string
	if s.Matches > 0 {
		parts = append(parts, fmt.Sprint(s.Matches, " matched so far"))
	}
	others := 0
	for i := range s.Conditions {
		c, state := &s.Conditions[i], s.Of(i)
		switch {
		case state.Met || state.early:
		case state.Last == nil && !state.Unsure && !state.running && state.lasting == 0:
			if s.Matches == 0 {
				unheard = append(unheard, spell(c.Filters))
			}
		case len(parts) == mostNamed:
			others++
		default:
			if why := s.whyUnmet(i, v); why != "" && !slices.Contains(parts, why) {
				parts = append(parts, why)
			}
		}
	}
	if others > 0 {
		parts = append(parts, fmt.Sprint("and likewise ", others, " more"))
	}
	if unheard != nil {
		parts = append(parts, s.noneMatched(slices.Compact(unheard)))
	}
	return strings.Join(parts, "; ")
}

func spell(filters []class.Filter) string {
	var each []string
	for _, f := range filters[:min(len(filters), mostNamed)] {
		each = append(each, f.String())
	}
	if len(filters) > mostNamed {
		each = append(each, fmt.Sprint(len(filters)-mostNamed, " more"))
	}
	return strings.Join(each, " with ")
}

func (s *Standing) noneMatched(filters []string) string {
	if len(filters) > mostNamed {
		filters = append(filters[:mostNamed], fmt.Sprint(len(filters)-mostNamed, " more"))
	}
	sentence := "no message matched " + strings.Join(filters, " or ")
	if s.Gap {
		sentence += " since the service last could have missed one"
	}
	return sentence
}

func (s *Standing) whyUnmet(condition int, v Viewer) string {
	c, state := &s.Conditions[condition], s.Of(condition)
	progress := s.Progress(condition, v)
	if state.running || state.Last == nil && progress != "" {
		return progress
	}
	if state.Last == nil {
		return "no message has met " + spell(c.Filters)
	}
	why := s.whyNot(c, &state, v)
	if c.From != nil && state.lasting == 0 && why != "" {
		return why + ", and " + progress
	}
	return why
}

func (s *ConditionStanding) failsMerged(c *wire.Condition) bool {
	if s.Fields == nil {
		return false
	}
	holds, _ := c.Where.HoldBy(s.Fields)
	return !holds
}

// whyNot says why the last message of a condition's filters left it unmet.
func (s *Standing) whyNot(c *wire.Condition, state *ConditionStanding, v Viewer) string {
	last := state.Last
	classes := Receivable(v.Grants, Receivable(s.Grants, last.Classes()))
	if !class.Selects(c.Filters, classes) {
		return "no message that you may receive has met " + spell(c.Filters)
	}
	name := nameOf(classes[slices.IndexFunc(classes, c.Filters[0].Matches)], last.plain)
	if last.stored {
		name += " (retained)"
	}
	payload, mayHavePassed := v.Read(last), s.Follow || s.InOrder || c.Remembers()
	switch {
	case payload == nil:
		return fmt.Sprintf("%s: the last message, of %d bytes, was too large to keep for a reason", name, last.size)
	case state.failsMerged(c):
		return name + ": " + c.Where.FailuresBy(state.Fields, payload)[0]
	case !c.Merge && (payload.Large() && !mayHavePassed || !c.Where.Hold(payload)):
		if failure := c.Where.Failure(payload); failure != "" {
			return name + ": " + failure
		}
	case s.Follow && s.Matches > 0:
		return ""
	case s.InOrder && c != &s.Conditions[0] && c.From == nil:
		return name + " came before its turn"
	case c.From != nil:
		return fmt.Sprintf("%s has %s", name, c.Where)
	}
	return name + " came, but did not count"
}
