package waiter_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func TestExplainSaysWhyAWaitIsMissed(t *testing.T) {
	i := newInspector(t, testbed.Start(t, ""), "")
	for _, c := range []struct{ wait, message, reasons string }{
		{`"message_class":"wkf"`, `"topic":"wkflow/class"`, `"wkflow" is not "wkf"`},
		{`"message_class":"wkf.order"`, `"topic":"wkf/odrer/1"`, `"odrer" is not "order"`},
		{`"message_class":"door.*.opened"`, `"topic":"door/front/closed"`, `"closed" is not "opened"`},
		{`"message_class":"stat.power"`, `"topic":"STAT/POWER"`, `"STAT" is not "stat"; letter case matters`},
		{`"message_class":"wkf.order"`, `"topic":"wkf"`, `wkf has fewer segments than wkf.order`},
		{
			`"message_class":"relay/0"`,
			`"topic":"relay/0/command"`,
			`relay/0 matches nothing below itself; relay/0/# would`,
		},
		{
			`"message_class":"wkf.order"`,
			`"topic":"wkf.order"`,
			`the topic "wkf.order" is not "wkf/order"; only single slashes divide a topic into segments`,
		},
		{
			`"message_class":"wkf"`,
			`"topic":"/wkf/order"`,
			`the topic "/wkf/order" is not "wkf/order"; only single slashes divide a topic into segments`,
		},
		{
			`"message_class":"door","where":{"contact":false}`,
			`"topic":"door","payload":{"contact":true}`,
			`contact is true, wanted false`,
		},
		{
			`"message_class":"door","where":{"a":1}`,
			`"topic":"door","payload":"ON"`,
			`a is unreadable (the payload is not JSON), wanted 1`,
		},
		{
			`"message_class":["wkf","site.milan"],"where":{"0":7}`,
			`"message_class":"wkf.order","value":["8"]`,
			`no class matches site.milan|0 is "8", wanted 7`,
		},
		{
			`"message_class":["wkf","site.milan"]`,
			`"message_class":["wkf","site.rome"]`,
			`no class matches site.milan: "rome" is not "milan"`,
		},
		{
			`"any_of":[{"message_class":"job.failed"},{"message_class":"job.done","where":{".":"1"}}]`,
			`"topic":"job/done"`,
			`the payload is "", wanted "1"`,
		},
		{
			`"barrier":"shift","parties":2`,
			`"topic":"shift"`,
			`a barrier is released by its parties, never by a message`,
		},
		{
			`"all_of":[{"message_class":"met"},{"message_class":"open"}]`,
			`"topic":"met"`,
			`this condition has been met already`,
		},

		{`"all_of":[{"message_class":"met"},{"message_class":"open"}]`, `"topic":"mets"`, ``},
		{`"message_class":"wkf"`, `"topic":"door"`, ``},
		{`"message_class":"line1"`, `"topic":"line2"`, ``},
		{`"message_class":"plant.line1.oven"`, `"topic":"plant/yard/gate"`, ``},
	} {
		i.arm(`"id":"w",` + c.wait)
		i.Publish("met", "")
		answer := i.ask("explain", c.message)
		var reasons []string
		for _, reason := range answer.Get("near_misses.0.reasons").Array() {
			reasons = append(reasons, reason.Str)
		}
		if got := strings.Join(reasons, "|"); got != c.reasons || answer.Get("[considered,matched]").Raw != "[1,0]" {
			t.Errorf("wait {%s}, message {%s}:\n got %s\nwant %s", c.wait, c.message, answer.Raw, c.reasons)
		}
		i.expect("cancel", `"id":"w","ack":true,"target":"attesa/reply/me"`, "cancelled", "1")
	}
}

func TestExplainShowsTheMessageAndPublishesNothing(t *testing.T) {
	b := testbed.Start(t, "")
	i := newInspector(t, b, "")
	i.Subscribe("a/#", 1)
	i.arm(`"message_class":"a"`)
	i.arm(`"message_class":"a","follow":true`)
	i.arm(`"all_of":[{"message_class":"b"},{"message_class":"a"}]`)
	i.expect("explain", `"topic":"a/v1.0","payload":"[1,\"x\"]"`, "[message_class,value,matches.#.effect]",
		`[["a.v1\\.0"],["1","x"],["ends","feeds","advances"]]`)
	i.expect("explain", `"topic":"attesa/publish","payload":{"message_class":["a","b"]}`,
		"[value,matches.#.effect]", `[[],["ends","feeds","ends"]]`)
	i.expect("explain", `"topic":"a","payload":"/w==","encoding":"base64"`, "[value,encoding]", `[["/w=="],"base64"]`)
	for _, fields := range []string{
		``, `"payload":"x"`, `"topic":"a","message_class":"a"`,
		`"topic":"a","value":[]`, `"message_class":"a","payload":"x"`,
		`"topic":"a","encoding":"hex"`, `"topic":"a","encoding":"base64","payload":"!"`, `"topic":"attesa/publish"`,
	} {
		i.expect("explain", fields, "error.code", "bad_request")
	}
	for _, topic := range []string{"a/+", "$SYS/a", "attesa/wait"} {
		i.expect("explain", fmt.Sprintf(`"topic":%q`, topic), "error.code", "bad_filter")
	}
	i.ExpectNothing()
	if pending, messages := b.Waiter().Size().Pending, b.Waiter().Stats().Messages.Load(); pending != 3 ||
		messages != 0 {
		t.Errorf("%d waits are pending after %d messages", pending, messages)
	}
}

