package store_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

func entriesFor(queues ...*store.Queue) (to []store.Entry) {
	for _, q := range queues {
		to = append(to, store.Entry{Queue: q})
	}
	return to
}

func enqueue(s *store.Store, message string, queues ...*store.Queue) *store.Commit {
	return apply(s, func(b *store.Batch) { b.Append(store.Message{Tail: []byte(message)}, entriesFor(queues...)) })
}

func remove(s *store.Store, q *store.Queue, indexes ...uint64) *store.Commit {
	return apply(s, func(b *store.Batch) {
		for _, index := range indexes {
			b.Remove(q, index)
		}
	})
}

func itemsIn(t testing.TB, q *store.Queue) (all []store.Item) {
	t.Helper()
	for from := uint64(0); ; from = all[len(all)-1].Index + 1 {
		items, err := q.Read(from, 100, 1<<20)
		check(t, err)
		if len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}

func messagesIn(t testing.TB, q *store.Queue) (messages []string) {
	t.Helper()
	for _, item := range itemsIn(t, q) {
		messages = append(messages, string(item.Message))
	}
	return messages
}

// holdWrites stops the writer at its next write, until the function is called.
func holdWrites(d *disk.Disk) (release func()) {
	released := make(chan struct{})
	d.SetHook(func(disk.Call) error { <-released; return nil })
	return func() { close(released) }
}

func TestAQueueIsTheSameUnwrittenWrittenAndAfterARestart(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, periodically)
	q, other := s.NewQueue(7), s.NewJobQueue(1<<62)
	release := holdWrites(d)
	for _, text := range []string{"one", "two", "three", "four", "five"} {
		apply(s, func(b *store.Batch) {
			to := []store.Entry{{Queue: q, Note: []byte("mine")}, {Queue: other}}
			b.Append(store.Message{Head: []byte("<"), Shared: []byte(text), Tail: []byte(">")}, to)
		})
	}
	last := remove(s, q, 2, 5, 5, 9)
	expect := func(when string) {
		for _, c := range []struct {
			from         uint64
			count, bytes int
			want         string
		}{
			{0, 9, 99, "1mine<one> 3mine<three> 4mine<four> "},
			{2, 1, 99, "3mine<three> "},
			{1, 9, 12, "1mine<one> 3mine<three> "},
			{4, 0, 0, "4mine<four> "},
			{5, 9, 99, ""},
		} {
			items, err := q.Read(c.from, c.count, c.bytes)
			got := ""
			for _, item := range items {
				got += fmt.Sprintf("%d%s%s ", item.Index, item.Note, item.Message)
			}
			if err != nil || got != c.want {
				t.Errorf("%s, Read(%d, %d, %d) = %q, %v; want %q", when, c.from, c.count, c.bytes, got, err, c.want)
			}
		}
		if q.Next() != 6 || q.Len() != 3 || q.Bytes() != 18 || other.Len() != 5 {
			t.Errorf("%s, Next, Len and Bytes are %d, %d and %d", when, q.Next(), q.Len(), q.Bytes())
		}
	}
	expect("unwritten")
	release()
	check(t, last.Wait())
	expect("written")
	check(t, s.Close())
	s, contents := open(t, d.Dir, always)
	defer s.Close()
	q, other = contents.Queues[7], contents.JobQueues[1<<62]
	expect("after a restart")
}

func TestADroppedQueueStaysEmptyAndFreesItsID(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, periodically)
	old := s.NewQueue(1)
	check(t, enqueue(s, "old", old).Wait())
	apply(s, func(b *store.Batch) { b.Drop(old) })
	fresh := s.NewQueue(1)
	enqueue(s, "new", fresh)
	enqueue(s, "late", old)
	remove(s, old, 1)
	apply(s, func(b *store.Batch) { b.Drop(old) })
	if got := messagesIn(t, fresh); old.Len() != 0 || messagesIn(t, old) != nil ||
		!slices.Equal(got, []string{"new"}) || s.QueuedBytes() != 3 {
		t.Errorf("the new queue has %q, and all have %d bytes", got, s.QueuedBytes())
	}
	check(t, s.Close())
	s, contents := open(t, dir, always)
	defer s.Close()
	if got := messagesIn(t, contents.Queues[1]); !slices.Equal(got, []string{"new"}) {
		t.Errorf("after a restart it has %q", got)
	}
}

// churn writes garbage until all that came before has been compacted.
func churn(t testing.TB, s *store.Store, megabytes int) {
	value := strings.Repeat("x", 1<<20)
	for range megabytes {
		check(t, put(s, "churn", value).Wait())
		pass(time.Millisecond)
	}
}

func TestOneValueInAThousandMessagesIsStoredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, _ := open(t, dir, periodically)
		value := bytes.Repeat([]byte("v"), 5<<20)
		var queues []*store.Queue
		for n := range 1000 {
			queues = append(queues, s.NewQueue(store.QueueID(n)))
			check(t, apply(s, func(b *store.Batch) {
				b.Append(store.Message{Head: fmt.Append(nil, n), Shared: value}, entriesFor(queues[n]))
			}).Wait())
		}
		if size, queued := sizeOf(t, dir), s.QueuedBytes(); size > 6<<20 || queued > 6<<20 ||
			queued < 5<<20 || queues[9].Bytes() != 5<<20+1 {
			t.Errorf("the files have %d bytes, and the queues %d", size, queued)
		}
		remove(s, queues[0], 1) // the one that came with the value
		churn(t, s, 25)
		check(t, s.Close())
		if _, kept := filesIn(t, dir)["attesa.segment.00000001"]; kept || sizeOf(t, dir) > 25<<20 {
			t.Errorf("after compaction the files have %d bytes, the first among them: %t", sizeOf(t, dir), kept)
		}
		s, contents := open(t, dir, always)
		defer s.Close()
		if got := messagesIn(t, contents.Queues[999]); len(contents.Queues) != 999 ||
			!slices.Equal(got, []string{"999" + string(value)}) {
			t.Errorf("%d queues, and the last has %.20q", len(contents.Queues), got)
		}
	})
}

