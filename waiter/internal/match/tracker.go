package match

import (
	"cmp"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A tracker judges one condition over time: for, from, silent, merge, or one that
// must hold together with others.
type tracker struct {
	*wire.Condition
	subjects
	merged  *merged // nil without merge
	stakes  *Stakes // nil if it is given every message that matters without them
	lasting int32   // subjects that outlast a gap: those primed, or heard by a silent
	staked  int32
	owner   int32
	follow  bool
}

// nobody is the subject of a silent condition until it has heard any.
const nobody = ""

func newTracker(c *wire.Condition, follow bool) *tracker {
	t := &tracker{Condition: c, subjects: newSubjects(), follow: follow}
	if c.Silent > 0 {
		t.move(t.add(nobody), running)
	}
	if c.Merge {
		t.merged = newMerged(len(c.Where) + len(c.From))
	}
	return t
}

// move puts a subject at the end of a phase's list, with the stake that the phase needs.
func (t *tracker) move(n int32, p phase) {
	t.subjects.move(n, p)
	t.setStake(&t.all[n].stake, t.all[n].name, p != idle && t.Silent == 0)
}

// size counts the bytes of all that is remembered for each class.
func (t *tracker) size() int64 {
	size := t.bytes + stakeBytes*int64(t.staked)
	if t.merged != nil {
		size += t.merged.bytes
	}
	return size
}

// A hearing is what one message says of a subject.
type hearing struct {
	at            time.Duration
	passes, fails bool // where; neither, if it passes but does not count
	primes        bool // it passes from
	mayPass       bool // a merge has lost track of a field, and no other fails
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
	if !h.primes {
		return step
	}
	if isNew := t.prime(name); isNew {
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
	if h.mayPass && !h.passes && !h.stored { // to ignore it could make a silence of a gap
		return t.hearPerhaps(cmp.Or(n, t.find(nobody)), h.at)
	}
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

// hearPerhaps starts a subject's silence again, but makes no new subject.
func (t *tracker) hearPerhaps(n int32, now time.Duration) Step {
	if n == 0 {
		return Nothing
	}
	t.all[n].since = now
	t.move(n, running)
	t.keep(n, nil)
	return Heard
}

// prime records that a subject has passed from, and reports whether that is news.
func (t *tracker) prime(name string) (isNew bool) {
	n := t.find(name)
	if n == 0 {
		n = t.add(name)
	}
	if t.all[n].primed {
		return false
	}
	t.all[n].primed = true
	t.lasting++
	return true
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
	t.setStake(&t.all[n].stake, t.all[n].name, false)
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

// dropUncertain gives up whatever a missed message could have changed.
func (t *tracker) dropUncertain() {
	t.markAllUncertain()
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
	hidden := func(name string) bool {
		classes := classesOf(name)
		return len(Receivable(g, classes)) < len(classes)
	}
	if t.forgetFields(hidden) {
		t.merged.markUnseenUncertain()
	}
	for p := range vacant {
		for n := range t.in(p) {
			if hidden(t.all[n].name) {
				t.forget(n)
				lost = true
			}
		}
	}
	return lost
}
