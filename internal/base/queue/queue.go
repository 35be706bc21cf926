// Package queue hands work from one goroutine to another, in order.
package queue

import (
	"context"
	"math"
	"sync"
)

// NoLimit is for a queue whose owner bounds it, and says how.
const NoLimit = math.MaxInt

// A Queue holds items up to a limit on the sum of their sizes, in a unit that its
// owner chooses. An empty queue takes an item of any size, and keeps no memory.
//
// It is safe for concurrent use, but only one goroutine at a time may wait for items.
type Queue[T any] struct {
	limit int
	added Signal

	mu      sync.Mutex
	entries []entry[T]
	size    int
	freed   chan struct{} // closed when an item is taken; nil unless an Add waits
}

type entry[T any] struct {
	item T
	size int
}

// New returns an empty queue.
func New[T any](limit int) *Queue[T] { return &Queue[T]{limit: limit, added: NewSignal()} }

// TryAdd reports false, and adds nothing, if the item would pass the limit.
func (q *Queue[T]) TryAdd(item T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.fits(size) {
		return false
	}
	q.add(item, size)
	return true
}

// Add waits for room. It reports false, and adds nothing, if ctx ends first.
func (q *Queue[T]) Add(ctx context.Context, item T, size int) bool {
	q.mu.Lock()
	for !q.fits(size) {
		if q.freed == nil {
			q.freed = make(chan struct{})
		}
		freed := q.freed
		q.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return false
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	q.add(item, size)
	return true
}

// Force adds an item that may be neither dropped nor delayed. It reports whether
// the item was within the limit, so that the caller can stop its source if not.
func (q *Queue[T]) Force(item T, size int) (fitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fitted = q.fits(size)
	q.add(item, size)
	return fitted
}

func (q *Queue[T]) fits(size int) bool { return len(q.entries) == 0 || size <= q.limit-q.size }

func (q *Queue[T]) add(item T, size int) {
	q.entries = append(q.entries, entry[T]{item, size})
	q.size += size
	q.added.Raise()
}

// TryTake removes the oldest item, if there is any.
func (q *Queue[T]) TryTake() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return item, false
	}
	first := q.entries[0]
	q.entries[0] = entry[T]{}
	q.keep(q.entries[1:], q.size-first.size)
	return first.item, true
}

// Take waits for an item. Once ctx has ended it reports false, even if there is one.
func (q *Queue[T]) Take(ctx context.Context) (item T, ok bool) {
	for ctx.Err() == nil {
		if item, ok := q.TryTake(); ok {
			return item, true
		}
		q.added.Await(ctx)
	}
	return item, false
}

// TakeAll empties the queue, and returns what it held.
func (q *Queue[T]) TakeAll() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries {
		items = append(items, e.item)
	}
	q.keep(nil, 0)
	return items
}

func (q *Queue[T]) keep(entries []entry[T], size int) {
	if len(entries) == 0 {
		entries = nil
	}
	q.entries, q.size = entries, size
	if q.freed != nil {
		close(q.freed)
		q.freed = nil
	}
}

// At returns the item that has i older ones before it, and leaves it in the queue.
func (q *Queue[T]) At(i int) (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i < 0 || i >= len(q.entries) {
		return item, false
	}
	return q.entries[i].item, true
}

// Added is raised with each item, for a reader that waits for other things too.
// The item may have been taken since.
func (q *Queue[T]) Added() Signal { return q.added }

// Len counts the items.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries)
}

// Size is the sum of their sizes.
func (q *Queue[T]) Size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.size
}
