package match_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A bed is one wait that is given every message, with no table and no index.
type bed struct {
	match.Matcher
	t      *testing.T
	now    time.Duration
	hidden hiddenTopic
}

// A hiddenTopic is grants that allow every other.
type hiddenTopic string

func (h hiddenTopic) MayReceive(c class.Class) bool { return c.Topic() != string(h) }
func (h hiddenTopic) MayWait(f class.Filter) bool   { return f.TopicFilter() != string(h) }

func termsOf(t *testing.T, fields string) wire.Terms {
	t.Helper()
	parser := wire.Parser{Prefix: wire.DefaultPrefix, Limits: new(limits.Default())}
	request, err := parser.Wait([]byte("{" + fields + "}"))
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return request.Terms
}

func arm(t *testing.T, fields string) *bed {
	t.Helper()
	b := &bed{Matcher: match.NewMatcher(termsOf(t, fields)), t: t, now: time.Second}
	b.Listen(b.now)
	return b
}

// message makes one of a topic and a payload, with a space between them.
func (b *bed) message(text string, stored bool) *match.Offered {
	topic, payload, _ := strings.Cut(text, " ")
	c, err := class.FromTopic(topic)
	if err != nil {
		b.t.Fatal(err)
	}
	m := new(match.Offered)
	m.Start(&wire.Message{Classes: []class.Class{c}, Payload: []byte(payload), Plain: true}, stored)
	m.ShowTo(b.hidden)
	return m
}

// hears requires that a message, a second after the last, takes a step.
func (b *bed) hears(text string, want match.Step) match.Result {
	b.t.Helper()
	b.now += time.Second
	r := b.Hear(b.now, b.message(text, false), math.MaxInt64)
	if r.Step != want {
		b.t.Fatalf("%s takes step %d, want %d", text, r.Step, want)
	}
	return r
}

// isDueIn requires that a clock runs out after d, or that none runs if d is 0.
func (b *bed) isDueIn(d time.Duration) {
	b.t.Helper()
	if due := b.Due(); d == 0 && due != 0 || d != 0 && due != b.now+d {
		b.t.Fatalf("due at %v, want %v after %v", due, d, b.now)
	}
}

// ends requires that r completes the wait with a match of that topic.
func (b *bed) ends(r match.Result, topic string) {
	b.t.Helper()
	if !r.Complete || r.Match == nil || r.Match.Classes[0].Topic() != topic {
		b.t.Fatalf("got %+v, want a match of %s", r, topic)
	}
}

// restart returns the wait as the store would bring it back.
func (b *bed) restart() *bed {
	again := &bed{Matcher: match.NewMatcher(b.Terms), t: b.t, now: b.now + time.Hour}
	again.Recall(b.Lasting(), b.Memory())
	again.Listen(again.now)
	return again
}

func TestAConditionNeedsItsFilterItsTestsAndAGrant(t *testing.T) {
	b := arm(t, `"message_class":"door","where":{".":"open"}`)
	b.hidden = "door/vault"
	b.hears("gate open", match.Nothing)
	b.hears("door/front shut", match.Nothing)
	b.hears("door/vault open", match.Nothing)
	b.ends(b.hears("door/front open", match.Met), "door/front")
}

func TestAStoredMessageCountsOnlyIfItIsAskedFor(t *testing.T) {
	for fields, want := range map[string]bool{
		`"message_class":"a"`:                 false,
		`"message_class":"a","retained":true`: true,
	} {
		b := arm(t, fields)
		if r := b.Hear(b.now, b.message("a 1", true), math.MaxInt64); r.Complete != want || want && !r.Match.Retained {
			t.Errorf("%s: got %+v", fields, r)
		}
	}
}

func TestTheEarliestOfAnAnyOfWinsATie(t *testing.T) {
	b := arm(t, `"any_of":[{"message_class":"b"},{"message_class":"a.x"},{"message_class":"a"}]`)
	if r := b.hears("a/x 1", match.Met); !r.Complete || r.Condition != 1 {
		t.Errorf("got %+v, want condition 1", r)
	}
}

func TestAnAllOfEndsWithTheMessageThatMeetsEnough(t *testing.T) {
	const list = `"all_of":[{"message_class":"a","where":{".":1}},{"message_class":"b"},{"message_class":"c"}]`
	for more, messages := range map[string][]string{
		``:                 {"c 1", "a 1", "a 0", "c 1", "b 1"},
		`,"need":2`:        {"c 1", "c 1", "a 1"},
		`,"in_order":true`: {"c 1", "b 1", "a 1", "c 1", "b 1", "c 1"},
		`,"together":true`: {"a 1", "b 1", "a 0", "c 1", "a 1"},
	} {
		b := arm(t, list+more)
		for i, text := range messages {
			if r := b.Hear(b.now, b.message(text, false), math.MaxInt64); r.Complete != (i == len(messages)-1) {
				t.Errorf("all_of%s: message %d gives %+v", more, i, r)
			}
		}
	}
}

func TestForHasAClockForEachClass(t *testing.T) {
	b := arm(t, `"message_class":"door","where":{".":"open"},"for":"10s"`)
	b.isDueIn(0)
	b.hears("door/1 open", match.Started)
	b.hears("door/2 open", match.Started)
	b.hears("door/1 open", match.Continued)
	b.isDueIn(8 * time.Second)
	b.hears("door/1 shut", match.SetBack)
	b.isDueIn(8 * time.Second)
	b.ends(b.Elapse(), "door/2")
}

