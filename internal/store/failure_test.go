package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

func failCalls(d *disk.Disk, cause error, calls ...disk.Call) {
	d.SetHook(func(call disk.Call) error {
		if calls == nil || slices.Contains(calls, call) {
			return &os.PathError{Op: string(call), Path: "/private/attesa.db", Err: cause}
		}
		return nil
	})
}

func TestADiskThatIsReadOnlyFromTheStartAcknowledgesNothing(t *testing.T) {
	d := disk.New(t)
	failCalls(d, syscall.EROFS)
	s, _ := open(t, d.Dir, always)
	var refusal error
	check(t, saveWith(s, pendingWait(1), store.Batch{Once: true, Then: func(err error) { refusal = err }}).Wait())
	if refusal == nil || refusal.Error() != syscall.EROFS.Error() {
		t.Errorf("a new wait got %v, want the reason without the path", refusal)
	}
	outcome := saveWith(s, pendingWait(2), store.Batch{Then: func(error) { t.Error("an outcome was let go") }})
	if outcome.Wait() == nil || s.Apply(&store.Batch{Once: true}).Wait() == nil ||
		retain(s, "lamp", "on").Wait() == nil ||
		s.Apply(&store.Batch{}).Wait() == nil || s.Err() == nil || s.Close() == nil {
		t.Error("the outcome, all that follows it, Err and Close must fail")
	}
}

func TestWhatAFailingDiskDidNotTakeIsKeptAndWrittenLater(t *testing.T) {
	for _, call := range []disk.Call{disk.Write, disk.Sync} {
		t.Run(string(call), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := disk.New(t)
				s, contents := open(t, d.Dir, always)
				defer s.Close()
				w := newWorkload(t, s, contents, seeded(3))
				for range 10 {
					for range 50 {
						w.step()
					}
					check(t, put(s, "before", "").Wait())
					failCalls(d, syscall.EIO, call)
					var refusal error
					told := false
					saveWith(s, pendingWait(8), store.Batch{Once: true, Then: func(err error) { refusal = err }})
					apply(s, func(b *store.Batch) {
						b.ForgetWait(pendingWait(9).Key)
						b.Then = func(error) { told = true }
					})
					for range 100 {
						w.step()
					}
					if err := apply(s, func(b *store.Batch) { b.Delete("before") }).Wait(); err == nil {
						t.Fatal("a batch was acknowledged")
					}
					pass(2 * time.Second)
					if s.Err() == nil || refusal == nil || told {
						t.Fatalf("Err is %v, a new wait got %v, and a held write was let go: %t",
							s.Err(), refusal, told)
					}
					d.SetHook(nil)
					pass(time.Second)
					check(t, errors.Join(s.Err(), s.Apply(&store.Batch{}).Wait()))
					after, contents := open(t, d.CutPower(t, w.chance), always)
					if !maps.Equal(modelOf(t, contents), w.now) || !told {
						t.Fatalf("the disk does not have all, or its writer was not told (%t)", told)
					}
					check(t, after.Close())
				}
			})
		})
	}
}

func TestAFailingDiskHoldsOnlyTheLastOfEachKey(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, periodically)
	q := s.NewQueue(1)
	fill(t, s, q, 100_000, 1)
	failCalls(d, syscall.EIO)
	before := heapInUse()
	for n := range 200 {
		_ = retain(s, "camera", fmt.Sprint(n, strings.Repeat(" ", 100<<10))).Wait() // it fails
	}
	for n := range uint64(100_000) {
		if commit := remove(s, q, n+1); n%1000 == 0 {
			_ = commit.Wait()
		}
	}
	if grown := heapInUse() - before; grown > 3<<20 || s.Behind() {
		t.Errorf("%d bytes are held", grown)
	}
	d.SetHook(nil)
	check(t, s.Close())
	if got := contentsOf(t, d.Dir); len(got.Queues) > 0 || !strings.HasPrefix(string(got.Retained[0].Payload), "199 ") {
		t.Errorf("%d queues, and the message %.9q", len(got.Queues), got.Retained[0].Payload)
	}
}

func TestNothingIsAcknowledgedWhileSyncsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		failCalls(d, syscall.EIO, disk.Sync)
		check(t, retain(s, "valve", "open").Wait()) // nothing has failed yet
		pass(2 * time.Second)
		if retain(s, "valve", "shut").Wait() == nil || s.Apply(&store.Batch{}).Wait() == nil {
			t.Error("a change was acknowledged that a power cut could undo, however late it came")
		}
		d.SetHook(nil)
		pass(time.Second)
		check(t, errors.Join(s.Err(), s.Apply(&store.Batch{}).Wait()))
		if got := contentsOf(t, d.CutPower(t, seeded(1))).Retained; len(got) != 1 || string(got[0].Payload) != "shut" {
			t.Errorf("after a power cut there is %v", got)
		}
	})
}

func TestAMendedDiskIsGivenOnlyTheLastStateOfAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		failCalls(d, syscall.EIO, disk.Write)
		memory := make([]byte, 100_000)
		var told, want []int
		for n := range 200 {
			w := pendingWait(1)
			w.Memory, want = memory[:len(memory)-200+n+1], append(want, n)
			if saveWith(s, w, store.Batch{Then: func(error) { told = append(told, n) }}).Wait() == nil {
				t.Fatal("a wait's progress was acknowledged")
			}
		}
		before, _ := d.Counts()
		d.SetHook(nil)
		pass(time.Second)
		check(t, s.Close())
		if after, _ := d.Counts(); after-before > 200_000 || !slices.Equal(told, want) {
			t.Errorf("%d bytes were written, and these writes ended: %v", after-before, told)
		}
		if got := contentsOf(t, d.Dir).Waits; len(got) != 1 || len(got[0].Memory) != len(memory) {
			t.Error("the wait's last state is not on disk")
		}
	})
}

