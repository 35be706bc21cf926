package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	always       = time.Duration(0)
	periodically = time.Second
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, sync time.Duration) (*store.Store, store.Contents) {
	t.Helper()
	s, contents, err := store.Open(dir, store.Options{Sync: sync})
	check(t, err)
	return s, contents
}

// contentsOf opens a store for its waits, retained messages and records.
func contentsOf(t testing.TB, dir string) store.Contents {
	t.Helper()
	s, contents := open(t, dir, always)
	check(t, s.Close())
	return contents
}

// apply makes one batch.
func apply(s *store.Store, fill func(*store.Batch)) *store.Commit {
	var b store.Batch
	fill(&b)
	return s.Apply(&b)
}

func put(s *store.Store, name, value string) *store.Commit {
	return apply(s, func(b *store.Batch) { b.Put(name, []byte(value)) })
}

func retain(s *store.Store, topic, payload string) *store.Commit {
	return apply(s, func(b *store.Batch) { b.Retain(topic, &store.Retained{Topic: topic, Payload: []byte(payload)}) })
}

func saveWith(s *store.Store, w *wire.DurableWait, b store.Batch) *store.Commit {
	b.SaveWait(w)
	return s.Apply(&b)
}

func save(s *store.Store, w *wire.DurableWait) *store.Commit { return saveWith(s, w, store.Batch{}) }

func forget(s *store.Store, w *wire.DurableWait) *store.Commit {
	return apply(s, func(b *store.Batch) { b.ForgetWait(w.Key) })
}

func pendingWait(n int) *wire.DurableWait {
	id := fmt.Sprint("job-", n)
	return &wire.DurableWait{
		Key:     wire.Key{ReplyTo: "attesa/reply/gw", ID: id},
		Request: fmt.Appendf(nil, `{"id":%q,"message_class":"job.done","durable":true}`, id),
		Since:   time.Duration(n+1) * time.Second,
	}
}

// filesIn returns each file's content, by name.
func filesIn(t testing.TB, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if !entry.IsDir() {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			check(t, err)
			files[entry.Name()] = string(content)
		}
	}
	return files
}

func dirWith(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func sizeOf(t testing.TB, dir string) (size int64) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// pass lets time pass in a synctest bubble.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestEverythingComesBackAsItWasGiven(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, periodically)
	ended := pendingWait(1)
	ended.Memory = []byte{0, 0xff}
	ended.Outcome = &wire.Reply{ID: ended.ID, Status: "timeout", Reason: "nothing came", AllOf: []wire.Progress{
		{Condition: "silent", Match: &wire.Match{Value: wire.Value{JSON: []byte(`["<&>"]`)}}}, {Condition: "unmet"},
	}}
	save(s, pendingWait(1))
	save(s, ended)
	lamp := &store.Retained{
		Topic:      "lamp",
		Payload:    []byte{0xff},
		QoS:        2,
		Properties: []byte{1, 1},
		Expires:    time.Unix(4e9, 5).UTC(),
		StopWill:   true,
	}
	long := strings.Repeat("\x00\xff", 64<<10)
	retain(s, "door", "open")
	apply(s, func(b *store.Batch) {
		b.Retain("lamp", lamp)
		b.Retain("door", nil)
		b.Put("lamp", []byte("a record, not a topic"))
		b.Put(long, nil)
		b.Put("gone", []byte("soon"))
		b.Delete("gone")
	})
	check(t, s.Close())
	got := contentsOf(t, dir)
	if !reflect.DeepEqual(got.Waits, []*wire.DurableWait{ended}) ||
		!reflect.DeepEqual(got.Retained, []*store.Retained{lamp}) {
		t.Errorf("got %+v and %+v", got.Waits, got.Retained)
	}
	if want := map[string][]byte{
		"lamp": []byte("a record, not a topic"),
		long:   {},
	}; !reflect.DeepEqual(got.Records, want) {
		t.Errorf("got the records %.40q", got.Records)
	}
}

func TestAWriteIsSyncedBeforeItsFunctionIsCalled(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, time.Hour)
	defer s.Close()
	var cuts []string
	check(t, saveWith(s, pendingWait(1), store.Batch{Then: func(error) {
		for seed := range 10 {
			cuts = append(cuts, d.CutPower(t, seeded(seed)))
		}
	}}).Wait())
	for _, dir := range cuts {
		if got := contentsOf(t, dir).Waits; !reflect.DeepEqual(got, []*wire.DurableWait{pendingWait(1)}) {
			t.Errorf("the disk had %+v", got)
		}
	}
}

