package waiter

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// endedWaits returns a waiter, and the events of n waits that one payload ends.
func endedWaits(t *testing.T, n int, payload string) (*Waiter, []table.Event) {
	settings := &Settings{Prefix: wire.DefaultPrefix, Limits: limits.Default(), Access: access.NewPolicy(wire.DefaultPrefix, nil)}
	w := New(settings, nil, nil, nil, nil)
	wait, _ := settings.parser().Wait([]byte(`{"message_class":"a","reply_to":"attesa/reply/me"}`))
	for range n {
		if _, err := w.table.Add(time.Second, &table.Request{Wait: wait, Client: w.NewClient("", "")}); err != nil {
			t.Fatal(err)
		}
	}
	c, _ := class.Parse("a.b")
	w.table.Offer(3*time.Second, wire.Message{Classes: []class.Class{c}, Payload: []byte(payload)})
	return w, w.table.Take(nil)
}

func TestRecentOutcomesAreFewAndKeepOnlyTheStartOfAValue(t *testing.T) {
	w, events := endedWaits(t, recentOutcomes-1, "x"+strings.Repeat("é", 1<<19))
	w.history.note(events)
	w.history.note(events)
	recent := w.Recent("")
	if len(recent) != recentOutcomes || recent[0].Number != 2*uint64(len(events)) {
		t.Fatalf("%d outcomes, the first being number %d", len(recent), recent[0].Number)
	}
	o := recent[0]
	if o.Status != wire.Matched || o.WaitedFor != "a" || o.Class != "a.b" || o.Waited != 2 ||
		!strings.HasSuffix(o.ValueStart, "é…") || !utf8.ValidString(o.ValueStart) {
		t.Errorf("got %+v", o)
	}
	if held := cap(w.history.recent[0].value); held > 2*valueStart {
		t.Errorf("an outcome holds %d bytes of its value", held)
	}
}

func TestNotingOutcomesAllocatesNothing(t *testing.T) {
	w, events := endedWaits(t, recentOutcomes, "ok")
	if n := testing.AllocsPerRun(10, func() { w.history.note(events) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
