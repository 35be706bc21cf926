// Package match decides whether messages meet a wait's conditions, and says why not.
//
// A [Matcher] is given messages and the time, and returns what happened. It does no
// I/O and reads no clock. The table of waits drives it for real, explain drives a
// copy, and a timeout's reason is read from it, so the three cannot disagree.
package match

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Matcher is the terms of a wait, and how far they are met. Its Terms never change.
// It is not safe for concurrent use.
type Matcher struct {
	wire.Terms
	Progress []wire.Progress // of an all_of, without its failures
	overTime *overTime       // nil if no condition remembers anything
}

type overTime struct {
	trackers  []*tracker // by condition; nil where there is nothing to remember
	listening bool       // no message can be missed, so clocks run
	memory    []byte     // see Memory
}

// A Step is what a message or the time did to a condition, from least to most.
type Step uint8

// The steps.
const (
	Nothing   Step = iota
	SetBack        // it failed where, which stopped a clock or undid a together
	Heard          // it broke a silence
	Primed         // it passed from, as its class had not yet
	Continued      // it passed where again
	Started        // it started the clock of a for
	Met
)

// A Result is what happened to a wait.
type Result struct {
	Match     *wire.Match // if a condition was Met that ends the wait alone
	Condition int         // the first that took the greatest step
	Step      Step
	Complete  bool // the wait has a match to report
	Changed   bool // what a durable wait must store has changed
}

// Took reports whether the message counted for something.
func (r *Result) Took() bool { return r.Step > SetBack }

// NewMatcher returns one that nothing has met. Its clocks stand until [Matcher.Listen].
func NewMatcher(terms wire.Terms) Matcher {
	w := Matcher{Terms: terms}
	for i := range terms.Conditions {
		c := &terms.Conditions[i]
		if terms.Mode == wire.AllOf && !c.Failure {
			w.Progress = append(w.Progress, wire.Progress{Condition: c.Name})
		}
		if c.Remembers() {
			if w.overTime == nil {
				w.overTime = &overTime{trackers: make([]*tracker, len(terms.Conditions))}
			}
			w.overTime.trackers[i] = newTracker(c, terms.Follow)
		}
	}
	return w
}

func (w *Matcher) tracker(condition int) *tracker {
	if w.overTime == nil {
		return nil
	}
	return w.overTime.trackers[condition]
}

// trackers yields those of the conditions that still remember.
func (w *Matcher) trackers(yield func(int, *tracker) bool) {
	for i := 0; w.overTime != nil && i < len(w.Conditions); i++ {
		if t := w.overTime.trackers[i]; t != nil && !yield(i, t) {
			return
		}
	}
}

// Met reports whether a condition of an all_of is met just now.
func (w *Matcher) Met(condition int) bool {
	return condition < len(w.Progress) && w.Progress[condition].Match != nil
}

// Settled reports whether no message can matter to a condition any more.
func (w *Matcher) Settled(condition int) bool { return w.Met(condition) && !w.Together }

// turn returns the last condition that counts just now. A failure always counts.
func (w *Matcher) turn() int {
	if w.InOrder {
		return slices.IndexFunc(w.Progress, func(p wire.Progress) bool { return p.Match == nil })
	}
	return len(w.Conditions)
}

// Heeds reports whether m can make any difference to a condition, met or not.
func (w *Matcher) Heeds(m *Offered) bool {
	for i := range w.Conditions {
		if c := &w.Conditions[i]; m.concerns(c) && (c.MindsFailures() || c.Where.Hold(&m.Reading.Fields)) {
			return true
		}
	}
	return false
}

// Hear gives the wait a message. Times never go back, and whatever was due by now
// has elapsed. A value that an all_of must keep is left out if it is over room.
func (w *Matcher) Hear(now time.Duration, m *Offered, room int64) (r Result) {
	turn := w.turn()
	if m.Stored && w.InOrder && turn > 0 {
		turn = -1 // stored messages are all as early as each other
	}
	for i := range w.Conditions {
		c := &w.Conditions[i]
		if w.Settled(i) || !m.concerns(c) {
			continue
		}
		step, counts := Nothing, i <= turn || c.Failure
		if t := w.tracker(i); t != nil {
			step = w.track(now, i, m, counts, &r)
		} else if counts && (r.Step < Met || w.Mode == wire.AllOf) && !w.Met(i) && c.Where.Hold(&m.Reading.Fields) {
			step = Met
		}
		if step == Met && c.Failure && w.Mode == wire.AllOf {
			return Result{Match: m.matchFor(&w.Terms, c), Condition: i, Step: Met, Complete: true}
		}
		if step > r.Step {
			r.Step, r.Condition = step, i
		}
		if step == Met && w.Mode == wire.AllOf && !w.Met(i) {
			kept := m.matchFor(&w.Terms, c).Kept(room) // the reply repeats the value for each
			room -= int64(kept.Size())
			w.settle(now, i, kept, &r)
		}
	}
	if r.Step == Met && w.Mode != wire.AllOf {
		r.Match = m.matchFor(&w.Terms, &w.Conditions[r.Condition])
	}
	r.Complete = r.Step == Met && w.enough()
	return r
}