func TestWritesQueuedDuringASyncShareTheNextInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, always)
		d.SetSyncTime(2 * time.Millisecond)
		_, before := d.Counts()
		first := put(s, "first", "")
		go func() { _ = first.Wait() }() // which asks for the sync
		synctest.Wait()
		var order []int
		for n := range 64 {
			saveWith(s, pendingWait(n), store.Batch{Then: func(error) { order = append(order, n) }})
			put(s, fmt.Sprint(n), "")
		}
		check(t, forget(s, pendingWait(7)).Wait())
		if _, after := d.Counts(); after-before != 2 || len(order) != 64 || !slices.IsSorted(order) {
			t.Errorf("%d syncs, and functions called in the order %v", after-before, order)
		}
		check(t, s.Close())
		if n := len(contentsOf(t, d.Dir).Waits); n != 63 {
			t.Errorf("the store has %d waits, want 63", n)
		}
		for _, c := range []*store.Commit{save(s, pendingWait(1)), put(s, "late", "")} {
			if !c.Done() || !errors.Is(c.Wait(), store.ErrClosed) {
				t.Errorf("a change after Close: %v", c.Wait())
			}
		}
	})
}

func TestASyncHoldsUpOnlyThoseWhoNeedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		d.SetSyncTime(time.Minute)
		wait := save(s, pendingWait(1))
		start := time.Now()
		for range 12 { // through several segments, and their compaction
			check(t, retain(s, "camera", strings.Repeat("x", 1<<20)).Wait())
		}
		if waited := time.Since(start); waited > 0 || wait.Done() {
			t.Errorf("batches waited %v, and the wait is done: %t", waited, wait.Done())
		}
		s.SetSync(always)
		batch := put(s, "session", "")
		empty := s.Apply(&store.Batch{})
		pass(time.Second)
		if batch.Done() || empty.Done() {
			t.Error("with always, a commit ended before the sync")
		}
		check(t, empty.Wait())
		if !batch.Done() || !s.Apply(&store.Batch{}).Done() {
			t.Error("an empty batch must cover those before it, and nothing else")
		}
	})
}

func TestABatchIsWrittenAtItsCommitAndSyncedWithinTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, time.Hour)
		defer s.Close()
		d.SetSyncTime(20 * time.Millisecond)
		check(t, retain(s, "door", "open").Wait())
		if got := contentsOf(t, d.Copy(t)).Retained; len(got) != 1 {
			t.Errorf("a kill left %+v", got)
		}
		s.SetSync(periodically)
		pass(time.Second)
		for seed := range 10 {
			if got := contentsOf(t, d.CutPower(t, seeded(seed))).Retained; len(got) != 1 {
				t.Errorf("a power cut left %+v", got)
			}
		}
	})
}

func TestAnIdleStoreWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		retain(s, "door", "open")
		enqueue(s, "for later", s.NewQueue(1), s.NewQueue(2))
		pass(2 * time.Second)
		d.SetHook(func(call disk.Call) error {
			t.Errorf("an idle store made the call %q", call)
			return nil
		})
		pass(time.Hour)
		d.SetHook(nil)
	})
}

func TestTheLogStopsGrowingUnderSteadyUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		stale := s.NewQueue(1)
		var want []string
		for round := range 600 {
			want = append(want, fmt.Sprint("message ", round))
			enqueue(s, want[round], stale)
			save(s, pendingWait(round))
			forget(s, pendingWait(round-10))
			check(t, retain(s, fmt.Sprint("camera", round%10), strings.Repeat("9", 100<<10)).Wait())
			pass(time.Millisecond)
			if sizeOf(t, d.Dir) > 12<<20 {
				t.Fatalf("after %d rounds, 1 MB takes %d bytes", round, sizeOf(t, d.Dir))
			}
		}
		check(t, s.Close())
		if written, _ := d.Counts(); written > 600*(100<<10)*5/4 {
			t.Errorf("60 MB took %d bytes of writes", written)
		}
		s, contents := open(t, d.Dir, always)
		defer s.Close()
		if got := messagesIn(t, contents.Queues[1]); !slices.Equal(got, want) ||
			len(contents.Waits) != 10 || len(contents.Retained) != 10 {
			t.Errorf("%d waits, %d retained messages and the queue %q",
				len(contents.Waits), len(contents.Retained), got)
		}
	})
}

func TestWithAlwaysWhatNobodyWaitsForIsSyncedOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, always)
		defer s.Close()
		_, before := d.Counts()
		var last *store.Commit
		for n := range 50 {
			last = retain(s, "meter", fmt.Sprint(n))
			pass(100 * time.Millisecond)
		}
		pass(time.Second)
		if _, after := d.Counts(); after-before > 6 || !last.Done() {
			t.Errorf("five seconds took %d syncs, and the last commit is done: %t", after-before, last.Done())
		}
		if got := summaryOf(contentsOf(t, d.CutPower(t, seeded(1)))); got != "meter=49" {
			t.Errorf("a power cut left %q", got)
		}
		start := time.Now()
		awaited := retain(s, "meter", "50")
		synctest.Wait()
		check(t, awaited.Wait())
		got := summaryOf(contentsOf(t, d.CutPower(t, seeded(1))))
		if waited := time.Since(start); got != "meter=50" || waited > 0 {
			t.Errorf("after a wait of %v, a power cut left %q", waited, got)
		}
	})
}
