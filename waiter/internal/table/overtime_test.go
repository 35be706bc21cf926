package table

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A chronicle is the naive twin of one wait over time. It keeps every message,
// and each second reads them all again.
type chronicle struct {
	wire.Terms
	armed    time.Duration
	entries  []entry
	turns    map[int]entry // in order: where each condition began to count
	reported map[episode]int
	met      []string
	ended    bool
	said     []string
}

type entry struct {
	wire.Message // none for a gap
	number       int
	at           time.Duration
	crash        bool
}

type episode struct {
	condition int
	topic     string
}

// holds says whether a class meets a condition, with which value, and since which entry.
func (x *chronicle) holds(now time.Duration, condition int, topic string) (value string, since int, ok bool) {
	c, turn := &x.Conditions[condition], x.turns[condition]
	primed, heard, start := c.From == nil, false, (*entry)(nil)
	var latest []byte
	var fields []byte // of a merge: the members so far, latest first, since the first of a name counts
	quiet, first, last := max(x.armed, turn.at), 0, 0
	for i := range x.entries {
		e := &x.entries[i]
		if e.Classes == nil {
			start, quiet = nil, max(quiet, e.at)
			fields = nil
			if e.crash { // the disk has classes in the order in which they were first heard
				last = first
			}
			continue
		}
		if !c.Filters[0].Matches(e.Classes[0]) {
			continue
		}
		seen := e.Message
		if c.Merge && e.Classes[0].Topic() == topic {
			if members, isObject := bytes.CutPrefix(bytes.TrimSpace(e.Payload), []byte("{")); isObject {
				fields = slices.Concat(members[:len(members)-1], []byte(","), fields)
			} else {
				fields = nil
			}
			seen.Payload = slices.Concat([]byte("{"), fields, []byte(`"end":0}`))
		}
		passes := c.Where.Hold(&seen.Read().Fields)
		heard = heard || passes
		if e.Classes[0].Topic() != topic || c.From != nil && e.number < x.reported[episode{condition, topic}] {
			continue
		}
		switch {
		case !passes:
			start = nil
		case start == nil && primed && e.number > turn.number:
			start = e
		}
		if passes {
			first = cmp.Or(first, e.number)
			quiet, last, latest = max(quiet, e.at), e.number, e.Payload
		}
		primed = primed || c.From.Hold(&seen.Read().Fields)
	}
	if c.Silent > 0 {
		return "[]", last, (last > 0 || topic == "" && !heard) && now-quiet >= c.Silent
	}
	if start == nil {
		return "", 0, false
	}
	return string(wire.ValueOf(latest, false).JSON), start.number, now-start.at >= c.For
}

// look acts on what holds now. fresh is the topic of a message that has just come.
func (x *chronicle) look(now time.Duration, fresh string) {
	for i := 0; i < len(x.Conditions) && !x.ended; i++ {
		if x.met[i] != "" && !x.Together || x.InOrder && i > 0 && x.met[i-1] == "" {
			continue
		}
		type holder struct {
			topic, value string
			since        int
		}
		var holders []holder
		for _, topic := range []string{"", "a/1", "a/2", "b"} {
			if value, since, ok := x.holds(now, i, topic); ok {
				holders = append(holders, holder{topic, value, since})
			}
		}
		slices.SortFunc(holders, func(a, b holder) int { return a.since - b.since })
		if x.Together {
			x.met[i] = ""
		}
		for _, h := range holders {
			key, c := episode{i, h.topic}, &x.Conditions[i]
			switch earlier, again := x.reported[key]; {
			case x.ended || x.Mode == wire.AllOf && x.met[i] != "":
			case x.Together:
				x.met[i] = "yes"
			case x.Mode == wire.AllOf:
				x.met[i], x.turns[i+1] = h.value, entry{number: len(x.entries), at: now}
				if !x.InOrder {
					clear(x.turns)
				}
			case c.From != nil || !again || earlier != h.since:
				x.said = append(x.said, h.topic+h.value)
				x.ended = !x.Follow
				x.reported[key] = h.since
				if c.From != nil {
					x.reported[key] = len(x.entries) + map[bool]int{false: 1}[c.For == 0]
				}
			}
		}
		if fresh == "" || i == len(x.Conditions)-1 {
			x.endIfEnough()
		}
	}
	if fresh != "" {
		x.endIfEnough()
	}
}

func (x *chronicle) endIfEnough() {
	met := len(slices.DeleteFunc(slices.Clone(x.met), func(value string) bool { return value == "" }))
	if x.Mode == wire.AllOf && !x.ended && (met == len(x.met) || x.Need > 0 && met >= x.Need) {
		x.said, x.ended = append(x.said, strings.Join(x.met, ",")), true
	}
}

func spoken(e Event) string {
	if m := e.Reply.Match; m != nil {
		topic := ""
		if len(m.Classes) > 0 {
			topic = m.Classes[0].Topic()
		}
		return topic + string(m.Value.JSON)
	}
	values := make([]string, len(e.Reply.AllOf))
	for i, p := range e.Reply.AllOf {
		if p.Match != nil {
			values[i] = map[bool]string{true: "yes", false: string(p.Match.Value.JSON)}[e.Wait.detail.Together]
		}
	}
	return strings.Join(values, ",")
}

// A theme is some conditions over time, and the payloads that they are tried with.
type theme struct {
	conditions []string
	simple     string // for lists only
	payloads   []string
}

