package store

import (
	"maps"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A mapJournal has every change at once.
type mapJournal map[string][]byte

func (j mapJournal) Write(changes []Change, _ bool, stored func(error)) *Commit {
	for _, c := range changes {
		j[c.Key] = c.Value
		if c.Deleted {
			delete(j, c.Key)
		}
	}
	if stored != nil {
		stored(nil)
	}
	commit, finish := NewCommit(nil)
	finish(nil)
	return commit
}

func (mapJournal) Behind() bool { return false }
func (mapJournal) Err() error   { return nil }
func (mapJournal) Close() error { return nil }

func (j mapJournal) open(t *testing.T) (*Store, Contents) {
	t.Helper()
	s, contents, err := OpenJournal(Journaled{Journal: j, Values: maps.Clone(j), Zero: time.Now(), Room: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	return s, contents
}

func TestAJournalGivesBackWaitsAndJobs(t *testing.T) {
	j := mapJournal{}
	s, _ := j.open(t)
	kept, forgotten := wire.Key{ReplyTo: "r", ID: "kept"}, wire.Key{ReplyTo: "r", ID: "forgotten"}
	jobs, dropped := s.NewJobQueue(1), s.NewJobQueue(2)
	var b Batch
	b.SaveWait(&wire.DurableWait{Key: kept, Memory: []byte("memory")})
	b.SetRead(kept, true)
	b.SaveWait(&wire.DurableWait{Key: forgotten})
	b.ForgetWait(forgotten)
	for _, text := range []string{"a", "b", "c"} {
		b.Append(Message{Head: []byte("job "), Shared: []byte(text)}, []Entry{{Queue: jobs}, {Queue: dropped}})
	}
	b.Remove(jobs, 2)
	b.Drop(dropped)
	s.Apply(&b)

	_, contents := j.open(t)
	if w := contents.Waits; len(w) != 1 || w[0].Key != kept || !w[0].Read || string(w[0].Memory) != "memory" {
		t.Errorf("the waits are %+v", w)
	}
	items, err := contents.JobQueues[1].Read(1, 10, 1000)
	if err != nil || len(items) != 2 || items[1].Index != 3 || string(items[1].Message) != "job c" {
		t.Errorf("the jobs are %+v, %v", items, err)
	}
	if len(contents.JobQueues) != 1 || contents.JobQueues[1].Next() != 4 {
		t.Errorf("the queues are %+v", contents.JobQueues)
	}
}

func TestAJournalsQueuesAreOutOfSpaceUntilTheyShrink(t *testing.T) {
	s, _ := mapJournal{}.open(t)
	q := s.NewJobQueue(1)
	var b Batch
	for range 4 {
		b.Append(Message{Shared: make([]byte, 300<<10)}, []Entry{{Queue: q}})
	}
	s.Apply(&b)
	wasFull := q.OutOfSpace()
	b.Remove(q, 1)
	s.Apply(&b)
	if !wasFull || q.OutOfSpace() {
		t.Errorf("out of space with 1200 KiB: %t; with 900 KiB: %t", wasFull, q.OutOfSpace())
	}
}
