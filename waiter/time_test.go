package waiter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func TestAWashEndsWithoutAFurtherMessage(t *testing.T) {
	inBothModes(t, func(t *testing.T, s station) {
		s.retain("tele/washer", `{"W":900}`)
		s.arm(`"message_class":"tele/washer","retained":true,"from":{"W":{"gt":100}},` +
			`"where":{"W":{"lt":5}},"for":"0.03","select":["W"]`)
		s.Publish("tele/washer", `{"W":2}`)
		if r := s.Expect("matched", "2"); r.Topic != "tele/washer" {
			t.Errorf("got %+v", r)
		}
	})
}

func TestASilenceNamesItsClassIfItHasOne(t *testing.T) {
	inBothModes(t, func(t *testing.T, s station) {
		s.arm(`"message_class":"probe","silent":"20ms","follow":true`)
		s.expectText(t, `{"status":"matched","seq":1,"value":[]}`)
		s.Publish("probe/7", "21.5")
		s.expectText(t, `{"status":"matched","seq":2,"value":[],"message_class":["probe.7"],"topic":"probe/7"}`)
	})
}

func TestListAndExplainSayHowFarAWaitHasGot(t *testing.T) {
	i := newInspector(t, testbed.Start(t, ""), "")
	i.arm(`"message_class":"door","from":{".":"shut"},"where":{".":"open"},"for":"10m"`)
	explain := func(payload, want string) {
		t.Helper()
		i.expect("explain", `"topic":"door","payload":"`+payload+`"`,
			"[matches.0.effect,matches.0.reasons,near_misses.0.reasons]", want)
	}
	explain("open", `[["it counts only after a message of its class has had the payload \"shut\""]]`)
	explain("shut", `["advances",["it passes from, so a later message that passes where counts"]]`)
	i.Publish("door", "shut")
	explain("open", `["advances",["it starts the clock of 10m"]]`)
	i.Publish("door", "open")
	explain("ajar", `[["the payload is \"ajar\", wanted \"open\"","that sets this class back to the start"]]`)
	c := i.ask("list", "").Get("waits.0.conditions.0")
	if progress := c.Get("progress").Str; c.Get("[from,for]").Raw != `[{".":{"eq":"shut"}},"10m"]` ||
		!strings.HasPrefix(progress, `door: the payload has been "open" for `) ||
		!strings.HasSuffix(progress, " of 10m") {
		t.Errorf("got %s", c.Raw)
	}
}

func TestATimeoutSaysWhyOnlyIfAskedAndIfThereIsRoom(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.retain("a", "1")
	s.retain("b", "4 W")
	const terms = `"timeout":"1ms","all_of":[{"message_class":"a","retained":true},` +
		`{"message_class":"b","retained":true,"where":{".":{"lt":5}}}]`
	const partial = `{"status":"timeout","partial":[{"condition":"0","value":["1"],` +
		`"message_class":["a"],"topic":"a","retained":true}],"missing":["1"]`
	for more, want := range map[string]string{
		``: `{"status":"timeout","missing":["1"]}`,
		`,"explain":true`: partial +
			`,"reason":"b (retained): the payload is \"4 W\", which is not a number"}`,
		`,"explain":true,"max_reply":140`: partial + `}`,
		`,"explain":true,"max_reply":60`:  `{"status":"timeout","missing":["1"],"truncated":true}`,
	} {
		s.ask(terms + more)
		s.expectText(t, want)
	}
}

func TestArmedSaysHowLongIsLeft(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.ask(`"message_class":"a","ack":true,"timeout":"2d"`)
	s.expectText(t, `{"status":"armed","left":172800}`)
	s.ask(`"message_class":"a","ack":true`)
	s.expectText(t, `{"status":"armed"}`)
}

func TestAReasonQuotesOnlyToThoseWhoMayReceive(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	ann := newInspector(t, b, "ann")
	bob := newInspector(t, b, "bob")
	boss := newInspector(t, b, "boss")
	ann.arm(`"message_class":"plant","where":{".":1}`)
	bob.arm(`"message_class":"plant","where":{".":1}`)
	bob.Publish("plant/recipe", "secret")
	ann.expect("list", "", "waits.#.reason", `["no message matched plant"]`)
	bob.expect("list", "", "waits.#.reason", `["plant/recipe: the payload is \"secret\", wanted 1"]`)
	boss.expect("list", "", "waits.#.reason", `["no message matched plant",`+
		`"no message that you may receive has met plant"]`)
}

