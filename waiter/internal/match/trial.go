package match

// This file takes an imagined message past a wait, for explain.

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// maxReasons bounds what is said of one near miss.
const maxReasons = 8

// Excerpt returns a copy of the wait that does the same with a message of these
// classes. It costs no more for a wait that remembers many others.
func (w *Wait) Excerpt(classes []class.Class) Wait {
	excerpt := Wait{Terms: w.Terms, Progress: slices.Clone(w.Progress)}
	if w.overTime != nil {
		excerpt.overTime = &overTime{trackers: make([]*tracker, len(w.Conditions))}
	}
	for i, t := range w.trackers {
		part := &tracker{Condition: t.Condition, subjects: newSubjects(), follow: t.follow, merged: t.excerptFields(classes)}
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

// Try gives a message to an [Wait.Excerpt].
func (w *Wait) Try(now time.Duration, m *Message) Verdict {
	if w.Mode == wire.Barrier {
		return Verdict{Distance: int(hidden), Near: slices.Contains(m.Classes, w.Barrier)}
	}
	r := w.Hear(now, m, math.MaxInt64)
	v := Verdict{Condition: r.Condition, Near: true, result: r}
	switch {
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
func (w *Wait) distance(condition int, m *Message) (distance int, near bool) {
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
func (m *Message) miss(f class.Filter) miss {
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
func (w *Wait) Reasons(v Verdict, m *Message, user string) []string {
	if w.Mode == wire.Barrier {
		return []string{"a barrier is released by its parties, never by a message"}
	}
	c := &w.Conditions[v.Condition]
	switch step := v.result.Step; {
	case step == Met:
		return nil
	case step == Started:
		return []string{"it starts the clock of " + duration.Format(c.For)}
	case step == Continued && w.Met(v.Condition):
		return []string{"the condition goes on holding"}
	case step == Continued:
		return []string{"it keeps the clock running"}
	case step == Primed:
		return []string{"it passes from, so a later message that passes where counts"}
	case step == Heard:
		return []string{"the silence of " + duration.Format(c.Silent) + " starts again"}
	case step == SetBack:
		return append(w.failures(v.Condition, m), "that sets this class back to the start")
	case w.Met(v.Condition):
		return []string{"this condition has been met already"}
	}
	reasons := append(filterFailures(c, m, user), w.failures(v.Condition, m)...)
	switch {
	case len(reasons) > maxReasons:
		return append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
	case reasons != nil:
		return reasons
	case v.Condition > w.turn():
		return []string{fmt.Sprintf("it counts only after condition %s has been met", w.Conditions[w.turn()].Name)}
	case c.From != nil:
		return []string{"it counts only after a message of its class has had " + c.From.String()}
	default:
		return []string{"this episode has been reported, so its class must first fail where"}
	}
}

func filterFailures(c *wire.Condition, m *Message, user string) (reasons []string) {
	for _, f := range c.Filters {
		switch miss := m.miss(f); {
		case miss.kind == none:
		case len(c.Filters) > 1 && (miss.kind == misspelt || miss.kind == sibling):
			reasons = append(reasons, fmt.Sprintf("no class matches %s: %s", f, miss.reason(user)))
		default:
			reasons = append(reasons, miss.reason(user))
		}
	}
	return reasons
}
