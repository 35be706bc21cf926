package log

// A QueueID names a queue. The caller chooses it.
type QueueID uint64

// A Queue is a row of messages on disk, numbered from 1. Only Read does I/O.
type Queue struct {
	log *Log
	id  QueueID

	// The log's lock guards the rest.
	live      runs
	next      uint64
	unwritten uint64 // entries from here on are in the log's memory
	length    int
	bytes     int64
	dropped   bool
	sizes     sizeWindow
	cursor    cursor
}

// NewQueue returns an empty queue, and writes nothing. No other queue may have
// this id, unless it was dropped.
func (l *Log) NewQueue(id QueueID) *Queue {
	return &Queue{log: l, id: id, next: 1, unwritten: 1, sizes: sizeWindow{first: 1}}
}

// Next returns the index that the next entry gets. A restart keeps it if the queue has entries.
func (q *Queue) Next() uint64 {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	return q.next
}

// SkipTo makes the next entry's index at least this, so that an owner can keep
// its numbers rising through a restart. No entry of q may be on its way to disk.
func (q *Queue) SkipTo(index uint64) {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	if index <= q.next {
		return
	}
	q.next, q.unwritten = index, index
	if q.length == 0 {
		q.sizes.forgetBefore(index)
	}
}

// Len returns the number of entries.
func (q *Queue) Len() int {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	return q.length
}

// Bytes returns the size of the entries' messages. An entry that is removed
// without having been read, from far down a long queue, counts as one of mean size.
func (q *Queue) Bytes() int64 {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	return q.bytes
}

func (q *Queue) add(size int64) (index uint64) {
	index = q.next
	q.next++
	q.live.add(run{first: index, end: q.next})
	if q.length < sizesKeptUnread {
		q.sizes.set(index, size)
	}
	q.length++
	q.grow(size)
	return index
}

func (q *Queue) remove(index uint64) (size int64, found bool) {
	if q.live.holding(index) == nil {
		return 0, false
	}
	size, known := q.sizes.get(index)
	if !known || q.length == 1 {
		size = q.bytes / int64(q.length)
	}
	size = min(size, q.bytes)
	q.live.remove(index, 0)
	q.length--
	q.grow(-size)
	if q.length == 0 {
		q.sizes.forgetBefore(q.next)
	} else {
		q.sizes.forgetBefore(q.live[0].first)
	}
	return size, true
}

func (q *Queue) drop() (size int64) {
	size = q.bytes
	q.grow(-size)
	q.live = nil
	q.length = 0
	q.sizes = sizeWindow{}
	q.dropped = true
	return size
}

func (q *Queue) grow(size int64) {
	q.bytes += size
	q.log.sumOfQueues += size
}

// How many sizes a queue remembers: of entries as they come, and of those that were read.
const (
	sizesKeptUnread = 256
	sizesKeptRead   = 1 << 17
)

// A sizeWindow has the sizes of a queue's oldest entries, since a removal must
// know how much it frees without reading the disk.
type sizeWindow struct {
	first uint64   // the queue's oldest index, or its next
	sizes []uint32 // each one more than the size, and 0 where that is unknown
}

func (w *sizeWindow) end() uint64 { return w.first + uint64(len(w.sizes)) }

func (w *sizeWindow) get(index uint64) (size int64, known bool) {
	if index < w.first || index >= w.end() {
		return 0, false
	}
	size = int64(w.sizes[index-w.first]) - 1
	return size, size >= 0
}

func (w *sizeWindow) set(index uint64, size int64) {
	if index < w.first || index-w.first >= sizesKeptRead {
		return
	}
	for w.end() <= index {
		w.sizes = append(w.sizes, 0)
	}
	w.sizes[index-w.first] = uint32(size + 1)
}

func (w *sizeWindow) forgetBefore(index uint64) {
	switch {
	case index < w.end():
		w.sizes = w.sizes[index-w.first:]
	case len(w.sizes) == 1 && cap(w.sizes) <= sizesKeptUnread: // one message at a time allocates nothing
		w.sizes = w.sizes[:0]
	default:
		w.sizes = nil
	}
	w.first = index
}
