package survival

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A worker uses locks and the queue "q" of orders.
type worker struct{ *mqtt.Client }

func newWorker(b *testbed.Broker) worker {
	w := worker{b.Dial(mqtt.Options{})}
	w.Subscribe("attesa/reply/worker", 1)
	return w
}

func (w worker) ask(op, format string, args ...any) mqtt.Reply {
	w.Publish("attesa/"+op, `{"reply_to":"attesa/reply/worker",`+fmt.Sprintf(format, args...)+"}")
	return w.Reply()
}

func (w worker) createQueue() {
	w.ask("wait", `"queue":"q","message_class":"order","lease":"100ms","timeout":"1ms"`)
}

func TestHoldsAndJobsAreAsTheyWereAcknowledgedAfterPowerCuts(t *testing.T) {
	t.Parallel()
	chance, d := rand.New(rand.NewPCG(*seed, 4)), disk.New(t)
	b := startOn(t, d.Dir, "")
	w := newWorker(b)
	w.createQueue()

	// A hold is asked for again until it is released, and must then come with the same fence.
	var (
		orders    []string // that are not finished
		fences    = map[string]int64{}
		lastFence int64
	)
	take := func(id, claim string) mqtt.Reply {
		r := w.ask("wait", `"id":%q,%s,"lease":"1h","timeout":"1s"`, id, claim)
		switch held := fences[id]; {
		case r.Status != "matched", held != 0 && r.Fence != held, held == 0 && r.Fence <= lastFence:
			t.Fatalf("the %s is %+v; it had the fence %d, and the last was %d", id, r, held, lastFence)
		case id == "job" && r.Value[0] != orders[0]:
			t.Fatalf("the job is %q, want the first of %q", r.Value, orders)
		}
		fences[id], lastFence = r.Fence, max(lastFence, r.Fence)
		return r
	}
	release := func(id, claim string) {
		if r := w.ask("release", `"fence":%d`, take(id, claim).Fence); r.Status != "done" {
			t.Fatalf("the release of the %s is %+v", id, r)
		}
		delete(fences, id)
	}
	const lock, job = `"lock":"press"`, `"queue":"q"`
	for cut := range *crashes / 2 {
		for step := range 1 + chance.IntN(5) {
			switch action := chance.IntN(6); {
			case action == 0:
				take("lock", lock)
			case action == 1:
				release("lock", lock)
			case action == 2 && len(orders) > 0:
				take("job", job)
			case action == 3 && len(orders) > 0:
				release("job", job)
				orders = orders[1:]
			default:
				orders = append(orders, fmt.Sprint("order ", cut, ".", step))
				w.Publish("order", orders[len(orders)-1])
			}
		}
		d = disk.Under(t, d.CutPower(t, chance))
		b.Stop()
		b = startOn(t, d.Dir, "")
		w = newWorker(b)
	}
	for ; len(orders) > 0; orders = orders[1:] {
		release("job", job)
	}
	if r := w.ask("wait", job+`,"timeout":"1ms"`); r.Status != "timeout" {
		t.Errorf("a further job is %+v", r)
	}
}

func TestDamageCostsAQueueOnlyTheJobsThatItHitAndRepeatsNoFence(t *testing.T) {
	t.Parallel()
	const orders, finished, take = 12, 4, `"queue":"q","lease":"100ms"`
	for round := range *crashes / 4 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			dir := disk.New(t).Dir
			b := startOn(t, dir, "")
			w := newWorker(b)
			w.createQueue()
			for n := range orders {
				w.Publish("order", bulky(fmt.Sprint("order ", n)))
			}
			for done := 0; done < finished; { // a lease may run out on a busy machine
				if w.ask("release", `"fence":%d`, w.ask("wait", take).Fence).Status == "done" {
					done++
				}
			}
			fence := w.ask("wait", `"lock":"press","lease":"100ms"`).Fence
			b.Stop()
			if round == 0 {
				spoil(t, dir, "order 7.")
			} else {
				t.Log("the damage is", disk.Damage(t, dir, rand.New(rand.NewPCG(*seed, uint64(round)))))
			}

			b = startOn(t, dir, "on_damaged_data: set_aside")
			w = newWorker(b)
			w.Publish("order", "end")
			var got []int
			for last := ""; last != "end"; {
				r := w.ask("wait", take)
				if r.Status != "matched" || r.Fence <= fence {
					t.Fatalf("after the fence %d it got %+v", fence, r)
				}
				fence, last = r.Fence, r.Value[0]
				if number, ok := strings.CutPrefix(strings.TrimRight(last, "."), "order "); ok {
					got = append(got, numberOf(number))
				}
				w.ask("release", `"fence":%d`, fence)
			}
			slices.Sort(got)
			got = slices.Compact(got)
			lost := costOf(b).Messages
			if len(got) != orders-finished-lost || got[0] < finished || round == 0 && lost != 1 {
				t.Errorf("it has the orders %v, and reports %d as lost", got, lost)
			}
		})
	}
}

func TestDamageToTheLargeRecordOfAQueuesOwnerDoesNotCostTheQueue(t *testing.T) {
	t.Parallel()
	dir, reader := disk.New(t).Dir, lasting(strings.Repeat("reader", 170))
	b := startOn(t, dir, "")
	c := b.Dial(reader)
	c.Subscribe("order", 1)
	c.Disconnect()
	w := newWorker(b)
	w.ask("wait", `"queue":"q","message_class":"order","timeout":"1ms","where":{"to":{"ne":%q}}`, bulky(""))
	w.Publish("order", `{"to":"Milan"}`)
	b.Stop()
	for _, text := range []string{`"client_id":"reader`, `"name":"q"`} {
		for strings.Contains(segmentIn(t, dir), text) {
			spoil(t, dir, text)
		}
	}

	b = startOn(t, dir, "on_damaged_data: set_aside")
	if jobs := b.Waiter().Size().Jobs; jobs != 1 {
		t.Errorf("the work queue has %d jobs", jobs)
	}
	if c := b.Dial(reader); !c.SessionPresent || c.Next().Topic != "order" {
		t.Error("the session has lost its queue")
	}
}
