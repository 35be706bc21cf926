package waiter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// endedWaits returns a waiter, and the events of n waits that one payload ends.
func endedWaits(t *testing.T, n int, payload string) (*Waiter, []table.Event) {
	settings := &Settings{Prefix: wire.DefaultPrefix, Limits: limits.Default(), Access: access.NewPolicy(wire.DefaultPrefix, nil)}
	w := New(settings, nil, nil, nil, nil)
	wait, _ := settings.parser().Wait([]byte(`{"message_class":"a","reply_to":"attesa/reply/me"}`))
	for range n {
		if _, err := w.table.Add(time.Second, &table.Request{Wait: wait, Client: clientOf(w.NewClient("", ""))}); err != nil {
			t.Fatal(err)
		}
	}
	c, _ := class.Parse("a.b")
	w.table.Offer(3*time.Second, &wire.Message{Classes: []class.Class{c}, Payload: []byte(payload)})
	return w, w.table.Take(nil)
}

func TestRecentOutcomesAreFewAndKeepOnlyTheStartOfAValue(t *testing.T) {
	w, events := endedWaits(t, recentOutcomes-1, "x"+strings.Repeat("é", 1<<19))
	w.history.note(events)
	w.history.note(events)
	recent, _ := w.Recent("")
	if len(recent) != recentOutcomes || recent[0].Number != 2*uint64(len(events)) {
		t.Fatalf("%d outcomes, the first being number %d", len(recent), recent[0].Number)
	}
	o, s := recent[0], recent[0].Subjects[0]
	if o.Status != wire.Matched || s.Filter != "a" || s.Class != "a.b" || o.Waited != 2 ||
		!s.Cut || !strings.HasSuffix(s.Value[0], "é") || !utf8.ValidString(s.Value[0]) {
		t.Errorf("got %+v", o)
	}
	if held := cap(w.history.users[""].recent[0].subjects[0].value); held > 2*valueStart {
		t.Errorf("an outcome holds %d bytes of its value", held)
	}
}

func TestNotingOutcomesAllocatesNothing(t *testing.T) {
	w, events := endedWaits(t, recentOutcomes, "ok")
	w.history.note(events)
	if n := testing.AllocsPerRun(10, func() { w.history.note(events) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAValueThatIsCutAnywhereReadsAsItsStart(t *testing.T) {
	const whole = `<é "a">|\|b`
	value := wire.ValueOf(wire.JSON(strings.Split(whole, "|")), false).JSON
	for n := range value {
		elements, cut := readValueStart(value[:n])
		if got := strings.Join(elements, "|"); !cut || !strings.HasPrefix(whole, got) || n == len(value)-1 && got != whole {
			t.Errorf("%s reads as %q", value[:n], got)
		}
	}
}

func TestManyUsersShareTheRoomAndEachKeepsItsLatest(t *testing.T) {
	var h history
	for number := range uint64(recentOutcomes + 5) {
		h.of("first").place(h.room()).number = number
	}
	for n := range recentForAll / 4 {
		h.of(fmt.Sprint(n))
	}
	h.of("first").place(h.room()).number = 1000
	var got []uint64
	for _, e := range h.of("first").recent {
		got = append(got, e.number)
	}
	slices.Sort(got)
	if !slices.Equal(got, []uint64{recentOutcomes + 4, 1000}) {
		t.Errorf("the first user keeps %v", got)
	}
}