// fillUp queues messages until one is refused, and returns how many were not.
func fillUp(t *testing.T, s *store.Store, queues ...*store.Queue) (accepted int) {
	for message := strings.Repeat("x", 20<<10); ; accepted++ {
		if err := enqueue(s, message, queues[accepted%len(queues)]).Wait(); err != nil {
			if err.Error() != syscall.ENOSPC.Error() {
				t.Fatal(err)
			}
			return accepted
		}
		synctest.Wait()
	}
}

func TestAFullDiskRecoversOnceAQueueIsDrained(t *testing.T) {
	for _, capacity := range []int64{2 << 20, 30 << 20} {
		t.Run(fmt.Sprint(capacity>>20, "MiB"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := disk.New(t)
				d.SetCapacity(capacity)
				s, _ := open(t, d.Dir, periodically)
				stale, busy := s.NewQueue(1), s.NewQueue(2)
				first := fillUp(t, s, stale, busy) // no segment is free without copying
				kept := stale.Len()
				for range 3 {
					pass(time.Second)
					written, _ := d.Counts()
					pass(time.Minute)
					if after, _ := d.Counts(); s.Err() == nil || after-written > 4<<20 {
						t.Fatalf("with nothing to free, Err is %v, and %d bytes were written", s.Err(), after-written)
					}
					drain(t, s, busy, func() {})
					pass(5 * time.Second)
					check(t, s.Err())
					if again := fillUp(t, s, busy); again < first/4 {
						t.Fatalf("%d messages fitted at first, and %d after half of them had gone", first, again)
					}
				}
				check(t, s.Close())
				s, contents := open(t, d.Dir, always)
				if got := len(itemsIn(t, contents.Queues[1])); got != kept {
					t.Errorf("the stale queue has %d of its %d messages", got, kept)
				}
				_ = s.Close() // the disk may be full again
			})
		})
	}
}

func TestADiskThatOthersFillStillTakesSteadyUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		d.SetCapacity(1 << 20)
		for n := range 1000 {
			if retain(s, "meter", fmt.Sprint(n, strings.Repeat(" ", 5000))).Wait() != nil {
				pass(2 * time.Second)
				check(t, s.Err())
			}
		}
	})
}

func TestAWaitNeverPassesTheRestOfItsOwnBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		d.SetCapacity(100 << 10)
		apply(s, func(b *store.Batch) {
			b.SaveWait(pendingWait(1))
			b.Append(store.Message{Tail: make([]byte, 200<<10)}, entriesFor(s.NewQueue(1)))
		})
		for range 3 {
			if save(s, pendingWait(1)).Wait() == nil {
				t.Error("a later save of that wait was acknowledged")
			}
		}
		_ = save(s, pendingWait(2)).Wait() // it is written, and its turn is held
		if got := contentsOf(t, d.Copy(t)); len(got.Waits) != 1 || got.Waits[0].ID != "job-2" || len(got.Queues) > 0 {
			t.Errorf("a kill left the waits %+v and %d queues", got.Waits, len(got.Queues))
		}
		d.SetCapacity(0)
		pass(time.Second)
		if got := contentsOf(t, d.CutPower(t, seeded(1))); len(got.Waits) != 2 || len(got.Queues) != 1 {
			t.Errorf("the mended disk has %d waits and %d queues", len(got.Waits), len(got.Queues))
		}
	})
}

func TestWhatAFailedSyncMadeTheSystemDropIsWrittenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, always)
		defer s.Close()
		failCalls(d, syscall.EIO, disk.Sync)
		if retain(s, "valve", large("shut")).Wait() == nil {
			t.Error("it was acknowledged")
		}
		synctest.Wait()
		d.Forget(t)
		d.SetHook(nil)
		pass(time.Second)
		check(t, s.Err())
		if got := summaryOf(contentsOf(t, d.CutPower(t, seeded(1)))); got != "valve=shut" || s.Damage() != nil {
			t.Errorf("the disk has %q, and the store reports %v", got, s.Damage())
		}
	})
}

func TestAStartAfterAFailedSyncWritesItsPagesAgain(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	failCalls(d, syscall.EIO, disk.Sync)
	retain(s, "valve", "shut")
	if s.Close() == nil {
		t.Error("the stop succeeded")
	}
	d.SetHook(nil)
	contentsOf(t, d.Dir)
	d.Forget(t)
	if got := summaryOf(contentsOf(t, d.Dir)); got != "valve=shut" {
		t.Errorf("the disk has %q", got)
	}
}

func TestALongQueueStopsWhileTheDiskStillTakesSteadyUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = 48 << 20
		d := disk.New(t)
		d.SetCapacity(capacity)
		s, _ := open(t, d.Dir, always)
		defer s.Close()
		uplink := s.NewQueue(1)
		alarms := s.NewQueue(2)
		message := strings.Repeat("x", 40<<10)
		for !uplink.OutOfSpace() {
			check(t, enqueue(s, message, uplink).Wait())
			synctest.Wait()
		}
		if uplink.Bytes() < capacity/3 {
			t.Errorf("it stopped at %d bytes", uplink.Bytes())
		}
		for n := range uint64(500) { // more than the disk has left
			if alarms.OutOfSpace() {
				t.Fatalf("a short queue was stopped at message %d", n)
			}
			check(t, errors.Join(enqueue(s, message, alarms).Wait(), remove(s, alarms, n+1).Wait(), s.Err()))
			synctest.Wait()
		}
		for index := range uint64(uplink.Len() / 2) {
			remove(s, uplink, index+1)
		}
		pass(time.Second)
		if uplink.OutOfSpace() {
			t.Error("it takes nothing after half of it has gone")
		}
	})
}
