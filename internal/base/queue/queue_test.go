package queue

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestAFullQueueRefusesAllButForce(t *testing.T) {
	q := New[string](10)
	if !q.TryAdd("a", 6) || !q.TryAdd("b", 4) || q.TryAdd("refused", 1) || q.Force("c", 1) {
		t.Fatal("the limit is not 10")
	}
	if second, _ := q.At(1); second != "b" || q.Len() != 3 || q.Size() != 11 {
		t.Fatalf("%d items of size %d, and the second is %q", q.Len(), q.Size(), second)
	}
	if got := q.TakeAll(); !slices.Equal(got, []string{"a", "b", "c"}) || q.Size() != 0 {
		t.Fatalf("took %q, which leaves a size of %d", got, q.Size())
	}
	if _, ok := q.TryTake(); ok {
		t.Fatal("an empty queue gave an item")
	}
}

func TestAnEmptyQueueTakesAnItemOfAnySize(t *testing.T) {
	if !New[string](1).TryAdd("large", 100) {
		t.Fatal("it was refused")
	}
}

func TestEachWritersItemsComeOnceAndInOrderWithinTheLimit(t *testing.T) {
	const writers, each, limit = 4, 500, 3
	q := New[[2]int](limit)
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for i := range each {
				q.Add(t.Context(), [2]int{writer, i}, 1)
			}
		})
	}
	var next [writers]int
	for range writers * each {
		item, _ := q.Take(t.Context())
		if item[1] != next[item[0]] || q.Size() > limit {
			t.Fatalf("took %v after %v, at a size of %d", item, next, q.Size())
		}
		next[item[0]]++
	}
	all.Wait()
}

func TestWaitingEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full, empty := New[int](1), New[int](1)
		full.Force(1, 1)
		ctx, cancel := context.WithCancel(t.Context())
		var added, taken bool
		go func() { added = full.Add(ctx, 2, 1) }()
		go func() { _, taken = empty.Take(ctx) }()
		synctest.Wait()
		cancel()
		synctest.Wait()
		if added || taken || full.Len() != 1 {
			t.Fatalf("added: %v, taken: %v", added, taken)
		}
	})
}
