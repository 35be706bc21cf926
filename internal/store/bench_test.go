package store_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
)

const million = 1_000_000

// BenchmarkPassingThrough appends each message of 200 bytes to a queue, and removes it again.
func BenchmarkPassingThrough(b *testing.B) {
	s, _ := open(b, b.TempDir(), periodically)
	defer s.Close()
	q := s.NewQueue(1)
	var batch store.Batch
	message, to := store.Message{Tail: make([]byte, 200)}, entriesFor(q)
	b.ReportAllocs()
	for index := uint64(1); b.Loop(); index++ {
		batch.Append(message, to)
		batch.Remove(q, index-1)
		if commit := s.Apply(&batch); index%64 == 0 {
			check(b, commit.Wait())
		}
	}
}

func BenchmarkOpeningAMillionMessages(b *testing.B) {
	dir := b.TempDir()
	s, _ := open(b, dir, periodically)
	fill(b, s, s.NewQueue(1), million, 200)
	check(b, s.Close())
	for b.Loop() {
		s, contents := open(b, dir, periodically)
		b.StopTimer()
		if n := contents.Queues[1].Len(); n != million {
			b.Fatalf("%d messages came back", n)
		}
		check(b, s.Close())
		b.StartTimer()
	}
}

func BenchmarkDrainingAMillionMessages(b *testing.B) {
	s, _ := open(b, b.TempDir(), periodically)
	defer s.Close()
	q := s.NewQueue(1)
	for b.Loop() {
		b.StopTimer()
		fill(b, s, q, million, 200)
		b.StartTimer()
		drain(b, s, q, func() {})
	}
}

// BenchmarkReadingASmallQueueAmongLargeOnes reads 100 messages that are spread over 200 MB.
func BenchmarkReadingASmallQueueAmongLargeOnes(b *testing.B) {
	s, _ := open(b, b.TempDir(), periodically)
	defer s.Close()
	small, large := s.NewQueue(1), s.NewQueue(2)
	for n := range 100 {
		enqueue(s, fmt.Sprint(n), small)
		fill(b, s, large, 2000, 1000)
	}
	for b.Loop() {
		if n := len(itemsIn(b, small)); n != 100 {
			b.Fatalf("%d messages", n)
		}
	}
}
