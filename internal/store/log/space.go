package log

// Queues stop short of a full disk, so that keys can still be written and the log
// still compacted. What they leave is an eighth of the log's room, and this much
// more, or on a very small disk a quarter more.
const spaceToCompact = 2 * segmentSize

// smallQueue is how much a queue may hold even when the others have stopped, so
// that one whose reader keeps up goes on.
const smallQueue = 64 << 10

// space is what the writer knows of the disk's free space.
type space struct {
	measuredAt int64 // tail.total when it last asked
	tight      bool  // compaction must not wait until half of the log is garbage
}

// measureSpace asks the disk, at a tick or after a chunk's worth of writing.
func (w *writer) measureSpace(tick bool) {
	if !tick && w.tail.total-w.measuredAt < chunkSize {
		return
	}
	w.measuredAt = w.tail.total
	free, err := w.dir.disk.Free(w.dir.name)
	if err != nil {
		return // then only a failed write shows that it is full
	}
	free -= max(0, w.wantedReserve()-w.reserved)
	size, live, _ := w.index.totals()
	room := free + size
	w.tight = free < spaceToCompact
	left := room - room/8 - min(room/4, spaceToCompact) - live
	if before := w.spaceForQueues.Swap(left); before > 0 && left <= 0 && live > smallQueue {
		w.logger.Warn("the disk of data_dir is nearly full, so long queues take no more messages", "free_bytes", free)
	}
}

// OutOfSpace reports whether the queue should take no more, because the disk is nearly full.
func (q *Queue) OutOfSpace() bool {
	return q.log.spaceForQueues.Load() <= q.log.unwritten.Load() && q.Bytes() > smallQueue
}