func TestFromNeedsAnEarlierMessageOfTheSameClass(t *testing.T) {
	b := arm(t, `"message_class":"pump","from":{".":"on"},"where":{".":"off"},"follow":true`)
	b.hears("pump/1 off", match.Nothing)
	b.hears("pump/1 on", match.Primed)
	b.hears("pump/2 off", match.Nothing)
	b.ends(b.hears("pump/1 off", match.Met), "pump/1")
	b.hears("pump/1 off", match.Nothing)
}

func TestSilentNamesTheClassThatStoppedFirst(t *testing.T) {
	b := arm(t, `"message_class":"probe","silent":"10s"`)
	b.isDueIn(10 * time.Second)
	b.hears("probe/1 x", match.Heard)
	b.hears("probe/2 x", match.Heard)
	b.hears("probe/1 x", match.Heard)
	b.isDueIn(9 * time.Second)
	b.ends(b.Elapse(), "probe/2")
}

func TestAGapStopsEveryClock(t *testing.T) {
	held := arm(t, `"message_class":"a","where":{".":1},"for":"10s"`)
	silent := arm(t, `"message_class":"a","silent":"10s"`)
	held.hears("a 1", match.Started)
	silent.hears("a 1", match.Heard)
	for _, b := range []*bed{held, silent} {
		b.Miss()
		b.isDueIn(0)
		b.now += time.Hour
		b.Listen(b.now)
	}
	held.isDueIn(0)
	silent.isDueIn(10 * time.Second)
}

func TestFromAndSilentOutlastARestart(t *testing.T) {
	const durable = `"id":"w","durable":true,"message_class":"a",`
	from := arm(t, durable+`"from":{".":1},"where":{".":0}`)
	if !from.hears("a/1 1", match.Primed).Changed || from.hears("a/1 1", match.Nothing).Changed {
		t.Error("only the first message that passes from is a change to store")
	}
	from = from.restart()
	from.hears("a/2 0", match.Nothing)
	from.ends(from.hears("a/1 0", match.Met), "a/1")

	silent := arm(t, durable+`"silent":"10s"`)
	silent.hears("a/7 x", match.Heard)
	silent = silent.restart()
	silent.isDueIn(10 * time.Second)
	silent.ends(silent.Elapse(), "a/7")
}

func TestMergeKeepsFieldsUntilOneMayHaveBeenMissed(t *testing.T) {
	b := arm(t, `"id":"w","durable":true,"message_class":"plug","merge":true,"where":{"on":true,"w":{"lt":5}},"for":9`)
	b.hears(`plug/1 {"on":true}`, match.Nothing)
	b.hears(`plug/2 {"w":1}`, match.Nothing)
	b.hears(`plug/1 {"w":1}`, match.Started)
	b.hears(`plug/1 {"rssi":-60}`, match.Continued)
	b.hears(`plug/1 {"w":9}`, match.SetBack)
	b = b.restart()
	b.hears(`plug/1 {"w":1}`, match.Nothing)
	b.hears(`plug/1 {"on":true}`, match.Started)
}

func TestALostGrantStopsAClockAndNeverPassesForSilence(t *testing.T) {
	held := arm(t, `"message_class":"a","where":{".":1},"for":9`)
	held.hears("a/1 1", match.Started)
	if !held.Regrant(hiddenTopic("a/1")) {
		t.Error("a for cannot go on without one class")
	}
	held.isDueIn(0)

	silent := arm(t, `"message_class":"a","silent":9`)
	silent.hears("a/1 1", match.Heard)
	if !silent.Regrant(hiddenTopic("a/2")) || silent.Regrant(hiddenTopic("a/1")) {
		t.Error("a silent must end if it loses a class that it has heard, and only then")
	}
}

func TestAnExcerptLeavesTheWaitAsItWas(t *testing.T) {
	b := arm(t, `"message_class":"a","merge":true,"where":{"x":1,"y":1}`)
	b.hears(`a {"x":1}`, match.Nothing)
	for text, want := range map[string]bool{`a {"y":1}`: true, `a {"x":0,"y":1}`: false} {
		m := b.message(text, false)
		excerpt := b.Excerpt(m.Classes)
		if r := excerpt.Hear(b.now, m, math.MaxInt64); r.Complete != want {
			t.Errorf("%s gives %+v", text, r)
		}
	}
	b.hears(`a {"x":1}`, match.Nothing)
	b.ends(b.hears(`a {"y":1}`, match.Met), "a")
}

func TestAWaitHasAStakeWhileAFailingMessageWouldSetItBack(t *testing.T) {
	var stakes match.Stakes
	requireOwners := func(want ...int32) {
		t.Helper()
		var got []int32
		stakes.Each("a", func(owner int32) { got = append(got, owner) })
		if !slices.Equal(got, want) {
			t.Fatalf("the owners are %v, want %v", got, want)
		}
	}
	var beds [3]*bed
	for i := range beds {
		beds[i] = arm(t, `"message_class":"a","where":{".":1},"for":9`)
		beds[i].Enter(0, &stakes, int32(i))
	}
	requireOwners()
	for _, b := range beds {
		b.hears("a 1", match.Started)
	}
	requireOwners(0, 1, 2)
	beds[0].hears("a 0", match.SetBack)
	requireOwners(1, 2)
	beds[2].Release()
	beds[1].Miss()
	if stakes.Len() != 0 {
		t.Errorf("%d classes still have a stake", stakes.Len())
	}
}