// track gives the message to each class of it that a condition judges.
func (w *Matcher) track(now time.Duration, condition int, m *Offered, counts bool, r *Result) (step Step) {
	c, t := &w.Conditions[condition], w.tracker(condition)
	wanted := c.Retained || !m.Stored
	for name := range subjectsOf(c, m.Visible) {
		holds, mayHold, primes := t.judge(name, m)
		h := hearing{
			at: now, stored: m.Stored, plain: m.Plain, fails: !holds, mayPass: mayHold,
			passes: holds && wanted && (counts || c.Silent > 0),
			primes: primes && wanted,
		}
		before := t.lasting
		step = max(step, t.hear(name, h, func() *wire.Match { return m.keptFor(&w.Terms, c) }))
		if w.Durable && t.lasting > before {
			w.overTime.memorize(condition, name, m.Plain)
			r.Changed = true
		}
	}
	t.shrink()
	if c.Together {
		w.Progress[condition].Match = t.holder()
	}
	return step
}

// judge reports whether a subject passes where with this message, whether it
// at least may, and whether it passes from. A merge remembers the message's fields.
func (t *tracker) judge(name string, m *Offered) (holds, mayHold, primes bool) {
	if t.merged == nil {
		holds = t.Where.Hold(&m.Reading.Fields)
		return holds, holds, t.From != nil && t.From.Hold(&m.Reading.Fields)
	}
	var room [fewTests]where.Verdict
	known := t.learn(name, m.Reading.Judge(t.Condition, room[:0]), m)
	holds, mayHold = t.Where.HoldBy(known)
	primes, _ = t.From.HoldBy(known[len(t.Where):])
	return holds, mayHold, primes && t.From != nil
}

// settle records that a condition of an all_of is met.
func (w *Matcher) settle(now time.Duration, condition int, match *wire.Match, r *Result) {
	w.Progress[condition].Match = match
	if w.Together {
		return
	}
	r.Changed = true
	if w.overTime != nil {
		w.tracker(condition).release()
		w.overTime.trackers[condition] = nil
	}
	if next := condition + 1; w.InOrder && next < len(w.Progress) && w.tracker(next) != nil {
		w.tracker(next).restart(now)
	}
}

// enough reports whether the conditions that are met end the wait, given that one is.
func (w *Matcher) enough() bool {
	met := 0
	for i := range w.Progress {
		if w.Met(i) {
			met++
		}
	}
	return met == len(w.Progress) || w.Need > 0 && met >= w.Need
}

// Due returns when a clock runs out unless a message comes first, or 0 if none runs.
func (w *Matcher) Due() time.Duration {
	due, _ := w.nextClock()
	return due
}

func (w *Matcher) nextClock() (due time.Duration, condition int) {
	if w.overTime == nil || !w.overTime.listening {
		return 0, 0
	}
	turn := w.turn()
	for i, t := range w.trackers {
		if at := t.due(); i <= turn && at != 0 && (due == 0 || at < due) {
			due, condition = at, i
		}
	}
	return due, condition
}

// Elapse runs out the clock that is [Matcher.Due].
func (w *Matcher) Elapse() Result {
	due, condition := w.nextClock()
	r := Result{Condition: condition, Step: Met}
	if match := w.tracker(condition).runOut(); w.Mode == wire.AllOf {
		w.settle(due, condition, match, &r)
	} else {
		r.Match = match
	}
	r.Complete = w.enough()
	return r
}

// Size counts the bytes of an all_of's matches, and of all that is remembered for each class.
func (w *Matcher) Size() (matches, classes int64) {
	for i, p := range w.Progress {
		if w.tracker(i) == nil { // or else it is one of the tracker's
			matches += int64(p.Match.Size())
		}
	}
	for _, t := range w.trackers {
		classes += t.size()
	}
	return matches, classes + int64(len(w.Memory()))
}

// Release lets go of what is remembered for each class, once the wait has ended.
func (w *Matcher) Release() {
	for _, t := range w.trackers {
		t.release()
	}
	w.overTime = nil
}
