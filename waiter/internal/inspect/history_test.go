package inspect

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
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// An emptyWorld has no users and no subscribers.
type emptyWorld struct{ table.World }

var everything = access.NewPolicy(wire.DefaultPrefix, nil).Rights("")

func (emptyWorld) Grants(_, _ string) match.Grants { return everything }

// onlyHistory is a waiter of which nothing else is asked.
type onlyHistory struct {
	Source
	history History
}

func (s *onlyHistory) History() *History { return &s.history }
func (*onlyHistory) Now() time.Duration  { return time.Minute }

// endedWaits returns a waiter, and the events of n waits that one payload ends.
func endedWaits(t *testing.T, n int, payload string) (*onlyHistory, []table.Event) {
	parser := wire.Parser{Prefix: wire.DefaultPrefix, Limits: new(limits.Default())}
	waits := table.New(emptyWorld{}, table.Settings{Limits: parser.Limits})
	wait, _ := parser.Wait([]byte(`{"message_class":"a","reply_to":"attesa/reply/me"}`))
	for range n {
		if _, err := waits.Add(time.Second, &table.Request{Wait: wait, Client: waits.NewClient("", "")}); err != nil {
			t.Fatal(err)
		}
	}
	c, _ := class.Parse("a.b")
	waits.Offer(3*time.Second, &wire.Message{Classes: []class.Class{c}, Payload: []byte(payload)})
	return &onlyHistory{}, waits.Take(nil)
}

func TestRecentOutcomesAreFewAndKeepOnlyTheStartOfAValue(t *testing.T) {
	w, events := endedWaits(t, recentOutcomes-1, "x"+strings.Repeat("é", 1<<19))
	w.history.Note(events)
	w.history.Note(events)
	recent, _ := NewViewer(w, "", everything).Recent()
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
	w.history.Note(events)
	if n := testing.AllocsPerRun(10, func() { w.history.Note(events) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAValueThatIsCutAnywhereReadsAsItsStart(t *testing.T) {
	const whole = `<é "a">|\|b`
	value := wire.ValueOf(wire.JSON(strings.Split(whole, "|")), false).JSON
	for n := range value {
		elements, cut := readValueStart(value[:n])
		if got := strings.Join(elements, "|"); !cut || !strings.HasPrefix(whole, got) ||
			n == len(value)-1 && got != whole {
			t.Errorf("%s reads as %q", value[:n], got)
		}
	}
}

func TestManyUsersShareTheRoomAndEachKeepsItsLatest(t *testing.T) {
	var h History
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
