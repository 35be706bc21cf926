package match

// This file is about time in which a wait could not hear, and which therefore
// proves nothing.

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Listen says that no message is missed from now on, which starts the clocks.
func (w *Matcher) Listen(now time.Duration) {
	if w.overTime == nil || w.overTime.listening {
		return
	}
	w.overTime.listening = true
	for _, t := range w.trackers {
		t.restart(now)
	}
}

// Miss says that messages may be missed until the next Listen. What from has
// seen and silent has heard stays; for, together and merge start from nothing.
func (w *Matcher) Miss() {
	if w.overTime != nil {
		w.overTime.listening = false
	}
	for _, t := range w.trackers {
		t.dropUncertain()
	}
	for i := 0; w.Together && i < len(w.Progress); i++ {
		w.Progress[i].Match = nil
	}
}

// Regrant forgets the classes that the wait can hear no more. It reports false
// if a silent condition has lost any, since that would pass for a silence.
func (w *Matcher) Regrant(g Grants) bool {
	for i, t := range w.trackers {
		lost := t.forgetUnless(g)
		if t.Silent > 0 && (lost || !allWaitable(g, t.Condition)) {
			return false
		}
		if t.Together {
			w.Progress[i].Match = t.holder()
		}
	}
	return true
}

func allWaitable(g Grants, c *wire.Condition) bool {
	for _, f := range c.Filters {
		if !g.MayWait(f) {
			return false
		}
	}
	return true
}

// Memory returns what from and silent keep through a restart. It only ever grows
// at its end, so the result stays as it is.
//
// It is stored, so its format lasts. Each record is two unsigned varints and a
// subject's name: the condition's index times two, plus one for a plain publish;
// and the name's length.
func (w *Matcher) Memory() []byte {
	if w.overTime == nil {
		return nil
	}
	return slices.Clip(w.overTime.memory)
}

func (o *overTime) memorize(condition int, name string, plain bool) {
	head := uint64(2 * condition)
	if plain {
		head++
	}
	o.memory = append(binary.AppendUvarint(binary.AppendUvarint(o.memory, head), uint64(len(name))), name...)
}

// Lasting returns the progress that is stored with [Matcher.Memory].
func (w *Matcher) Lasting() []wire.Progress {
	if w.Together {
		return nil
	}
	return slices.Clone(w.Progress)
}

// Recall gives a new wait what was stored of it.
func (w *Matcher) Recall(progress []wire.Progress, memory []byte) {
	copy(w.Progress, progress)
	if w.overTime == nil {
		return
	}
	for i, t := range w.trackers {
		if w.Settled(i) {
			w.overTime.trackers[i] = nil
		} else {
			t.markAllUncertain()
		}
	}
	in := varint.Reader{Rest: memory}
	for len(in.Rest) > 0 {
		head, name := in.Number(), string(in.Counted())
		if in.Short || head/2 >= uint64(len(w.Conditions)) {
			return // the store's checksums leave this to a fault of our own
		}
		condition := int(head / 2)
		plain := head%2 == 1
		if t := w.tracker(condition); t != nil {
			t.hear(name, hearing{passes: t.Silent > 0, primes: t.From != nil, plain: plain}, nil)
			w.overTime.memorize(condition, name, plain)
		}
	}
}
