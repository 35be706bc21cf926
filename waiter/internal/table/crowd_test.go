package table

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A crowd is many waits over time on one topic, told apart by the number that
// stands for N in their terms and in the payloads.
type crowd struct{ name, terms, payload string }

var crowds = []crowd{
	{"for", `"message_class":"x","where":{"id":N},"for":"1h"`, `{"id":N}`},
	{"for with a threshold", `"message_class":"x","where":{"id":N,"w":{"lt":5}},"for":"1h"`, `{"id":N,"w":1}`},
	{"for in a range", `"message_class":"x","where":{"w":{"ge":N,"le":N.5}},"for":"1h"`, `{"w":N}`},
	{"from", `"message_class":"x","from":{"id":N,"on":true},"where":{"id":N,"on":false}`, `{"id":N,"on":true}`},
	{"one from for all", `"message_class":"x","from":{"on":true},"where":{"id":N,"on":false}`, `{"id":N,"on":true}`},
	{"together", `"together":true,"all_of":[{"message_class":"x","where":{"id":N}},{"message_class":"y"}]`, `{"id":N}`},
	{"silent", `"message_class":"x","where":{"id":N},"silent":"1h"`, `{"id":N}`},
	{"merge", `"message_class":"x","merge":true,"where":{"a":1,"id":N},"for":"1h"`, `{"id":N,"a":1}`},
	{
		"merge with from",
		`"message_class":"x","merge":true,"from":{"a":1,"id":N},"where":{"a":0,"id":N}`, `{"id":N,"a":1}`,
	},
}

// gather arms the waits, and returns a message for each. The table has had the first.
func (c crowd) gather(t failer, waits int) (*harness, []wire.Message) {
	h := newHarness(t)
	h.Limits.MaxWaitBytes = limits.GiB
	client, messages := h.NewSharedClient(""), make([]wire.Message, waits)
	for i := range waits {
		number := strings.NewReplacer("N", fmt.Sprint(i))
		h.mustAdd(h.request(client, "me", "{"+number.Replace(c.terms)+"}"))
		messages[i] = message(t, "x", number.Replace(c.payload))
	}
	h.publish(h.now, messages[0])
	return h, messages
}

func TestAMessageLooksAtFewOfTheWaitsOverTimeOnItsTopic(t *testing.T) {
	for _, c := range crowds {
		h, messages := c.gather(t, 300)
		for _, m := range messages[100:200] {
			m.Reading = m.Read()
			if visited := len(h.Preview(&m)); visited > 5 {
				t.Fatalf("%s: %s is given to %d waits", c.name, m.Payload, visited)
			}
			if took := h.publish(h.now, m); took == 0 && c.name != "one from for all" {
				t.Fatalf("%s: no wait took %s", c.name, m.Payload)
			}
		}
		h.requireNothingLeft(h.slots[0].owner())
		requireNoNotes(h)
	}
}

func TestAJournalThatIsFullCostsOnlyTime(t *testing.T) {
	h, _ := crowd{terms: `"message_class":"x","merge":true,"where":{"id":N,"on":true,"ok":true}`}.gather(t, 20)
	h.publish(h.now, message(t, "x", `{"on":true}`))
	h.Limits.MaxWaitBytes = h.bytes + 20*limits.KiB
	for i := range 10 {
		h.publish(h.now, message(t, "x", `{"ok":true,"pad":"`+strings.Repeat("x", 200*i)+`"}`))
		if most := h.Limits.MaxWaitBytes / noteShare; h.noteBytes > most {
			t.Fatalf("notes take %d bytes of %d", h.noteBytes, most)
		}
	}
	if took := h.publish(h.now, message(t, "x", `{"id":7}`)); took != 1 || h.Size().Pending != 19 {
		t.Errorf("%d waits took the last field, and %d are pending", took, h.Size().Pending)
	}
}

