package log

import (
	"bytes"
	"maps"
	"slices"
)

// compaction is the writer's state as it empties the oldest segment, a step at a time.
type compaction struct {
	source       *scanner         // of the oldest segment, while it is being copied
	shared       map[int64][]byte // its shared parts that were copied, by their offset
	through      uint64           // segments before this are compacted even if little is gained
	paused       bool             // until the next tick, after an error
	complained   bool
	lastSurveyed uint64
}

// compact copies about budget bytes out of the oldest segment, and reports
// whether there is more to do. It lets the log grow to twice what counts, so
// that a byte is copied at most about once for each byte that is written.
func (w *writer) compact(budget int64) (more bool) {
	if w.paused || w.failed != nil && w.through == 0 || !w.compactionIsDue() {
		w.endReclaiming()
		return false
	}
	err := w.compactOldest(budget)
	if isDamage(err) {
		w.stopCompacting()
		if err = w.salvageSegment(w.index.segments[0].number); err == nil {
			err = w.compactOldest(budget)
		}
	}
	w.submit()
	w.publishQueued()
	if err != nil {
		w.stopCompacting()
		w.paused = true
		if !w.complained {
			w.logger.Warn("data_dir cannot be compacted for now, so it may grow", "error", err)
		}
	}
	w.complained = err != nil
	return true
}

func (w *writer) compactionIsDue() bool {
	oldest := w.index.segments[0]
	if oldest == w.index.head() {
		return false
	}
	if w.through != 0 {
		return oldest.number < w.through && (oldest.liveBytes() == 0 || w.worthReclaiming(0, 2))
	}
	size, live, _ := w.index.totals()
	return w.source != nil || oldest.liveBytes() < blockSize || size > 2*live+2*segmentSize ||
		w.tight && w.worthReclaiming(0, 1)
}

func (w *writer) compactOldest(budget int64) (err error) {
	oldest := w.index.segments[0]
	for copied := int64(0); oldest.keyBytes > 0 || oldest.entries > 0; copied += chunkSize {
		if copied >= budget {
			return nil
		}
		if w.source == nil {
			w.source, err = openScanner(w.dir, oldest.number, oldest.size)
			if err != nil {
				return err
			}
			w.shared = map[int64][]byte{}
		}
		if w.source.offset == oldest.size {
			if err := w.moveUnknown(oldest); err != nil {
				return err
			}
			break
		}
		moves, err := w.collectMoves(oldest)
		if err != nil {
			return w.source.blame(err)
		}
		if _, err := w.tail.appendAll(moves); err != nil {
			return err
		}
	}
	w.stopCompacting()
	return w.retireOldest()
}

func (w *writer) stopCompacting() {
	if w.source != nil {
		w.source.close()
		w.source, w.shared = nil, nil
	}
}

// collectMoves reads on, and returns one batch of copies of what still counts.
func (w *writer) collectMoves(from *segment) (moves []op, err error) {
	queues := map[QueueID]bool{}
	for start, size := w.source.offset, int64(0); size < chunkSize && w.source.offset-start < 4*chunkSize; {
		if w.source.offset == from.size {
			break
		}
		o, err := w.source.next()
		if err != nil {
			return nil, err
		}
		move := op{kind: o.kind, key: o.key, more: true}
		for _, e := range o.entries {
			if w.index.holdsEntry(from, o.at, &e) {
				move.entries = append(move.entries, entry{id: e.id, index: e.index, note: bytes.Clone(e.note)})
				queues[e.id] = true
			}
		}
		if len(move.entries) == 0 && (o.kind != opPut || !w.index.holdsKey(from, o)) {
			continue
		}
		move.value, err = w.copyValue(o)
		if err != nil {
			return nil, err
		}
		move.lost = o.lost
		moves, size = append(moves, move), size+o.length+opMemory
	}
	// A queue's later entries may have been removed, and their segments be the next to go.
	for _, id := range slices.Sorted(maps.Keys(queues)) {
		moves = append(moves, op{kind: opNext, id: id, index: w.index.queues[id].next, more: true})
	}
	if len(moves) > 0 {
		moves[len(moves)-1].more = false
	}
	return moves, nil
}

// moveUnknown deals with what the index still has in a segment that was read to
// its end, and so stood where an opUnknown is. Its entries move as lost ones.
func (w *writer) moveUnknown(from *segment) error {
	var moves []op
	for id, q := range w.index.queues {
		var entries []entry
		for _, r := range q.runs {
			for index := r.first; r.segment == from && index < r.end; index++ {
				entries = append(entries, entry{id: id, index: index})
			}
		}
		if entries != nil {
			moves = append(moves, op{kind: opAppend, lost: true, more: true, entries: entries})
			moves = append(moves, op{kind: opNext, id: id, index: q.next})
		}
	}
	if _, err := w.tail.appendAll(moves); err != nil {
		return err
	}
	w.index.mu.Lock()
	defer w.index.mu.Unlock()
	maps.DeleteFunc(w.index.keys, func(_ keyHash, place keyPlace) bool { return place.segment == from })
	from.keyBytes = 0
	return nil
}

// copyValue gives ops that shared a part the very same slice, so that they share it again.
func (w *writer) copyValue(o *op) (Message, error) {
	m := Message{Head: bytes.Clone(o.value.Head), Tail: bytes.Clone(o.value.Tail)}
	if o.sharedAt == 0 {
		m.Shared = bytes.Clone(o.value.Shared)
		if o.kind == opAppend && len(m.Shared) >= minShared && !o.lost {
			w.shared[o.at] = m.Shared
		}
		return m, nil
	}
	if w.shared[o.sharedAt] == nil {
		if err := w.source.fillShared(o); err != nil {
			return m, err
		}
		if o.lost {
			m.Shared = o.value.Shared
			return m, nil
		}
		w.shared[o.sharedAt] = o.value.Shared
	}
	m.Shared = w.shared[o.sharedAt]
	return m, nil
}

// retireOldest has the syncer remove a segment that nothing needs any more.
func (w *writer) retireOldest() error {
	number := w.index.segments[0].number
	if _, err := w.tail.appendChunk([]op{{kind: opOldest, index: number + 1}}); err != nil {
		return err
	}
	w.salvaging.Lock()
	w.index.mu.Lock()
	w.index.segments = slices.Delete(w.index.segments, 0, 1)
	w.index.mu.Unlock()
	w.salvaging.Unlock()
	w.job.changed, w.job.retired = true, []uint64{number}
	if w.through != 0 || w.tight { // the next step needs the room
		removed := newCommit()
		w.job.queued = removed
		w.submit()
		_ = removed.Wait() // if that failed, so will the next step
		w.measureSpace(true)
	}
	return nil
}
