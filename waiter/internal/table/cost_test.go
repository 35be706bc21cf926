package table

import (
	"fmt"
	"testing"
	"time"
	"unsafe"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestAPlainWaitFitsIn96Bytes(t *testing.T) {
	if size := unsafe.Sizeof(Wait{}); size > 96 {
		t.Errorf("a Wait takes %d bytes", size)
	}
}

func TestAMessageThatNoWaitWantsAllocatesNothing(t *testing.T) {
	h := newHarness(t)
	for _, terms := range []string{
		`"message_class":"plant.line1"`, `"message_class":"plant.*.alarm"`,
		`"message_class":["plant","site"],"where":{"t":{"gt":5}}`,
		`"message_class":"plant/line2/rpc","where":{"id":1}`, `"message_class":"*.*.rpc","where":{"id":{"gt":1}}`,
	} {
		h.mustAdd(h.request(h.NewClient("", ""), "me", "{"+terms+"}"))
	}
	for _, classes := range []string{"office.lamp", "office.line2.meter,office.line1"} {
		m := message(t, classes, `{"id":1,"t":9}`)
		if n := testing.AllocsPerRun(100, func() { h.publish(h.now, m) }); n != 0 || h.Eventful() {
			t.Errorf("%s: %v allocations, events: %t", classes, n, h.Eventful())
		}
	}
}

// correlated returns a table of waits on one topic, each for its own id.
func correlated(t failer, waits int) (*harness, []*Request) {
	h := newHarness(t)
	c, requests := h.NewSharedClient(""), make([]*Request, waits)
	for i := range requests {
		requests[i] = h.request(c, "me",
			fmt.Sprintf(`{"message_class":"gateway/rpc","where":{"done":true,"id":%d}}`, i))
		h.mustAdd(requests[i])
	}
	return h, requests
}

func answer(t failer, id int) wire.Message {
	return message(t, "gateway.rpc", fmt.Sprintf(`{"src":"relay-4","done":true,"id":%d,"result":{"was_on":false}}`, id))
}

func TestAMessageLooksAtFewOfTheWaitsThatDifferInAnID(t *testing.T) {
	h, _ := correlated(t, 5000)
	m, visited := answer(t, 4000), 0
	h.buckets.Match(m.Classes[0], func(b *bucket) { b.index.Find(&m.Read().Fields, func(*Wait) { visited++ }) })
	if matched := h.publish(h.now, m); matched != 1 || visited > 2 {
		t.Errorf("looked at %d waits to match %d", visited, matched)
	}
}

func TestABurstOfWaitsLeavesNoMemoryBehind(t *testing.T) {
	h, _ := correlated(t, 2*worthKeeping)
	h.Cancel(h.now, wire.Key{ReplyTo: "me"})
	if spare := Recycle(h.Take(nil)); cap(spare)+cap(h.slots)+cap(h.free) > 0 {
		t.Errorf("room is kept for %d events and %d waits", cap(spare), cap(h.slots))
	}
}

func TestCorrelationDataSentAgainCountsAsBytes(t *testing.T) {
	h := newHarness(t)
	h.Limits.MaxWaitBytes = 1000
	r := h.request(h.NewClient("", ""), "me", `{"id":"a","message_class":"x"}`)
	h.mustAdd(r)
	r.Correlation = make([]byte, 2000)
	if err := h.add(r); err == nil || err.Code != wire.Limit {
		t.Errorf("got %v, want a limit", err)
	}
	h.requireNothingLeft(r.Client)
}

func TestADeadlineThatAMessageNoticesIsNotItsDoing(t *testing.T) {
	h := newHarness(t)
	h.mustAdd(h.request(h.NewClient("", ""), "me", `{"id":"a","message_class":"x","durable":true,"timeout":1}`))
	h.publish(h.now+time.Second, message(t, "x", ""))
	h.publish(h.now+time.Second+resultTTL, message(t, "x", ""))
	if e := h.Take(nil); len(e) != 2 || e[0].Reply.Status != wire.Timeout || !e[1].Forget ||
		!e[0].Expired || !e[1].Expired {
		t.Errorf("got %+v, want a timeout and then a forgotten outcome, both expired", e)
	}
}

// BenchmarkCorrelation offers messages to waits on one topic that each want
// another id. Each message ends one wait, which is then armed again.
func BenchmarkCorrelation(b *testing.B) {
	for _, waits := range []int{100, 100_000} {
		b.Run(fmt.Sprint("waits=", waits), func(b *testing.B) {
			h, requests := correlated(b, waits)
			messages := make([]wire.Message, waits)
			for i := range messages {
				messages[i] = answer(b, i)
			}
			var spare []Event
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 7919) % waits {
				if h.publish(h.now, messages[i]) != 1 || h.add(requests[i]) != nil {
					b.Fatal("the message did not end one wait")
				}
				spare = Recycle(h.Take(spare))
			}
		})
	}
}
