package match

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A tracker judges one condition over time: for, from, silent, or one that must
// hold together with others.
type tracker struct {
	*wire.Condition
	subjects
	follow  bool
	lasting int // subjects that outlast a gap: those primed, or heard by a silent
}

// nobody is the subject of a silent condition until it has heard any.
const nobody = ""

func newTracker(c *wire.Condition, follow bool) *tracker {
	t := &tracker{Condition: c, subjects: newSubjects(), follow: follow}
	if c.Silent > 0 {
		t.move(t.add(nobody), running)
	}
	return t
}

// A hearing is what one message says of a subject.
type hearing struct {
	at            time.Duration
	passes, fails bool // where; neither, if it passes but does not count
	primes        bool // it passes from
	stored, plain bool
}

// hear calls keep if it may have to report this message later.
func (t *tracker) hear(name string, h hearing, keep func() *wire.Match) (step Step) {
	if t.Silent > 0 {
		return t.hearAlive(name, h)
	}
	n := t.find(name)
	// A stored message that passes from may be the very one that primed the subject.
	itself := h.stored && h.primes
	ready := t.From == nil || t.all[n].primed && !itself
	switch {
	case h.passes && ready:
		if n == 0 {
			n = t.add(name)
		}
		t.all[n].plain = h.plain
		step = t.hearPassing(n, h.at, keep)
	case h.fails && n != 0 && t.all[n].phase != idle:
		if t.all[n].phase == running || t.Together {
			step = SetBack
		}
		t.reset(n)
	}
	if h.primes {
		t.prime(name)
		step = max(step, Primed)
	}
	return step
}

func (t *tracker) hearPassing(n int32, now time.Duration, keep func() *wire.Match) Step {
	switch s := &t.all[n]; {
	case s.phase == idle && t.For > 0:
		s.since = now
		t.move(n, running)
		t.keep(n, keep())
		return Started
	case s.phase == idle:
		if t.Together {
			t.keep(n, keep())
		}
		t.meet(n)
		return Met
	case s.phase == holding && !t.Together:
		return Nothing // a follow has reported this episode
	case s.phase == holding:
		t.move(n, holding)
	}
	t.keep(n, keep())
	return Continued
}

func (t *tracker) hearAlive(name string, h hearing) Step {
	n := t.find(name)
	if !h.passes || h.stored && n != 0 { // a replay is no new sign of life
		return Nothing
	}
	if n == 0 {
		if unheard := t.find(nobody); unheard != 0 {
			t.remove(unheard)
		}
		n = t.add(name)
		t.lasting++
	}
	t.all[n].since, t.all[n].plain = h.at, h.plain
	t.move(n, running)
	t.keep(n, nil)
	return Heard
}

func (t *tracker) prime(name string) {
	n := t.find(name)
	if n == 0 {
		n = t.add(name)
	}
	if !t.all[n].primed {
		t.all[n].primed = true
		t.lasting++
	}
}

// meet ends a subject's episode.
func (t *tracker) meet(n int32) {
	switch {
	case t.Together:
		t.move(n, holding)
	case t.follow && t.From == nil && t.For > 0: // it must fail where first
		t.move(n, holding)
		t.keep(n, nil)
	case t.follow: // it must pass from, or be heard, first
		t.forget(n)
	default:
		t.reset(n)
	}
}

// reset leaves of a subject only that it has passed from.
func (t *tracker) reset(n int32) {
	if !t.all[n].primed {
		t.forget(n)
		return
	}
	t.move(n, idle)
	t.keep(n, nil)
}

func (t *tracker) forget(n int32) {
	if s := &t.all[n]; s.primed || t.Silent > 0 && s.name != nobody {
		t.lasting--
	}
	t.remove(n)
}

// due returns when the first clock runs out, or 0.
func (t *tracker) due() time.Duration {
	if n := t.first(running); n != 0 {
		return t.all[n].since + t.For + t.Silent
	}
	return 0
}

// runOut returns the match of the subject whose clock is due.
func (t *tracker) runOut() *wire.Match {
	n := t.first(running)
	if s := &t.all[n]; t.Silent > 0 {
		t.keep(n, &wire.Match{Value: wire.ValueOf(nil, false), Classes: classesOf(s.name), Plain: s.plain})
	}
	match := t.all[n].latest
	t.meet(n)
	t.shrink()
	return match
}

// holder returns the latest match by which the condition holds, or nil.
func (t *tracker) holder() *wire.Match { return t.all[t.last(holding)].latest }

// restart sets every clock back to now.
func (t *tracker) restart(now time.Duration) {
	for n := range t.in(running) {
		t.all[n].since = now
	}
}

// doubt gives up whatever a missed message could have changed.
func (t *tracker) doubt() {
	if t.Silent > 0 {
		for n := range t.in(holding) {
			t.move(n, running)
			t.keep(n, nil)
		}
		return
	}
	for _, p := range []phase{running, holding} {
		for n := range t.in(p) {
			t.reset(n)
		}
	}
}

// forgetUnless keeps the subjects that g may receive, and reports whether there were others.
func (t *tracker) forgetUnless(g Grants) (lost bool) {
	for p := range vacant {
		for n := range t.in(p) {
			if classes := classesOf(t.all[n].name); len(Receivable(g, classes)) < len(classes) {
				t.forget(n)
				lost = true
			}
		}
	}
	return lost
}
