package match

// This file finds how far a wait has got and why it has not ended.

import (
	"math"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// A Standing is a wait as it stood at one moment. It stays as it is when the wait goes on.
type Standing struct {
	wire.Terms
	Each    []ConditionStanding // nil if nothing has happened to any
	Grants  Grants              // the wait's own
	Since   time.Duration       // when it was armed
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
func (w *Matcher) Standing(now time.Duration) Standing {
	s, turn := Standing{Terms: w.Terms, Each: make([]ConditionStanding, len(w.Conditions))}, w.turn()
	for i := range s.Each {
		c := &s.Each[i]
		c.Met, c.early = w.Met(i), i > turn && !w.Conditions[i].Failure
		if t := w.tracker(i); t != nil {
			n := t.first(running)
			c.stopped, c.lasting, c.running = !w.overTime.listening, int(t.lasting), n != 0
			c.subject = t.all[n].name
			c.plain = t.all[n].plain
			c.elapsed = now - t.all[n].since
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
	Site   Site                         // may be nil
}

// Progress says how far a condition over time has got. Of any other it says nothing.
func (s *Standing) Progress(condition int, v Viewer) reason.Cause {
	c, state := &s.Conditions[condition], s.Of(condition)
	switch {
	case state.Met:
	case state.running && !state.early && state.stopped:
		return reason.Cause{Kind: reason.ClockStands}
	case state.running && !state.early:
		return state.clock(c, v)
	case c.From != nil && state.lasting == 0:
		return reason.Cause{Kind: reason.AwaitsFrom, From: c.From}
	case c.From != nil:
		return reason.Cause{Kind: reason.AwaitsWhere, From: c.From, Where: c.Where}
	}
	return reason.Cause{}
}

func (s *ConditionStanding) clock(c *wire.Condition, v Viewer) reason.Cause {
	cause := reason.Cause{Elapsed: s.elapsed, Length: c.For + c.Silent}
	classes := classesOf(s.subject)
	switch {
	case s.subject == nobody:
		cause.Kind = reason.NothingHeard
		return cause
	case len(Receivable(v.Grants, classes)) < len(classes):
		cause.Kind = reason.ClockRuns
		return cause
	case c.For > 0:
		cause.Kind, cause.Where = reason.Holding, c.Where
	default:
		cause.Kind, cause.Count = reason.Silent, s.lasting
	}
	cause.Message = reason.Message{Class: classes[0], Plain: s.plain}
	return cause
}

// Reason says why a wait with conditions has not ended.
func (s *Standing) Reason(v Viewer) (r reason.Reason) {
	if s.Matches > 0 {
		r = append(r, reason.Cause{Kind: reason.MatchedSoFar, Count: int(min(s.Matches, math.MaxInt))})
	}
	unheard := reason.Cause{Kind: reason.Unheard, Gap: s.Gap}
	others := reason.Cause{Kind: reason.Likewise}
	for i := range s.Conditions {
		c, state := &s.Conditions[i], s.Of(i)
		switch {
		case state.Met || state.early:
		case state.Last == nil && !state.Unsure && !state.running && state.lasting == 0:
			if s.Matches > 0 {
				continue
			}
			if len(r) < reason.MostNamed {
				if missed := s.missed(c, v); missed.Kind != reason.None {
					r = r.With(i, missed)
					continue
				}
			}
			unheard.Conditions = append(unheard.Conditions, i)
			unheard.Filters = append(unheard.Filters, c.Filters)
		case len(r) == reason.MostNamed:
			others.Conditions = append(others.Conditions, i)
			others.Count++
		default:
			r = r.With(i, s.whyUnmet(i, v))
		}
	}
	if others.Conditions != nil {
		r = append(r, others)
	}
	if unheard.Conditions != nil {
		r = append(r, unheard)
	}
	return r
}

func (s *Standing) whyUnmet(condition int, v Viewer) reason.Cause {
	c, state := &s.Conditions[condition], s.Of(condition)
	progress := s.Progress(condition, v)
	if state.running || state.Last == nil && progress.Kind != reason.None {
		return progress
	}
	if state.Last == nil {
		return reason.Cause{Kind: reason.Unmet, Filters: [][]class.Filter{c.Filters}}
	}
	why := s.whyNot(c, &state, v)
	if c.From != nil && state.lasting == 0 {
		why.And = new(progress)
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
func (s *Standing) whyNot(c *wire.Condition, state *ConditionStanding, v Viewer) reason.Cause {
	last := state.Last
	classes := Receivable(v.Grants, Receivable(s.Grants, last.Classes()))
	if !class.Selects(c.Filters, classes) {
		return reason.Cause{Kind: reason.NotReceivable, Filters: [][]class.Filter{c.Filters}}
	}
	named := classes[slices.IndexFunc(classes, c.Filters[0].Matches)]
	cause := reason.Cause{
		Kind:    reason.Uncounted,
		Message: reason.Message{Class: named, Plain: last.plain, Retained: last.stored},
	}
	payload, mayHavePassed := v.Read(last), s.Follow || s.InOrder || c.Remembers()
	switch {
	case payload == nil:
		cause.Kind, cause.Count = reason.TooLarge, last.size
	case state.failsMerged(c):
		cause.Kind, cause.Failure = reason.FailedTest, c.Where.FailuresBy(state.Fields, payload)[0]
	case !c.Merge && (payload.Large() && !mayHavePassed || !c.Where.Hold(payload)):
		if failure := c.Where.Failure(payload); failure != "" {
			cause.Kind, cause.Failure = reason.FailedTest, failure
		}
	case s.Follow && s.Matches > 0:
		return reason.Cause{}
	case s.InOrder && c != &s.Conditions[0] && c.From == nil:
		cause.Kind = reason.OutOfTurn
	case c.From != nil:
		cause.Kind, cause.Where = reason.NoChange, c.Where
	}
	return cause
}
