package log

import (
	"cmp"
	"slices"
	"time"
)

// retryEvery is how often a failing disk and the estimates are attended to.
const retryEvery = 500 * time.Millisecond

// maxSpareOps bounds the memory that a burst leaves behind.
const maxSpareOps = 4096

// A writer takes rounds from the log's memory and appends them to the log. Between
// them it compacts. It is one goroutine's own.
type writer struct {
	*Log
	tail      *appender
	syncer    *syncer
	prepare   func() error // makes the log writable; nil once it has
	eachRound func(Round) (k Key, value []byte, due bool)

	failed    error // why the last attempt to write did
	retrySoon bool  // room has been made
	heldBytes int64 // what was unwritten after it
	spare     []op  // the memory of the last round, for the one after this
	marked    position
	atTick    int64 // tail.total at the last tick
	job       job   // what the syncer has yet to hear

	joining joining // is shared with [Log.Together]

	compaction
	reserve
	space
}

func (w *writer) run() {
	ticker := time.NewTicker(retryEvery)
	defer ticker.Stop()
	for compacting := false; ; {
		if compacting {
			w.wake.Raise()
		}
		tick := false
		select {
		case <-w.wake:
		case <-ticker.C:
			tick = true
		}
		before := w.tail.total
		if last := w.writeRound(tick); last {
			w.stopCompacting()
			return
		}
		if w.prepare != nil {
			continue
		}
		if tick {
			w.housekeep()
		}
		w.measureSpace(tick)
		compacting = w.compact(max(chunkSize, 2*(w.tail.total-before)))
		w.growReserve()
	}
}

// writeRound writes all that has gathered, and passes it on to the syncer.
func (w *writer) writeRound(tick bool) (last bool) {
	tick, w.retrySoon = tick || w.retrySoon, false
	r, last := w.take(tick)
	w.job.turns = r.turns
	w.job.queued = r.queued
	w.job.last = last
	if w.worthTrying(tick || last || r.queued != nil) {
		w.flush(last)
	}
	if len(w.writing) > 0 && (last || r.queued != nil || w.unwritten.Load() > 2*w.heldBytes+chunkSize) {
		w.writeSavesAlone()
		if refused := w.hold(); refused { // there may be room for the saves that are left
			w.flush(false)
			w.writeSavesAlone()
		}
	}
	if w.syncDelay.Load() == 0 && len(w.writing) == 0 {
		w.job.applied, r.applied = r.applied, nil
	}
	r.applied.finish(cmp.Or(w.heldBecause(), w.unsyncedBecause()))
	w.markSynced()
	if last && w.prepare == nil {
		w.tail.outline.close(w.tail.end().offset)
	}
	w.submit()
	return last
}

// take moves the next round's ops behind those that are held.
func (w *writer) take(tick bool) (r round, last bool) {
	w.joining.open.Lock()
	defer w.joining.open.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.joining.join(w.next.ops)
	if k, value, due := w.eachRound(w.describeRound(tick)); due {
		w.push(op{kind: opPut, key: k, value: Message{Shared: value}})
	}
	r = w.next
	w.next, w.lastShared = round{}, nil
	if len(w.writing) > 0 {
		w.writing, w.spare = append(w.writing, r.ops...), nil
		return r, w.closed
	}
	if cap(w.spare) <= maxSpareOps {
		w.next.ops = w.spare
	}
	w.writing, w.spare = r.ops, r.ops[:0]
	return r, w.closed
}

func (w *writer) describeRound(tick bool) Round {
	return Round{
		Changes: len(w.next.ops) > 0,
		Synced:  slices.ContainsFunc(w.next.turns, func(t *turn) bool { return t.changes }),
		Tick:    tick,
		Probe:   tick && w.failed != nil && len(w.writing) == 0,
		Last:    w.closed,
		index:   w.index,
	}
}

// worthTrying spares a failing disk from being offered a long list for every publish.
func (w *writer) worthTrying(urgent bool) bool {
	return w.failed == nil || urgent || len(w.writing) < 256 && !w.Behind()
}

// flush writes what was taken. What it cannot write stays there.
func (w *writer) flush(last bool) {
	switch {
	case len(w.writing) == 0:
		return
	case last && isFull(w.failed):
		w.releaseReserve()
	case w.owed > 0 || w.through != 0:
		return
	}
	w.setFailed(w.appendTaken())
}

func (w *writer) appendTaken() error {
	if w.prepare != nil {
		if err := w.prepare(); err != nil {
			return err
		}
		w.prepare = nil
	}
	for len(w.writing) > 0 {
		n, err := w.tail.appendChunk(w.writing)
		if err != nil {
			return err
		}
		w.settle(n)
	}
	w.heldBytes = 0
	return nil
}

func (w *writer) setFailed(err error) {
	if err != nil || w.failed != nil {
		w.failed, w.job.mended = err, err == nil
		w.report(&w.writeFailure, err)
	}
}

// settle lets go of the first n ops that were taken, which the index now has.
func (w *writer) settle(n int) {
	_, _, queued := w.index.totals()
	w.job.changed = true
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range n {
		o := &w.writing[i]
		w.release(o)
		for _, e := range o.entries {
			e.queue.unwritten = e.index + 1
		}
		for s := o.save; s != nil; s = s.replaces {
			w.job.written = append(w.job.written, s.turn)
		}
	}
	clear(w.writing[:n])
	w.writing, w.queuedOnDisk = w.writing[n:], queued
}

// markSynced notes in the log how far it has been synced. That is how a start
// tells damage from a torn write. The note itself needs no sync.
func (w *writer) markSynced() {
	synced := w.syncer.position()
	if w.failed != nil || !w.marked.before(synced) {
		return
	}
	w.marked = synced
	w.tail.outline.synced.position = synced
	w.tail.outline.flush(w.tail.end().offset)
	mark := op{kind: opSynced, value: Message{Shared: stamp{w.tail.salt, synced}.encode()}}
	_, _ = w.tail.appendChunk([]op{mark}) // the next one says more
}

// submit tells the syncer what has happened since the last time.
func (w *writer) submit() {
	if w.prepare == nil {
		w.job.end, w.job.opened = w.tail.end(), w.tail.takeOpened()
	}
	w.job.err = w.heldBecause()
	w.syncer.submit(&w.job)
	w.job = job{}
}

// heldBecause returns why something that was taken is unwritten, if anything is.
func (w *writer) heldBecause() error {
	if len(w.writing) == 0 {
		return nil
	}
	return withoutPath(w.failed)
}

// unsyncedBecause returns why syncs fail, if they do. What is written may then
// stay unsynced for longer than [Options.Sync] allows.
func (w *writer) unsyncedBecause() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return withoutPath(w.syncFailure)
}

// housekeep does what can wait for a tick.
func (w *writer) housekeep() {
	if w.tail.total == w.atTick {
		w.tail.recent = nil
	}
	w.atTick = w.tail.total
	w.paused, w.stuck = false, false
	w.survey()
	w.reclaim()
}
