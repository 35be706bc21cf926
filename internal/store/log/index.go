package log

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// A segment is full at segmentSize, though a batch is never split. Its blocks
// let a reader pass over the parts where its queue has nothing.
const (
	blocksPerSegment = 64
	blockSize        = 64 << 10
	segmentSize      = blocksPerSegment * blockSize
)

func blockOf(offset int64) int { return int(min(offset/blockSize, blocksPerSegment-1)) }

// A segment is one file of the log, and how much of it still counts.
type segment struct {
	number      uint64
	size        int64
	blockStarts [blocksPerSegment]int64 // the offset of each block's first append

	keyBytes int64 // of the puts that are their keys' last
	entries  int64 // that are not removed
	// Two upper bounds on those entries' data. The sum counts a shared message for
	// each entry. The survey counts it once, but learns of removals only when the
	// segment is read through.
	entrySum, surveyed int64
	hasShared          bool
	needsSurvey        bool

	mended atomic.Bool // it was damaged while the log ran, so nothing more is added to it
}

func (g *segment) queuedBytes() int64 { return min(g.entrySum, g.surveyed) }

// entryOverhead is more than the log usually spends on an entry, beside its data.
const entryOverhead = 24

// liveBytes returns about how much compaction would have to copy.
func (g *segment) liveBytes() int64 { return g.keyBytes + g.queuedBytes() + g.entries*entryOverhead }

// A keyHash stands for a key, which may be long and is the caller's to keep.
// With 128 bits and secret seeds, no two keys have the same.
type keyHash [2]uint64

type keyPlace struct {
	segment    *segment
	at, length int64
}

type indexedQueue struct {
	runs  runs
	next  uint64
	bytes int64
}

// An index says where in the log each key and entry is. It follows from the
// log's ops alone, so it is built the same way at a start and while running.
//
// Only the writer changes it, and so reads it without the lock.
type index struct {
	mu       sync.Mutex
	segments []*segment // oldest first
	keys     map[keyHash]keyPlace
	queues   map[QueueID]*indexedQueue // those with entries
	counts   [256]int                  // of the keys in each space
	seeds    [2]maphash.Seed
}

func newIndex() *index {
	x := &index{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	x.reset()
	return x
}

func (x *index) reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments = nil
	x.keys = map[keyHash]keyPlace{}
	x.queues = map[QueueID]*indexedQueue{}
	clear(x.counts[:])
}

func (x *index) hash(k Key) keyHash {
	return keyHash{maphash.String(x.seeds[0], k.Name) + uint64(k.Space), maphash.String(x.seeds[1], k.Name)}
}

func (x *index) head() *segment { return x.segments[len(x.segments)-1] }

// totals returns the log's size, about how much of that counts, and the queues' part of it.
func (x *index) totals() (size, live, queued int64) {
	for _, g := range x.segments {
		size, live, queued = size+g.size, live+g.liveBytes(), queued+g.queuedBytes()
	}
	return size, live, queued
}

// locate returns the run that has an entry, and its segment's size.
func (x *index) locate(id QueueID, index uint64) (found run, size int64, ok bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.runOf(id, index); r != nil {
		return *r, r.segment.size, true
	}
	return run{}, 0, false
}

func (x *index) runOf(id QueueID, index uint64) *run {
	if q := x.queues[id]; q != nil {
		return q.runs.holding(index)
	}
	return nil
}

func (x *index) blockStart(g *segment, block int) int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return g.blockStarts[block]
}

// holdsEntry reports whether the op at this place is where an entry is now.
func (x *index) holdsEntry(g *segment, at int64, e *entry) bool {
	r := x.runOf(e.id, e.index)
	return r != nil && r.segment == g && r.start <= at // an earlier one was in a dropped queue of the same id
}

// holdsKey reports whether a put in g is its key's last.
func (x *index) holdsKey(g *segment, o *op) bool {
	place := x.keys[x.hash(o.key)]
	return place.segment == g && place.at == o.at
}

// apply takes in an op that stands at the end of the log.
func (x *index) apply(o *op) {
	g := x.head()
	g.size = o.at + o.length
	switch o.kind {
	case opPut, opDelete:
		x.setKey(g, o)
	case opAppend:
		x.addEntries(g, o)
	case opRemove:
		x.removeEntries(o)
	case opDrop:
		x.dropQueue(o.id)
	case opNext:
		if q := x.queues[o.id]; q != nil {
			q.next = max(q.next, o.index)
		}
	}
}

func (x *index) setKey(g *segment, o *op) {
	hash, before := x.hash(o.key), len(x.keys)
	if old, found := x.keys[hash]; found {
		old.segment.keyBytes -= old.length
	}
	if o.kind == opPut {
		x.keys[hash] = keyPlace{g, o.at, o.length}
		g.keyBytes += o.length
	} else {
		delete(x.keys, hash)
	}
	x.counts[o.key.Space] += len(x.keys) - before
}

func (x *index) addEntries(g *segment, o *op) {
	block := blockOf(o.at)
	if g.blockStarts[block] == 0 {
		g.blockStarts[block] = o.at
	}
	size := int64(len(o.value.Head)+len(o.value.Tail)) + o.sharedSize()
	g.surveyed += o.ownBytes()
	if o.sharedAt == 0 {
		g.surveyed += o.sharedSize()
	} else {
		g.needsSurvey = true // the last may have found the shared part unused, and left it out
	}
	g.hasShared = g.hasShared || o.sharedAt != 0 || len(o.entries) > 1
	for i := range o.entries {
		e := &o.entries[i]
		q := x.queues[e.id]
		if q == nil {
			q = &indexedQueue{}
			x.queues[e.id] = q
		}
		bytes := size + int64(len(e.note))
		moved := e.index < q.next && q.take(e.index, bytes)
		if !moved {
			q.bytes += size
		}
		q.runs.add(run{first: e.index, end: e.index + 1, bytes: bytes, segment: g, start: o.at, blocks: 1 << block})
		q.next = max(q.next, e.index+1)
		g.entries++
		g.entrySum += bytes
	}
}

// take removes an entry from its segment, and reports whether it was there.
func (q *indexedQueue) take(index uint64, size int64) bool {
	r := q.runs.holding(index)
	if r == nil {
		return false
	}
	g := r.segment
	g.lose(1, q.runs.remove(index, size))
	return true
}

func (g *segment) lose(entries, bytes int64) {
	g.entries -= entries
	g.entrySum -= bytes
	g.needsSurvey = true
}

func (x *index) removeEntries(o *op) {
	q := x.queues[o.id]
	if q == nil {
		return // they were in segments that are gone
	}
	left := o.size
	for i := range o.count {
		size := left / int64(o.count-i)
		left -= size
		if q.take(o.index+i, size) {
			q.bytes = max(0, q.bytes-size)
		}
	}
	if len(q.runs) == 0 {
		delete(x.queues, o.id)
	}
}

func (x *index) dropQueue(id QueueID) {
	if q := x.queues[id]; q != nil {
		for _, r := range q.runs {
			r.segment.lose(int64(r.end-r.first), r.bytes)
		}
		delete(x.queues, id)
	}
}