func TestExplainKeepsToGrants(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	ann := newInspector(t, b, "ann")
	bob := newInspector(t, b, "bob")
	boss := newInspector(t, b, "boss")
	const message = `"topic":"plant/recipe"`
	ann.arm(`"message_class":"plant"`)
	alone := ann.ask("explain", message).Get("[considered,matched,nearly_matched,matches,near_misses.#.reasons]").Raw
	bob.arm(`"message_class":"plant"`)
	bob.arm(`"message_class":"plant.recipes"`)
	ann.expect("explain", message, "[considered,matched,nearly_matched,matches,near_misses.#.reasons]", alone)
	boss.expect("explain", message, "[matches.#.user,near_misses.0.reasons,may_not_publish]",
		`[["bob"],["user ann may not receive plant.recipe"],["plant.recipe"]]`)
}

func TestExplainPredictsWhatAPublishDoes(t *testing.T) {
	b := testbed.Start(t, "")
	i := newInspector(t, b, "")
	random := rand.New(rand.NewPCG(7, 7))
	total := int64(0)
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	condition := func() string {
		filter := func() string { return pick(`"a"`, `"b"`, `"a.a"`, `"a.b"`, `"*.b"`, `"a/+"`, `"b.a.a"`) }
		return `"message_class":[` + filter() + pick("", ","+filter()) + `]` +
			pick("", "", `,"where":{"0":1}`, `,"where":{"0":{"gt":1}}`)
	}
	for range 300 {
		list := "[{" + condition() + "},{" + condition() + "}]"
		i.arm(pick(condition(), condition(), `"any_of":`+list, `"all_of":`+list, `"all_of":`+list))
		class := func() string { return pick(`"a"`, `"b"`, `"a.a"`, `"a.b"`, `"b.a.a"`, `"c"`) }
		message := `"message_class":[` + class() + "," + class() + `],"value":[` + pick("", "1", "2") + "]"
		predicted, before := i.ask("explain", message), b.Waiter().Size().Pending
		i.expect("publish", message, "matched", predicted.Get("matched").Raw)
		if ended := before - b.Waiter().Size().Pending; ended !=
			len(predicted.Get(`matches.#(effect=="ends")#`).Array()) {
			t.Fatalf("{%s} ended %d waits, against %s", message, ended, predicted.Raw)
		}
		total += predicted.Get("matched").Int()
	}
	if total < 100 {
		t.Errorf("only %d matches were tried", total)
	}
}

func TestExplainShowsTheNearestOfManyWaitsHoweverItIsPaged(t *testing.T) {
	w := testbed.Start(t, "").Waiter().Waiter
	armMany(t, w, 1500, `"message_class":"job.NUMBER"`)
	armMany(t, w, 30, `"message_class":"job","where":{"0":{"ne":"`+strings.Repeat("x", 20_000)+`"}}`)
	armMany(t, w, 1, `"id":"nearest","message_class":"job.last","where":{"0":2}`)
	last, _ := class.Parse("job.last")
	request := wire.Explain{Message: wire.Message{Classes: []class.Class{last}, Payload: []byte("[1]")}}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	whole := w.Inspect("").Explain(t.Context(), request)
	paged := w.Inspect("").Explain(late, request)
	pages := 1
	for ; paged.Next != ""; pages++ {
		request.Cursor = int(jsonpath.Parse(paged.Next).Int())
		paged.Continue(new(w.Inspect("").Explain(late, request)))
	}
	for _, e := range []wire.Explanation{whole, paged} {
		got := jsonpath.Get(wire.JSON(e), "[considered,matched,nearly_matched,near_misses.#,near_misses.0.id]").Raw
		if want := `[1531,30,1501,20,"nearest"]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if size := len(wire.JSON(whole)); pages < 2 || size > wire.MaxPageBytes {
		t.Errorf("%d pages; the whole has %d bytes", pages, size)
	}
}