var (
	wholeValues = theme{
		conditions: []string{
			`"where":{".":1},"for":3`, `"where":{".":{"gt":0}},"for":5`,
			`"silent":4`, `"where":{".":{"lt":2}},"silent":6`,
			`"from":{".":2},"where":{".":0}`, `"from":{".":{"gt":0}},"where":{".":1}`,
			`"from":{".":{"gt":0}},"where":{".":{"lt":2}},"for":2`,
		},
		simple:   `"where":{".":2}`,
		payloads: []string{"0", "1", "2"},
	}
	changedFields = theme{
		conditions: []string{
			`"merge":true,"where":{"p":1},"for":3`, `"merge":true,"where":{"p":1,"q":{"gt":0}},"for":2`,
			`"merge":true,"from":{"p":0,"q":1},"where":{"p":1}`,
			`"merge":true,"from":{"q":0},"where":{"p":1,"q":1},"for":2`,
			`"where":{"p":1},"for":2`,
		},
		simple: `"merge":true,"where":{"p":{"lt":1},"q":1}`,
		payloads: []string{
			`{"p":0}`, `{"p":1}`, `{"p":1}`, `{"q":0}`, `{"q":1}`, `{"q":1}`,
			`{"r":1}`, `{"p":1,"q":1}`, `{"p":0,"q":1}`, "7",
			`{"q":0}` + strings.Repeat(" ", where.LargePayload), // which no journal keeps
		},
	}
)

func randomWaitOverTime(t *rapid.T, theme theme) string {
	condition := func(more ...string) string {
		tests := pick(t, append(more, theme.conditions...)...)
		return fmt.Sprintf(`"message_class":%q,%s`, pick(t, "a", "a", "a/1", "b", "*"), tests)
	}
	list := func() string {
		simple := theme.simple
		return fmt.Sprintf(`[{%s},{%s},{%s}]`,
			condition(simple, simple), condition(simple, simple), condition(simple, simple))
	}
	switch mode := pick(t, "follow", "durable", "any_of", "all_of", "all_of"); mode {
	case "follow", "durable":
		return fmt.Sprintf(`%s,%q:true`, condition(), mode)
	case "any_of":
		return `"durable":true,"any_of":` + list()
	default:
		return `"durable":true,"all_of":` + list() +
			pick(t, "", `,"in_order":true`, `,"together":true`, `,"need":2`, `,"together":true,"need":2`)
	}
}

func TestWaitsOverTimeAgreeWithANaiveTwinAndWithExplain(t *testing.T) {
	t.Run("whole values", func(t *testing.T) { compareOverTime(t, wholeValues) })
	t.Run("changed fields", func(t *testing.T) { compareOverTime(t, changedFields) })
}

func compareOverTime(t *testing.T, theme theme) {
	seed()
	reports := 0
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		c := h.NewClient("", "")
		// so that tests are indexed
		h.mustAdd(h.request(c, "crowd", `{"id":"x","durable":true,"message_class":"a","where":{".":9}}`))
		terms := randomWaitOverTime(t, theme)
		alone := pick(t, true, true, false)
		for i := 0; !alone && i < fewWatches; i++ { // so that the table keeps notes; these never end
			like := strings.NewReplacer(`"for":`, `"for":9999`, `"silent":`,
				`"silent":9999`, `"where":{`, `"where":{"z":1,`)
			h.mustAdd(h.request(c, "crowd", fmt.Sprintf(`{"id":"%d",%s}`, i, like.Replace(terms))))
		}
		r := h.request(c, "me", `{"id":"w",`+terms+"}")
		h.mustAdd(r)
		twin := chronicle{
			Terms:    r.Terms,
			armed:    h.now,
			turns:    map[int]entry{},
			reported: map[episode]int{},
			met:      make([]string, len(r.Conditions)),
		}
		var said []string
		for range 40 {
			for range pick(t, 0, 1, 1, 2, 7) {
				h.now += time.Second
				twin.look(h.now, "")
			}
			h.Expire(h.now)
			next, w := entry{number: len(twin.entries) + 1, at: h.now}, h.Find(wire.Key{ReplyTo: "me", ID: "w"})
			switch action := rapid.IntRange(0, 15).Draw(t, "action"); {
			case !w.Pending():
			case action == 14 && r.Durable:
				h.Interrupt(h.now)
				h.Resume(h.now)
			case action == 15 && r.Durable:
				h.take()
				h.sync()
				h.crash()
				next.crash = true
				c = h.NewClient("", "")
			default:
				next.Message = message(t, pick(t, "a.1", "a.1", "a.2", "b"), pick(t, theme.payloads...))
				if pick(t, true, false) { // explain reads the journal, which the message must do too
					h.publish(h.now, next.Message)
					break
				}
				excerpt, _ := h.Excerpt(w, next.Classes)
				var imagined match.Offered
				imagined.Start(&next.Message, false)
				effect := excerpt.Try(h.now, &imagined).Effect
				if took := h.publish(h.now, next.Message); effect != "" && took == 0 ||
					alone && effect == "" && took > 0 ||
					(effect == wire.Ends) == w.Pending() {
					t.Fatalf("explain said %q; %d took the message, pending %t", effect, took, w.Pending())
				}
			}
			twin.entries = append(twin.entries, next)
			if next.Classes != nil {
				twin.look(h.now, next.Classes[0].Topic())
			}
			events := h.take()
			h.sync()
			for _, e := range append(events, h.take()...) {
				if e.Reply.Status == wire.Matched {
					said = append(said, spoken(e))
				}
			}
			if !slices.Equal(said, twin.said) {
				t.Fatalf("%s\nthe table said %q\nand its twin   %q", r.Payload, said, twin.said)
			}
			if twin.ended {
				break
			}
		}
		reports += len(said)
		h.requireNothingLeft(c)
		requireNoNotes(h)
	})
	if reports < 200 {
		t.Errorf("only %d matches were compared", reports)
	}
}
