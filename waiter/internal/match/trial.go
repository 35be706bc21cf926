package match

// This file takes an imagined message past a wait, for explain.

import (
	"math"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// maxReasons bounds what is said of one near miss.
const maxReasons = 8

// Excerpt returns a copy of the wait that does the same with a message of these
// classes. It costs no more for a wait that remembers many others.
func (w *Matcher) Excerpt(classes []class.Class) Matcher {
	excerpt := Matcher{Terms: w.Terms, Progress: slices.Clone(w.Progress)}
	if w.overTime != nil {
		excerpt.overTime = &overTime{trackers: make([]*tracker, len(w.Conditions))}
	}
	for i, t := range w.trackers {
		part := &tracker{
			Condition: t.Condition,
			subjects:  newSubjects(),
			follow:    t.follow,
			merged:    t.excerptFields(classes),
		}
		for name := range subjectsOf(t.Condition, classes) {
			part.copyFrom(&t.subjects, t.find(name))
		}
		for n := range t.in(holding) { // one other holder decides as much as all
			if part.copyFrom(&t.subjects, n) {
				break
			}
		}
		excerpt.overTime.trackers[i] = part
	}
	return excerpt
}

// A Verdict is what a message would do to a wait.
type Verdict struct {
	Condition int    // the one that it concerns most
	Effect    string // as in a [wire.Finding]; empty for a miss
	Distance  int    // of a near miss, from 1
	Near      bool   // it has an effect, or is a near miss

	result Result
}

// Try gives a message to a [Matcher.Excerpt].
func (w *Matcher) Try(now time.Duration, m *Offered) Verdict {
	if w.Mode == wire.Barrier {
		return Verdict{Distance: int(hidden), Near: slices.Contains(m.Classes, w.Barrier)}
	}
	r := w.Hear(now, m, math.MaxInt64)
	v := Verdict{Condition: r.Condition, Near: true, result: r}
	switch {
	case r.Complete && w.IsQueue():
		v.Effect = wire.Queues
	case r.Complete && w.Follow:
		v.Effect = wire.Feeds
	case r.Complete:
		v.Effect = wire.Ends
	case r.Step == Heard:
		v.Effect = wire.Postpones
	case r.Took():
		v.Effect = wire.Advances
	case r.Step == SetBack:
		v.Distance = 1
	default:
		v.Near = false
		for i := range w.Conditions {
			if d, near := w.distance(i, m); near && (!v.Near || d < v.Distance) {
				v.Condition, v.Distance, v.Near = i, d, true
			}
		}
	}
	return v
}

// distance ranks a condition that the message does nothing for. It is near if
// any of its filters matches or nearly does, or if it would be met a second time.
func (w *Matcher) distance(condition int, m *Offered) (distance int, near bool) {
	c := &w.Conditions[condition]
	if w.Met(condition) {
		return 1, m.Reaches(c) && c.Where.Hold(&m.Reading.Fields)
	}
	distance = 1
	for _, f := range c.Filters {
		kind := m.miss(f).kind
		distance, near = distance+int(kind), near || kind != unrelated
	}
	return distance, near
}

// miss returns how f differs from the class that comes closest to it.
func (m *Offered) miss(f class.Filter) miss {
	if slices.ContainsFunc(m.Visible, f.Matches) {
		return miss{}
	}
	best := miss{kind: unrelated, filter: f}
	for _, c := range m.Classes {
		if other := compare(f, c); other.kind < best.kind {
			best = other
		}
	}
	return best
}

// Reasons explains a verdict of Try, on a wait of user's.
func (w *Matcher) Reasons(v Verdict, m *Offered, user string) reason.Reason {
	if w.Mode == wire.Barrier {
		return reason.Reason{{Kind: reason.NeedsParties}}
	}
	c := &w.Conditions[v.Condition]
	switch step := v.result.Step; {
	case step == Met:
		return nil
	case step == Started:
		return reason.Reason{{Kind: reason.StartsClock, Length: c.For}}
	case step == Continued && w.Met(v.Condition):
		return reason.Reason{{Kind: reason.KeepsHolding}}
	case step == Continued:
		return reason.Reason{{Kind: reason.KeepsClock}}
	case step == Primed:
		return reason.Reason{{Kind: reason.PassesFrom}}
	case step == Heard:
		return reason.Reason{{Kind: reason.RestartsSilence, Length: c.Silent}}
	case step == SetBack:
		return append(w.testFailures(v.Condition, m), reason.Cause{Kind: reason.SetsBack})
	case w.Met(v.Condition):
		return reason.Reason{{Kind: reason.AlreadyMet}}
	}
	causes := append(filterFailures(c, m, user), w.testFailures(v.Condition, m)...)
	switch {
	case len(causes) > maxReasons:
		return append(causes[:maxReasons], reason.Cause{Kind: reason.More, Count: len(causes) - maxReasons})
	case causes != nil:
		return causes
	case v.Condition > w.turn() && !c.Failure:
		return reason.Reason{{Kind: reason.NeedsTurn, Name: w.Conditions[w.turn()].Name}}
	case c.From != nil:
		return reason.Reason{{Kind: reason.NeedsFrom, From: c.From}}
	default:
		return reason.Reason{{Kind: reason.AlreadyReported}}
	}
}

func (w *Matcher) testFailures(condition int, m *Offered) (causes reason.Reason) {
	for _, failure := range w.failures(condition, m) {
		causes = append(causes, reason.Cause{Kind: reason.WouldFail, Failure: failure})
	}
	return causes
}

func filterFailures(c *wire.Condition, m *Offered, user string) (causes reason.Reason) {
	for _, f := range c.Filters {
		switch miss := m.miss(f); {
		case miss.kind == none:
		case len(c.Filters) > 1 && (miss.kind == misspelt || miss.kind == sibling):
			near := miss.cause(user)
			causes = append(causes, reason.Cause{Kind: reason.NoClass, Filters: near.Filters, And: &near})
		default:
			causes = append(causes, miss.cause(user))
		}
	}
	return causes
}
