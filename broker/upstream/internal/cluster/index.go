package cluster

// This file knows which frame has each record, so that the stream's oldest can be removed.

import (
	"container/list"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/store"
)

const (
	// frameWeight is what a frame costs beside its bytes: a takeover has to fetch each.
	frameWeight = 1 << 10
	// slack is how much the stream may hold beyond twice its records.
	slack = 1 << 20
	// leastCopied is how much one frame copies forward, if it is smaller itself.
	leastCopied = 128 << 10
)

// An index is the records that count, oldest frame first. The stream shrinks from its
// start, so a deletion is never copied: whatever it deleted has gone before it.
type index struct {
	byKey   map[string]*list.Element
	order   list.List // of *record
	live    int       // bytes
	written int64     // the weight of all frames so far
}

type record struct {
	store.Change
	frame  uint64 // its first message
	offset int64  // index.written before that
}

func sizeOf(c store.Change) int { return len(c.Key) + len(c.Value) + 4 }

func newIndex() *index { return &index{byKey: map[string]*list.Element{}} }

// frame returns the frame that is to start at a message, and the oldest that counts once it is stored.
func (x *index) frame(start uint64, changes []store.Change) (frame []byte, first uint64) {
	size := 0
	for _, c := range changes {
		size += sizeOf(c)
	}
	changes = slices.Concat(x.toCopy(size), changes)
	frame = make([]byte, 0, size)
	for _, c := range changes {
		frame = appendChange(frame, c)
	}
	x.add(start, changes)
	if oldest := x.order.Front(); oldest != nil {
		return frame, oldest.Value.(*record).frame
	}
	return frame, start
}

// add applies a frame's changes.
func (x *index) add(frame uint64, changes []store.Change) {
	offset := x.written
	x.written += frameWeight
	for _, c := range changes {
		x.written += int64(sizeOf(c))
		if old := x.byKey[c.Key]; old != nil {
			x.live -= sizeOf(x.order.Remove(old).(*record).Change)
			delete(x.byKey, c.Key)
		}
		if !c.Deleted {
			x.live += sizeOf(c)
			x.byKey[c.Key] = x.order.PushBack(&record{c, frame, offset})
		}
	}
}

// toCopy returns the oldest records, if too much behind them no longer counts. They
// go in front of the next frame's own changes, which take size bytes.
func (x *index) toCopy(size int) (oldest []store.Change) {
	budget := max(leastCopied, 2*size)
	for e := x.order.Front(); e != nil && budget > 0; e = e.Next() {
		r := e.Value.(*record)
		if len(oldest) == 0 && x.written-r.offset <= 2*int64(x.live)+slack {
			break
		}
		oldest = append(oldest, r.Change)
		budget -= sizeOf(r.Change)
	}
	return oldest
}

func (x *index) values() map[string][]byte {
	values := make(map[string][]byte, len(x.byKey))
	for key, e := range x.byKey {
		values[key] = e.Value.(*record).Value
	}
	return values
}
