package log

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"slices"
)

// An Item is an entry that was read. Its slices are the caller's.
type Item struct {
	Index         uint64
	Note, Message []byte
	// Lost says that damage took the message. The entry stays until it is removed.
	Lost bool
}

// A cursor is where a queue was last read, so that the next read goes on from there.
type cursor struct {
	segment uint64
	start   int64 // of the run
	index   uint64
	offset  int64
}

// A reading is the result of a Read, as it gathers.
type reading struct {
	items      []Item
	next       uint64
	countLeft  int
	bytesLeft  int64
	overflowed bool
	salvages   int
}

func (r *reading) full() bool { return r.overflowed || len(r.items) > 0 && r.countLeft <= 0 }

// takes reports whether a message fits. The first always does, and none after one that did not.
func (r *reading) takes(m *Message) bool {
	r.overflowed = r.full() || len(r.items) > 0 && m.size() > r.bytesLeft
	return !r.overflowed
}

func (r *reading) add(item Item, m *Message) {
	r.items, r.next = append(r.items, item), item.Index+1
	r.countLeft--
	r.bytesLeft -= m.size()
}

// addLost adds an entry whose message damage took.
func (r *reading) addLost() { r.add(Item{Index: r.next, Lost: true}, &Message{}) }

// maxSalvages is how often one Read mends a segment before it takes the disk for failing.
const maxSalvages = 16

func newItem(e *entry, m *Message) Item {
	whole := slices.Concat(e.note, m.Head, m.Shared, m.Tail)
	return Item{Index: e.index, Note: whole[:len(e.note):len(e.note)], Message: whole[len(e.note):]}
}

// Read returns the entries from this index on, in order: as many as both limits
// allow, but at least one if there is one. It may wait for the disk.
func (q *Queue) Read(from uint64, maxCount, maxBytes int) ([]Item, error) {
	for {
		r := reading{next: from, countLeft: maxCount, bytesLeft: int64(maxBytes)}
		for more := true; more && !r.full(); {
			var err error
			more, err = q.readSome(&r)
			if err != nil {
				return nil, fmt.Errorf("reading a queue from data_dir: %w", err)
			}
		}
		found := len(r.items)
		if items := q.keepLive(r.items); len(items) > 0 || found == 0 {
			return items, nil
		}
	}
}

// keepLive leaves out what was removed while it was being read, and notes the sizes of the rest.
func (q *Queue) keepLive(items []Item) []Item {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	items = slices.DeleteFunc(items, func(item Item) bool { return q.live.holding(item.Index) == nil })
	for _, item := range items {
		if !item.Lost {
			q.sizes.set(item.Index, int64(len(item.Message)))
		}
	}
	return items
}

// readSome reads from one place, and reports whether there may be more.
func (q *Queue) readSome(r *reading) (more bool, err error) {
	if q.log.journal != nil {
		q.readJournaled(r)
		return false, nil
	}
	l := q.log
	l.mu.Lock()
	i := q.live.from(r.next)
	if i == len(q.live) {
		l.mu.Unlock()
		return false, nil
	}
	r.next = max(r.next, q.live[i].first)
	if r.next >= q.unwritten {
		q.readUnwrittenAndUnlock(r)
		return false, nil
	}
	end, at := min(q.live[i].end, q.unwritten), q.cursor
	l.mu.Unlock()

	index := r.next
	found, size, ok := l.index.locate(q.id, index)
	if !ok {
		return true, q.explainMissing(index)
	}
	found.end = min(found.end, end)
	if at.segment != found.segment.number || at.start != found.start || at.index > index {
		at = cursor{segment: found.segment.number, start: found.start, offset: found.start}
	}
	err = q.readRun(r, found, size, &at)
	if errors.Is(err, fs.ErrNotExist) {
		if now, _, _ := l.index.locate(q.id, index); now.segment != found.segment {
			return true, nil // compaction has moved it
		}
	}
	if isDamage(err) && r.salvages < maxSalvages {
		r.salvages++
		return true, l.salvageSegment(found.segment.number)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	q.cursor = at
	return true, err
}

// explainMissing returns nil if an entry is not in the index because it has just been removed.
func (q *Queue) explainMissing(index uint64) error {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	if q.live.holding(index) != nil {
		return fmt.Errorf("two queues have the id %d", q.id)
	}
	return nil
}

// readUnwrittenAndUnlock finds entries under the log's lock, and copies them after it.
func (q *Queue) readUnwrittenAndUnlock(r *reading) {
	var entries []entry
	var messages []Message
	first := len(r.items)
	for _, ops := range [][]op{q.log.writing, q.log.next.ops} {
		for i := 0; i < len(ops) && !r.full(); i++ {
			o := &ops[i]
			for _, e := range o.entries {
				if e.queue != q || e.index < r.next || q.live.holding(e.index) == nil || !r.takes(&o.value) {
					continue
				}
				r.add(Item{Index: e.index}, &o.value)
				entries, messages = append(entries, e), append(messages, o.value)
			}
		}
	}
	q.log.mu.Unlock()
	for i := range entries {
		r.items[first+i] = newItem(&entries[i], &messages[i])
	}
}

// readRun reads a run's entries from r.next on, and skips the blocks that have none.
func (q *Queue) readRun(r *reading, from run, size int64, at *cursor) error {
	in, err := openScanner(q.log.dir, from.segment.number, size)
	if err != nil {
		return err
	}
	defer in.close()
	in.offset = at.offset
	for r.next < from.end && !r.full() {
		block := blockOf(in.offset)
		if skip := bits.TrailingZeros64(from.blocks >> block); skip > 0 && block+skip < blocksPerSegment {
			in.offset = q.log.index.blockStart(from.segment, block+skip)
		}
		if in.offset == size { // it stood where an opUnknown is
			r.addLost()
			continue
		}
		o, err := in.resume()
		if err == nil {
			err = q.readEntries(r, in, o, from.end, at)
		}
		if err != nil {
			return in.blame(err)
		}
	}
	return nil
}

// readEntries takes those of an op that are the queue's next, up to the index end.
func (q *Queue) readEntries(r *reading, in *scanner, o *op, end uint64, at *cursor) error {
	for i := range o.entries {
		e := &o.entries[i]
		if e.id != q.id || e.index >= end {
			continue
		}
		for r.next < e.index && !r.full() { // they stood where an opUnknown is
			r.addLost()
		}
		if e.index != r.next || r.full() {
			continue
		}
		if err := in.fillShared(o); err != nil {
			return err
		}
		if o.lost {
			r.addLost()
		} else if r.takes(&o.value) {
			r.add(newItem(e, &o.value), &o.value)
		}
		at.index, at.offset = e.index, o.at
	}
	return nil
}