func TestAFailingMessageStopsAClockThatABacklogHasYetToStart(t *testing.T) {
	h, _ := crowds[0].gather(t, 20)
	h.mustAdd(h.request(h.NewClient("", ""), "late",
		`{"id":"w","message_class":"x","retained":true,"where":{"id":99},"for":1}`))
	w, stored := h.Find(wire.Key{ReplyTo: "late", ID: "w"}), make([]wire.Message, 1000)
	for i := range stored {
		stored[i] = message(t, fmt.Sprint("x.", i), "{}")
	}
	more := h.OfferRetained(h.now, w, stored)
	h.publish(h.now, message(t, "x", `{"id":99}`))
	h.publish(h.now, message(t, "x", `{"id":1}`))
	if !more {
		t.Fatal("there was no backlog")
	}
	for more {
		_, more = h.WorkOff(h.now, w, Stride, nil)
	}
	h.Expire(h.now + time.Minute)
	if !w.Pending() {
		t.Error("the clock ran out")
	}
}

func TestAJournalShowsAWaitWhatItsGrantsAllowedWhenEachMessageCame(t *testing.T) {
	const terms = `{"id":"w","message_class":"*","merge":true,"where":{"go":1,"ok":1}}`
	h, _ := crowd{terms: `"message_class":"*","merge":true,"where":{"id":N}`}.gather(t, 20)
	h.mustAdd(h.request(h.NewClient("guest", ""), "guest", terms))
	w := h.Find(wire.Key{ReplyTo: "guest", ID: "w"})
	h.publish(h.now, message(t, "secret", `{"ok":1}`))
	h.publish(h.now, message(t, "door", `{"ok":1}`))
	h.hidden["guest"] = ""
	h.Regrant(h.now)
	h.publish(h.now, message(t, "secret", `{"go":1}`))
	if !w.Pending() {
		t.Fatal("it was met by a field that came while the class was hidden")
	}
	h.publish(h.now, message(t, "door", `{"go":1}`))
	if w.Pending() {
		t.Error("it forgot a field that it was always allowed")
	}
}

func TestAFromIsPassedAgainAfterItsGrantComesBack(t *testing.T) {
	const terms = `"message_class":"*","from":{"on":true},"where":{"id":N}`
	h, _ := crowd{terms: terms}.gather(t, 20)
	h.mustAdd(h.request(h.NewClient("guest", ""), "guest", `{"id":"w",`+strings.Replace(terms, "N", "99", 1)+"}"))
	w := h.Find(wire.Key{ReplyTo: "guest", ID: "w"})
	h.publish(h.now, message(t, "secret", `{"on":true}`))
	h.hidden["guest"] = ""
	h.Regrant(h.now)
	for _, payload := range []string{`{"id":99}`, `{"on":true}`, `{"id":99}`} {
		if !w.Pending() {
			t.Fatalf("it ended before %s", payload)
		}
		h.publish(h.now, message(t, "secret", payload))
	}
	if w.Pending() {
		t.Error("it was not met")
	}
}

func requireNoNotes(h *harness) {
	h.t.Helper()
	entries := h.stakes.Len() + len(h.froms) + len(h.fromMembers) + len(h.journals) + len(h.backlogged)
	if entries > 0 || h.noteBytes != 0 {
		h.t.Fatalf("left behind: %+v", h.overTime)
	}
}

// BenchmarkCrowdOverTime offers messages to waits over time on one topic. Each
// message advances one wait, and most also set back the one before.
func BenchmarkCrowdOverTime(b *testing.B) {
	for _, c := range crowds {
		for _, waits := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(c.name, "/waits=", waits), func(b *testing.B) {
				h, messages := c.gather(b, waits)
				b.ReportAllocs()
				for i := 0; b.Loop(); i = (i + 7919) % waits {
					h.publish(h.now, messages[i])
				}
				if h.Size().Pending != waits {
					b.Fatal("a wait has ended")
				}
			})
		}
	}
}
