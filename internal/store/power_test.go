package store_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

var powerCuts = flag.Int("cuts", 30, "how many power cuts to simulate for each data_sync")

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 12)) }

// A model is the store's naive twin: what it should hold, as checksums by name.
type model map[string]uint32

func entryName(id store.QueueID, index uint64) string { return fmt.Sprint("queue ", id, " ", index) }

func checksumOf(item store.Item) uint32 {
	return crc32.ChecksumIEEE(slices.Concat(item.Note, item.Message))
}

func modelOf(t testing.TB, c store.Contents) model {
	m := model{}
	for name, value := range c.Records {
		m["record "+name] = crc32.ChecksumIEEE(value)
	}
	for _, r := range c.Retained {
		m["retained "+r.Topic] = crc32.ChecksumIEEE(r.Payload)
	}
	for _, w := range c.Waits {
		m["wait "+w.ID] = crc32.ChecksumIEEE(w.Memory)
	}
	for id, q := range c.Queues {
		items, size := itemsIn(t, q), int64(0)
		for _, item := range items {
			m[entryName(id, item.Index)] = checksumOf(item)
			size += int64(len(item.Message))
		}
		if len(items) != q.Len() || size != q.Bytes() {
			t.Errorf("queue %d has %d entries of %d bytes, but says %d and %d",
				id, len(items), size, q.Len(), q.Bytes())
		}
	}
	return m
}

// A workload makes random changes to a store and to its twin.
type workload struct {
	s         *store.Store
	chance    *rand.Rand
	now       model
	queues    map[store.QueueID]*store.Queue
	entries   map[store.QueueID][]uint64
	shared    []byte
	batchNext map[*store.Queue]uint64 // Next, as it will be after the batch so far
}

func newWorkload(t testing.TB, s *store.Store, c store.Contents, chance *rand.Rand) *workload {
	w := &workload{s: s, chance: chance, now: modelOf(t, c), queues: c.Queues, entries: map[store.QueueID][]uint64{}}
	for id, q := range c.Queues {
		for _, item := range itemsIn(t, q) {
			w.entries[id] = append(w.entries[id], item.Index)
		}
	}
	return w
}

func (w *workload) value() []byte {
	size := w.chance.IntN([]int{10, 300, 5000, 80_000}[w.chance.IntN(4)])
	return bytes.Repeat(fmt.Append(nil, w.chance.Uint32()), size/10)
}

func (w *workload) queue() (store.QueueID, *store.Queue) {
	id := store.QueueID(w.chance.IntN(5))
	if w.queues[id] == nil {
		w.queues[id] = w.s.NewQueue(id)
	}
	return id, w.queues[id]
}

func (w *workload) change(b *store.Batch) {
	name := strconv.Itoa(w.chance.IntN(8))
	id, q := w.queue()
	switch kind := w.chance.IntN(100); {
	case kind < 15:
		value := w.value()
		b.Put(name, value)
		w.now["record "+name] = crc32.ChecksumIEEE(value)
	case kind < 30:
		m := &store.Retained{Topic: name, Payload: w.value()}
		b.Retain(name, m)
		w.now["retained "+name] = crc32.ChecksumIEEE(m.Payload)
	case kind < 35:
		b.Delete(name)
		b.Retain(name, nil)
		delete(w.now, "record "+name)
		delete(w.now, "retained "+name)
	case kind < 55:
		w.append(b, id, q)
	case kind == 99:
		b.Drop(q)
		for _, index := range w.entries[id] {
			delete(w.now, entryName(id, index))
		}
		delete(w.queues, id)
		delete(w.entries, id)
	case len(w.entries[id]) > 0 && id != 0: // queue 0 is stale
		i := w.chance.IntN(2) * w.chance.IntN(len(w.entries[id]))
		b.Remove(q, w.entries[id][i])
		delete(w.now, entryName(id, w.entries[id][i]))
		w.entries[id] = slices.Delete(w.entries[id], i, i+1)
	}
}

func (w *workload) append(b *store.Batch, id store.QueueID, q *store.Queue) {
	if w.chance.IntN(3) > 0 {
		w.shared = w.value()
	}
	m := store.Message{Head: fmt.Append(nil, w.chance.Int()), Shared: w.shared, Tail: []byte("end")}
	otherID, other := w.queue()
	var to []store.Entry
	for id, q := range map[store.QueueID]*store.Queue{id: q, otherID: other} {
		index := max(q.Next(), w.batchNext[q])
		w.batchNext[q] = index + 1
		note := fmt.Append(nil, id)
		to, w.entries[id] = append(to, store.Entry{Queue: q, Note: note}), append(w.entries[id], index)
		w.now[entryName(id, index)] = crc32.ChecksumIEEE(slices.Concat(note, m.Head, m.Shared, m.Tail))
	}
	b.Append(m, to)
}

