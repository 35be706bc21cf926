package table

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func pick[V any](t *rapid.T, values ...V) V { return rapid.SampledFrom(values).Draw(t, "") }

func randomCondition(t *rapid.T) string {
	return fmt.Sprintf(`"message_class":%s,"where":%s`,
		pick(t, `"a"`, `"a.b"`, `"*"`, `"*.b"`, `"a/+"`, `"c"`, `"secret"`, `["a","c"]`, `["*.b","c"]`),
		pick(t, `null`, `null`, `null`, `{"n":1}`, `{"n":"1"}`, `{"n":-1}`, `{"n":1,"s":"x"}`, `{"n":{"gt":0}}`,
			`{".":"x"}`, `{"s":{"exists":false}}`, `{"n":{"le":1},"s":"x"}`,
			`{"s":{"contains":"x"}}`, `{"*":1}`, `{"0":"x"}`))
}

func randomTerms(t *rapid.T) string {
	switch mode := pick(t, "", "", "any_of", "all_of", "barrier"); mode {
	case "":
		return randomCondition(t) + pick(t, "", "", `,"raw":true`, `,"follow":true`, `,"durable":true`)
	case "barrier":
		return fmt.Sprintf(`"barrier":%q,"parties":%d`, pick(t, "go", "stop"), pick(t, 2, 2, 2, 3))
	default:
		return fmt.Sprintf(`%q:[{%s},{%s}],"durable":%t`,
			mode, randomCondition(t), randomCondition(t), pick(t, false, true))
	}
}

// A pair is a table and its twin, given the same random operations.
type pair struct {
	*harness
	twin    twin
	clients []*Client
	sent    []*Request
	ended   map[*Wait]bool
}

func (p *pair) send(t *rapid.T, text, replyTo string) {
	// The reply topic "guest" is that user's alone, as the waiter would ensure.
	i := 0
	if replyTo != "guest" {
		i = pick(t, 1, 2)
	}
	if p.clients[i].presence == link.Gone && pick(t, true, true, false) {
		p.clients[i] = p.NewClient(p.clients[i].user, "")
	}
	r := p.request(p.clients[i], replyTo, text)
	r.Correlation = []byte(pick(t, "", "", "token"))
	p.sent = append(p.sent, r)
	var code wire.Code
	if err := p.add(r); err != nil {
		code = err.Code
	}
	p.agree(code, p.twin.add(p.now, r, p.Limits.MaxWaits))
}

func (p *pair) agree(got, want any) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("the table has\n%v\nand its twin\n%v", got, want)
	}
}

func (p *pair) compare(*rapid.T) {
	p.twin.settle(p.now)
	for _, e := range p.events {
		if e.Ended && p.ended[e.Wait] {
			p.t.Fatalf("wait %q ended twice", e.Reply.ID)
		}
		p.ended[e.Wait] = p.ended[e.Wait] || e.Ended
	}
	events := p.take()
	p.sync()
	p.agree(transcript(append(events, p.take()...)), transcript(p.twin.events))
	p.agree(p.Size().Pending, len(p.twin.pending()))
	p.agree(p.Size().Kept, len(p.twin.waits)-len(p.twin.pending()))
	p.twin.events = nil
}

// transcript keeps the order of each wait's events, which is all that is promised.
func transcript(events []Event) string {
	slices.SortStableFunc(events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.To.Topic, b.To.Topic), cmp.Compare(a.Reply.ID, b.Reply.ID))
	})
	var lines []string
	for _, e := range events {
		lines = append(lines, e.To.Topic+" "+string(e.Reply.Encode(nil, 0).Bytes()))
	}
	return strings.Join(lines, "\n")
}

// seed gives properties the same input on every run, unless -rapid.seed says otherwise.
func seed() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_, _, _ = seed.Set("4"), flag.Set("rapid.steps", "120"), flag.Set("rapid.checks", "300")
	}
}

func TestTheTableAgreesWithANaiveTwin(t *testing.T) {
	seed()
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		h.Limits.MaxWaits = 12
		p := &pair{
			h,
			twin{world: h.fakeWorld},
			[]*Client{h.NewClient("guest", ""), h.NewClient("", ""), h.NewClient("", "")},
			nil,
			map[*Wait]bool{},
		}
		topic := func(t *rapid.T) string { return pick(t, "guest", "one", "two") }
		id := func(t *rapid.T) string { return pick(t, "a", "b", "c", "d", "e", "f") }
		wait := func(t *rapid.T) {
			p.send(t, fmt.Sprintf(`{"id":%q,"ack":true,"timeout":%s,%s}`,
				id(t), pick(t, "null", "10", "30"), randomTerms(t)), topic(t))
		}
		t.Repeat(map[string]func(*rapid.T){
			"": p.compare, "a wait": wait, "another wait": wait, "a third wait": wait,
			"again": func(t *rapid.T) {
				if len(p.sent) == 0 {
					t.Skip()
				}
				r := pick(t, p.sent[max(0, len(p.sent)-5):]...)
				p.send(t, string(r.Payload), r.ReplyTo)
			},
			"a message": func(t *rapid.T) {
				m := message(t, pick(t, "a", "a.b", "c", "ab", "secret.b", "a.b,c", "secret.b,c", "a,a.b"),
					pick(t, ``, `x`, `[1]`, `{"n":1}`, `{"n":1.0,"s":"x"}`, `{"n":"1.0"}`, `{"n":-1}`, `{"n":1`))
				p.agree(p.publish(p.now, m), p.twin.offer(p.now, m))
			},
			"cancel": func(t *rapid.T) {
				key := wire.Key{ReplyTo: topic(t), ID: pick(t, id(t), id(t), "")}
				p.agree(p.Cancel(p.now, key), p.twin.cancel(p.now, key))
			},
			"pass": func(t *rapid.T) {
				p.now += pick(t, 5*time.Second, 10*time.Second, 30*time.Second)
				p.Expire(p.now)
			},
			"presence": func(t *rapid.T) {
				if c := pick(t, p.clients...); c.presence != link.Gone {
					p.SetPresence(p.now, c, pick(t, link.Connected, link.Offline, link.Gone))
				}
			},
			"subscriber": func(t *rapid.T) {
				name := topic(t)
				p.audience[name] = pick(t, link.Gone, link.Offline, link.Connected)
				p.AudienceChanged(p.now, name)
			},
			"upset": func(*rapid.T) {
				p.Interrupt(p.now)
				p.twin.interrupt(p.now)
			},
		})
		p.requireNothingLeft(p.clients...)
	})
}