func TestTheReasonsOfManyUsersKeepToEachOnesGrants(t *testing.T) {
	const users = 40 // more than one filter keeps a message apart for
	yaml, hash := "users:\n", testbed.Hash("x")
	for n := range users {
		yaml += fmt.Sprintf("  - {name: u%d, password_hash: %q, receive: [s.%[1]d]}\n", n, hash)
	}
	w := testbed.Start(t, yaml).Waiter().Waiter
	for n := range users {
		armAs(t, w, fmt.Sprint("u", n), `"message_class":"s","where":{".":"x"}`)
	}
	for n := range users {
		w.Offer(plain(fmt.Sprint("s/", n), "y"))
	}
	for n := range users {
		own := fmt.Sprintf(`s/%d: the payload is "y", wanted "x"`, n)
		got := w.Inspect(fmt.Sprint("u", n)).List(t.Context(), wire.List{Limit: 1}).Waits[0].Reason
		if got != own && (n < 32 || n == users-1 || got != "no message has met s") {
			t.Errorf("user %d is told %q", n, got)
		}
	}
}

func TestADurableWaitRemembersWhatItHasSeenAndHeard(t *testing.T) {
	dir := t.TempDir()
	const washer = `"id":"w","durable":true,"message_class":"washer","from":{".":"run"},"where":{".":"idle"}`
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	s.arm(washer)
	s.arm(`"id":"s","durable":true,"message_class":"probe","silent":"1h"`)
	s.Publish("washer", "run")
	s.Publish("probe/7", "")
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	s = newStation(t, startOn(t, dir, "").Address, "gw")
	s.Publish("washer", "idle")
	if r := s.Expect("matched", "idle"); !r.Gap {
		t.Errorf("got %+v", r)
	}
	got := s.answer("list", `"id":"l"`)
	if !strings.HasPrefix(got.Get("waits.0.reason").Str, "probe/7 has been silent for") ||
		got.Get("outcomes.#.[id,status]").Raw != `[["w","matched"]]` {
		t.Errorf("got %s", got.Raw)
	}
}

func TestASilenceIsRejectedOnceItsUserCannotHearIt(t *testing.T) {
	users := "users:\n" + stationUser("gw", "probe", "probe")
	b := testbed.Start(t, users)
	s := newStation(t, b.Address, "gw")
	s.arm(`"message_class":"probe","silent":"1h"`)
	s.Publish("probe/7", "")
	b.Reload(testbed.Config(t, strings.Replace(users, "receive: [probe]", "receive: [probe.1]", 1)))
	s.ExpectRejected("not_authorized")
}

func TestAFollowOfManyRetainedMessagesKeepsPaceWithItsReader(t *testing.T) {
	const stored = 2000
	b := testbed.Start(t, "limits: {max_queued_bytes_per_client: 512KiB}")
	publisher, padding := b.Dial(mqtt.Options{}), strings.Repeat("x", 1000)
	for n := range stored {
		publisher.PublishMessage(mqtt.Message{
			Topic:   fmt.Sprintf("s/%04d", n),
			Payload: padding,
			Retain:  true,
			QoS:     byte(n / (stored - 1)),
		})
	}
	s := newStation(t, b.Address, "gw")
	s.ask(`"message_class":"s","retained":true,"follow":true`)
	publisher.Publish("s/0000", "new")
	for n := range stored {
		if got := jsonpath.Parse(s.Next().Payload); got.Get("[seq,topic,retained]").Raw !=
			fmt.Sprintf(`[%d,"s/%04d",true]`, n+1, n) {
			t.Fatalf("got %.60s", got.Raw)
		}
	}
	s.Expect("matched", "new")
}

func TestALargeRetainedMessageMeetsADurableWait(t *testing.T) {
	s := newStation(t, startOn(t, t.TempDir(), "").Address, "gw")
	s.retain("map", `{"pad":"`+strings.Repeat("x", 1<<20)+`","ok":true}`)
	s.arm(`"id":"m","durable":true,"message_class":"map","retained":true,"where":{"ok":true},"select":["ok"]`)
	s.Publish("map", `{"ok":"true"}`)
	if r := s.Expect("matched", "true"); !r.Retained {
		t.Errorf("got %+v", r)
	}
}

func plain(topic, payload string) wire.Message {
	c, _ := class.FromTopic(topic)
	return wire.Message{Classes: []class.Class{c}, Payload: []byte(payload), Plain: true}
}