func TestQueuedBytesCountsOnlyWhatIsStillQueuedAndThatOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := open(t, t.TempDir(), periodically)
		defer s.Close()
		online, offline := []*store.Queue{s.NewQueue(1), s.NewQueue(2)}, []*store.Queue{}
		for id := range store.QueueID(100) {
			offline = append(offline, s.NewQueue(10+id))
		}
		message := strings.Repeat("x", 1000)
		for n := range uint64(2000) {
			enqueue(s, message, online...)
			if n%100 == 0 {
				enqueue(s, message, offline...)
			}
			remove(s, online[0], n+1)
			remove(s, online[1], n+1)
		}
		pass(time.Second)
		if s.QueuedBytes() != 20_000 {
			t.Errorf("20 messages of 1,000 bytes count as %d", s.QueuedBytes())
		}
	})
}

func TestNextOutlastsTheCompactionOfRemovedEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, _ := open(t, dir, periodically)
		q := s.NewQueue(1)
		for range 3 {
			enqueue(s, "m", q)
		}
		remove(s, q, 3, 2)
		churn(t, s, 10)
		check(t, s.Close())
		s, contents := open(t, dir, always)
		defer s.Close()
		q = contents.Queues[1]
		if q.Next() != 4 || q.Len() != 1 {
			t.Errorf("Next is %d and Len %d", q.Next(), q.Len())
		}
	})
}

func TestTheStoreIsBehindWhileMuchIsUnwritten(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, periodically)
	defer s.Close()
	release, q := holdWrites(d), s.NewQueue(1)
	var last *store.Commit
	for n := range 5 {
		if s.Behind() != (n == 4) {
			t.Errorf("with %d MiB unwritten, Behind is %t", n, s.Behind())
		}
		last = enqueue(s, strings.Repeat("x", 1<<20), q)
	}
	release()
	check(t, last.Wait())
	if s.Behind() {
		t.Error("it is still behind")
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func fill(t testing.TB, s *store.Store, q *store.Queue, messages, size int) {
	var b store.Batch
	message, to := store.Message{Tail: make([]byte, size)}, entriesFor(q)
	for range messages {
		b.Append(message, to)
		if commit := s.Apply(&b); s.Behind() {
			check(t, commit.Wait())
		}
	}
	check(t, s.Apply(&b).Wait())
}

// drain reads and removes all of q, and requires its indexes to be in a row.
func drain(t testing.TB, s *store.Store, q *store.Queue, each func()) {
	var b store.Batch
	for next := q.Next() - uint64(q.Len()); q.Len() > 0; each() {
		items, err := q.Read(next, 1000, 1<<20)
		check(t, err)
		for _, item := range items {
			if item.Index != next {
				t.Fatalf("got entry %d, want %d", item.Index, next)
			}
			b.Remove(q, next)
			next++
		}
		if commit := s.Apply(&b); s.Behind() {
			check(t, commit.Wait())
		}
	}
}

func TestQueuesAndValuesCostNoMemory(t *testing.T) {
	before := heapInUse()
	s, _ := open(t, disk.New(t).Dir, periodically)
	defer s.Close()
	q := s.NewQueue(1)
	for n := range 10 {
		retain(s, fmt.Sprint(n), strings.Repeat("x", 1<<20))
	}
	fill(t, s, q, 300_000, 10)
	check(t, save(s, pendingWait(1)).Wait()) // what is unsynced has a copy
	if grown := heapInUse() - before; grown > 2<<20 {
		t.Errorf("10 MB of values and 300,000 entries hold %d bytes", grown)
	}
	drain(t, s, q, func() {})
	if q.Bytes() != 0 || s.QueuedBytes() != 0 {
		t.Errorf("%d bytes are left", q.Bytes())
	}
}

func TestReadingGoesOnBesideWritingAndCompaction(t *testing.T) {
	s, _ := open(t, disk.New(t).Dir, periodically)
	defer s.Close()
	const messages = 3000
	stale, busy := s.NewQueue(1), s.NewQueue(2)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		garbage := strings.Repeat("x", 10<<10)
		for n := range messages {
			enqueue(s, fmt.Sprint(n+1), stale, busy)
			if commit := put(s, "garbage", garbage); n%10 == 0 {
				_ = commit.Wait() // the reader would miss what was lost
			}
		}
	})
	for next := uint64(1); next <= messages; runtime.Gosched() {
		items, err := busy.Read(next, 7, 1<<20)
		check(t, err)
		for _, item := range items {
			again, err := stale.Read(next/2+1, 1, 0)
			if err != nil || string(item.Message) != fmt.Sprint(next) ||
				string(again[0].Message) != fmt.Sprint(next/2+1) {
				t.Fatalf("at %d, got %s and %v, %v", next, item.Message, again, err)
			}
			remove(s, busy, next)
			next++
		}
	}
}
