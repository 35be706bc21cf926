package log

// The reserve is as large as the log, in steps, up to what it takes to write
// all that is held and then copy one segment.
const (
	reserveStep = 256 << 10
	maxReserve  = maxUnwritten + 2*segmentSize
)

// A reserve is disk space that is kept for the day when the disk is full. A log
// frees space only by writing: first the removals, and then what it must keep.
type reserve struct {
	reserved int64
	owed     int64 // what was released; nothing new is written until it is back
	stuck    bool  // it could not grow, and is left alone until the next tick
}

func (w *writer) wantedReserve() int64 {
	size, _, _ := w.index.totals()
	if size < blockSize {
		return 0
	}
	return min(size+reserveStep-size%reserveStep, maxReserve)
}

func (w *writer) growReserve() {
	if w.through != 0 || w.stuck || w.reserved == maxReserve {
		return
	}
	wanted := w.wantedReserve()
	for w.reserved < wanted && !w.stuck {
		w.stuck = w.dir.disk.Reserve(w.dir.Path(reserveName), w.reserved+reserveStep) != nil
		if !w.stuck {
			w.reserved += reserveStep
		}
	}
	if w.owed > 0 && w.reserved >= min(w.owed, wanted) {
		w.owed = 0
		w.retrySoon = true
		w.wake.Raise()
	}
}

func (w *writer) releaseReserve() {
	w.dir.DropReserve()
	w.owed, w.reserved = max(w.owed, w.reserved), 0
}

// reclaim spends the reserve, if the disk is full and that would free space:
// on writing what is held, if its removals pay for it, and on compacting.
func (w *writer) reclaim() {
	if w.through != 0 || !isFull(w.failed) {
		return
	}
	w.hold()
	freed := w.freedByHeld()
	hasGarbage := w.worthReclaiming(0, 1) || len(w.index.segments) > 1 && w.index.segments[0].liveBytes() == 0
	if !hasGarbage && (freed < w.unwritten.Load() || !w.worthReclaiming(freed, 1) && freed < segmentSize) {
		return
	}
	w.releaseReserve()
	if !hasGarbage {
		_ = w.appendTaken() // the disk counts as failing until the reserve is back
		w.job.mended = len(w.writing) == 0
	}
	if w.index.head().size > stampOpSize && w.tail.trim() == nil {
		_ = w.tail.startSegment() // without it, the older segments can still go
	}
	w.through = w.index.head().number
	w.submit()
}

// worthReclaiming reports whether compacting would free enough to be worth
// copying all the rest: a sixteenth of the log, or that divided by lenience.
func (w *writer) worthReclaiming(more, lenience int64) bool {
	size, live, _ := w.index.totals()
	return size-live+more >= max(size/16, 16<<10)/lenience
}

// freedByHeld returns about how much the changes that are held would make garbage.
func (w *writer) freedByHeld() (freed int64) {
	for i := range w.writing {
		switch o := &w.writing[i]; o.kind {
		case opRemove, opDrop:
			freed += o.size + int64(o.count)*entryOverhead
		case opPut, opDelete:
			freed += w.index.keys[w.index.hash(o.key)].length + w.tail.pieces.freedBy(o)
		}
	}
	return freed
}

func (w *writer) endReclaiming() {
	if w.through != 0 {
		w.stopCompacting()
		w.through, w.retrySoon = 0, true
		w.wake.Raise()
	}
}