// step makes one batch, or changes one wait.
func (w *workload) step() (commit *store.Commit, isWait bool) {
	if w.chance.IntN(30) == 0 {
		wait := pendingWait(w.chance.IntN(4))
		if w.chance.IntN(3) == 0 {
			delete(w.now, "wait "+wait.ID)
			return forget(w.s, wait), true
		}
		wait.Memory = w.value()
		w.now["wait "+wait.ID] = crc32.ChecksumIEEE(wait.Memory)
		return save(w.s, wait), true
	}
	var b store.Batch
	w.batchNext = map[*store.Queue]uint64{}
	for range 1 + w.chance.IntN(4) {
		w.change(&b)
	}
	return w.s.Apply(&b), false
}

// A cut is what a power cut or a kill left, and how many steps it must have kept.
type cut struct {
	dir     string
	atLeast int64
}

// TestAPowerCutLosesNoMoreThanDataSyncAllows cuts in the middle of the store's
// own calls, and goes on from what one of the cuts left, as a gateway would.
func TestAPowerCutLosesNoMoreThanDataSyncAllows(t *testing.T) {
	for seed, delay := range []time.Duration{always, periodically} {
		t.Run(fmt.Sprint("data_sync=", delay), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, chance := t.TempDir(), seeded(seed)
				for done := 0; done < *powerCuts && !t.Failed(); {
					history, cuts := liveUntilCut(t, dir, delay, chance)
					check(t, os.RemoveAll(dir))
					for i, c := range cuts {
						dir = c.dir
						if i == len(cuts)-1 { // the next life finds it as the cut left it
							c.dir = dirWith(t, filesIn(t, dir))
						}
						s, contents := open(t, c.dir, delay)
						got := modelOf(t, contents)
						if !slices.ContainsFunc(history[c.atLeast:], func(m model) bool { return maps.Equal(m, got) }) {
							t.Errorf("cut %d left no state from step %d on", done+i, c.atLeast)
						}
						check(t, s.Close())
						check(t, os.RemoveAll(c.dir))
					}
					done += len(cuts)
				}
			})
		})
	}
}

// liveUntilCut returns the states that the store went through, and cuts that were made on the way.
func liveUntilCut(t *testing.T, dir string, delay time.Duration, chance *rand.Rand) (history []model, cuts []cut) {
	d := disk.Under(t, dir)
	s, contents := open(t, dir, delay)
	w := newWorkload(t, s, contents, chance)
	history = []model{maps.Clone(w.now)}
	var acknowledged, safe atomic.Int64
	var cutting sync.Mutex
	luck := seeded(chance.Int())
	d.SetSyncTime(2 * time.Millisecond)
	d.SetHook(func(call disk.Call) error {
		cutting.Lock()
		defer cutting.Unlock()
		switch odds := map[disk.Call]int{
			disk.Write:   500,
			disk.Sync:    100,
			disk.Open:    6,
			disk.SyncDir: 6,
			disk.Remove:  3,
		}[call]; {
		case odds == 0 || luck.IntN(odds) > 0:
		case luck.IntN(4) == 0:
			cuts = append(cuts, cut{atLeast: acknowledged.Load()})
			cuts[len(cuts)-1].dir = d.Copy(t)
		default:
			cuts = append(cuts, cut{atLeast: safe.Load()})
			cuts[len(cuts)-1].dir = d.CutPower(t, luck)
		}
		return nil
	})
	var timers sync.WaitGroup
	for range 400 {
		commit, isWait := w.step()
		history = append(history, maps.Clone(w.now))
		if !isWait && chance.IntN(3) > 0 {
			continue
		}
		check(t, commit.Wait())
		steps := int64(len(history) - 1)
		acknowledged.Store(steps)
		if isWait || delay == always {
			safe.Store(steps)
		} else {
			timers.Go(func() {
				time.Sleep(delay)
				safe.Store(max(safe.Load(), steps))
			})
			time.Sleep(time.Duration(1+chance.IntN(200)) * time.Millisecond)
		}
	}
	timers.Wait()
	check(t, s.Close())
	if cuts == nil {
		cuts = []cut{{d.CutPower(t, luck), int64(len(history) - 1)}}
	}
	return history, cuts
}
