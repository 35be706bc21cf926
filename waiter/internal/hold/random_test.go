package hold

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

var seeds = flag.Uint64("seeds", 60, "how many random histories to try")

// A holder is what a client knows of its hold.
type holder struct {
	wire.Hold
	id     string
	worker string
	until  time.Duration // it must have stopped by then
}

// A history drives a rig at random, and checks what clients see.
type history struct {
	*rig
	random  *rand.Rand
	asked   int
	workers map[string]string // by request
	holders map[wire.Fence]*holder
	fence   wire.Fence

	stored   map[uint64]bool // jobs whose message was acknowledged
	finished map[uint64]bool // their release was confirmed
	attempts map[uint64]int
}

func TestHoldsNeverOverlapAndEveryJobIsFinished(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{
				rig:      newRig(t),
				random:   rand.New(rand.NewPCG(seed, 0)),
				workers:  map[string]string{},
				holders:  map[wire.Fence]*holder{},
				stored:   map[uint64]bool{},
				finished: map[uint64]bool{},
				attempts: map[uint64]int{},
			}
			h.onReply = h.hear
			h.askFor(`{"queue":"q","message_class":"*"}`, "")
			h.settle()
			for range 500 {
				h.step()
			}
			h.drain()
		})
	}
}

func (h *history) askFor(request, worker string) {
	h.asked++
	id := fmt.Sprint("r", h.asked)
	h.workers[id] = worker
	maps.DeleteFunc(h.holders, func(_ wire.Fence, x *holder) bool { return worker != "" && x.worker == worker })
	h.ask("", id, request)
}

func (h *history) hear(id string, reply wire.Reply) {
	given := reply.Hold
	if given == nil {
		if reply.Status != wire.Cancelled {
			h.t.Fatalf("%s: %s", id, describe(reply))
		}
		return
	}
	if given.Fence <= h.fence {
		h.t.Fatalf("fence %d follows %d", given.Fence, h.fence)
	}
	h.fence = given.Fence
	for _, other := range h.holders {
		if other.until > h.now && other.Seq == given.Seq && other.Slot == given.Slot {
			h.t.Fatalf("%s got %s while %s holds it", id, describe(reply), other.id)
		}
	}
	if given.Seq != 0 {
		if h.finished[given.Seq] || given.Attempt <= h.attempts[given.Seq] {
			h.t.Fatalf("%s got %s, which was finished or had had that attempt", id, describe(reply))
		}
		h.attempts[given.Seq] = given.Attempt
	}
	h.holders[given.Fence] = &holder{*given, id, h.workers[id], h.now + given.Lease}
}

func pick[K wire.Fence | string, V any](random *rand.Rand, m map[K]V) (key K, ok bool) {
	if len(m) == 0 {
		return key, false
	}
	return slices.Sorted(maps.Keys(m))[random.IntN(len(m))], true
}

func (h *history) step() {
	fence, anyHolds := pick(h.random, h.holders)
	id, anyWaits := pick(h.random, h.pending)
	lease := 1 + h.random.IntN(5)
	switch n := h.random.IntN(100); {
	case n < 8:
		h.askFor(fmt.Sprintf(`{"lock":"press","slots":2,"lease":%d}`, lease), "")
	case n < 16:
		h.askFor(fmt.Sprintf(`{"queue":"q","lease":%d}`, lease), "")
	case n < 22:
		worker := fmt.Sprint("w", h.random.IntN(3))
		h.askFor(fmt.Sprintf(`{"queue":"q","lease":%d,"worker":%q}`, lease, worker), worker)
	case n < 32:
		seq := h.collect(h.Queue(QueueName{Name: "q"}), "x")
		h.afterSync = append(h.afterSync, func() { h.stored[seq] = true })
	case n < 46 && anyHolds:
		h.release(h.holders[fence], n%4 == 0)
	case n < 52 && anyHolds:
		h.renew(h.holders[fence])
	case n < 56 && anyWaits:
		h.withdraw(id)
	case n < 60 && anyWaits:
		h.absent[id] = !h.absent[id]
		h.Wake()
	case n < 66:
		h.now += time.Duration(h.random.IntN(1500)) * time.Millisecond // the timer is late
		h.wall = time.UnixMicro(h.random.Int64N(1000))
	case n < 68:
		h.restart()
	case n < 84:
		h.run(&h.reads)
	default:
		h.sync()
	}
	h.take()
}

func (h *history) renew(x *holder) {
	err := h.Renew(h.now, User{}, x.Fence)
	switch {
	case err == nil:
		x.until = h.now + x.Lease
	case x.until > h.now:
		h.t.Fatalf("%s lost its hold early: %v", x.id, err)
	}
}

func (h *history) release(x *holder, failed bool) {
	delete(h.holders, x.Fence)
	err := h.Release(h.now, User{}, x.Fence, failed)
	if err != nil && x.until > h.now {
		h.t.Fatalf("%s lost its hold early: %v", x.id, err)
	}
	if err == nil && !failed && x.Seq != 0 {
		h.afterSync = append(h.afterSync, func() { h.finished[x.Seq] = true })
	}
}

// drain has one good worker finish what is left. Then nothing may be left over.
func (h *history) drain() {
	for id := range h.pending {
		h.withdraw(id)
	}
	h.advance(2*LongestPause, h.settle)
	clear(h.holders)
	for len(h.pending) == 0 {
		h.askFor(`{"queue":"q"}`, "")
		h.settle()
		for _, x := range h.holders {
			h.release(x, false)
		}
	}
	for seq := range h.stored {
		if !h.finished[seq] {
			h.t.Errorf("job %d was never finished", seq)
		}
	}
	h.Close(h.now, h.Queue(QueueName{Name: "q"}))
	h.settle()
	left := len(h.holds) + len(h.byKey) + len(h.locks) + len(h.alarms) + len(h.passed) + h.waiting + int(h.jobBytes)
	if left != 0 || len(h.written.records) > len([]string{countersKey, leaseKey}) {
		h.t.Errorf("left over: %+v, and the records %v", *h.Registry, slices.Sorted(maps.Keys(h.written.records)))
	}
}

func TestALongQueueHasLittleInMemory(t *testing.T) {
	g := newRig(t)
	var given []*wire.Hold
	g.onReply = func(_ string, reply wire.Reply) { given = append(given, reply.Hold) }
	g.ask("", "a", `{"queue":"q","message_class":"*"}`)
	q := g.Queue(QueueName{Name: "q"})
	for range 20 * readCount {
		g.collect(q, "x")
	}
	g.settle()
	if len(given) != 1 || len(q.ahead) > 2*readCount {
		t.Errorf("%d jobs went out, and %d are in memory", len(given), len(q.ahead))
	}
}

func TestNoJobHasItsFirstAttemptWhileTooManyAwaitAnother(t *testing.T) {
	g := newRig(t)
	var last *wire.Hold
	g.onReply = func(_ string, reply wire.Reply) { last = reply.Hold }
	g.ask("", "a", `{"queue":"q","message_class":"*"}`)
	q := g.Queue(QueueName{Name: "q"})
	for seq := range uint64(MaxRetries) {
		g.addRetry(g.now, q, retryRecord{Queue: q.ID, Seq: 100 + seq, Due: g.now + time.Minute})
	}
	g.collect(q, "x")
	g.settle()
	if last != nil {
		t.Fatalf("job %d went out", last.Seq)
	}
	g.forgetRetry(q, q.retries[100])
	g.touch(&q.line)
	g.settle()
	if last == nil {
		t.Error("no job went out once there was room")
	}
}
