package log

import (
	"cmp"
	"slices"
)

// survey reads through one segment whose shared messages have lost entries, to
// learn how much of it is still queued.
func (w *writer) survey() {
	unsure := func(g *segment) bool { return g.hasShared && g.needsSurvey && g.entries > 0 }
	i := slices.IndexFunc(w.index.segments, func(g *segment) bool { return unsure(g) && g.number > w.lastSurveyed })
	if i < 0 {
		i = slices.IndexFunc(w.index.segments, unsure)
	}
	if i < 0 {
		return
	}
	g := w.index.segments[i]
	w.lastSurveyed, g.needsSurvey = g.number, false
	switch queued, err := w.countQueued(g); {
	case err == nil: // or else the old bound stands
		g.surveyed = queued
		w.publishQueued()
	case isDamage(err):
		g.needsSurvey = w.salvageSegment(g.number) == nil
	}
}

func (w *writer) countQueued(g *segment) (queued int64, err error) {
	in, err := openScanner(w.dir, g.number, g.size)
	if err != nil {
		return 0, err
	}
	defer in.close()
	counted := map[int64]bool{} // the shared parts
	for in.offset < g.size {
		o, err := in.next()
		if err != nil {
			return 0, err
		}
		o.entries = slices.DeleteFunc(o.entries, func(e entry) bool { return !w.index.holdsEntry(g, o.at, &e) })
		if len(o.entries) == 0 {
			continue
		}
		queued += o.ownBytes()
		source := cmp.Or(o.sharedAt, o.at)
		if !counted[source] {
			queued += o.sharedSize()
		}
		if o.sharedSize() >= minShared {
			counted[source] = true
		}
	}
	return queued, nil
}

func (w *writer) publishQueued() {
	_, _, queued := w.index.totals()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queuedOnDisk = queued
}
