package waiter_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func retain(c *mqtt.Client, topic, payload string) {
	c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

func TestTopicsShowTheLatestPayloadOfEach(t *testing.T) {
	b := testbed.Start(t, "")
	i, plug := newInspector(t, b, ""), b.Dial(mqtt.Options{ClientID: "plug7"})
	plug.Publish("a/plain", "first")
	plug.Publish("a/plain", "second")
	retain(plug, "b/kept", "on")
	retain(plug, "c/cleared", "on")
	retain(plug, "c/cleared", "")
	plug.Publish("d/bytes", "\xff\x00")
	plug.Publish("e/long", "x"+strings.Repeat("é", 300))
	plug.Publish("attesa/publish", `{"message_class":["f.one","f.two"],"value":[7]}`)
	plug.Publish("$private/x", "no message")

	i.expect("topics", "", "topics.#.topic", `["a/plain","b/kept","c/cleared","d/bytes","e/long","f/one","f/two"]`)
	i.expect("topics", "", "topics.0.[payload,count,retained,client_id]", `["second",2,false,"plug7"]`)
	i.expect("topics", `"message_class":["c","b/+"]`, "topics.#.[payload,retained]", `[["on",true],["",false]]`)
	i.expect("topics", `"message_class":"d"`, "topics.0.[payload,encoding]", `["/wA=","base64"]`)
	i.expect("topics", `"message_class":"e"`, "topics.0.[size,cut]", `[601,true]`)
	i.expect("topics", `"message_class":"e"`, "topics.0.payload", "x"+strings.Repeat("é", 127))
	i.expect("topics", `"message_class":"f.two"`, "topics.0.[payload,via]", `["[7]",true]`)
	i.expect("topics", `"cursor":"?"`, "error.code", "bad_request")
}

func TestPagesOfTopicsShowTheHeardAndTheRetainedOnceEach(t *testing.T) {
	b := testbed.Start(t, "limits: {max_topics: 12}")
	i := newInspector(t, b, "")
	var want, got []string
	for n := range 30 {
		topic := fmt.Sprint("t/", n*7%30)
		if n%2 == 0 {
			retain(i.Client, topic, "kept")
		} else {
			i.Publish(topic, "live")
		}
		if n%2 == 0 || n >= 30-12 {
			want = append(want, topic)
		}
	}
	for cursor, more := "", true; more; more = cursor != "" {
		page := i.ask("topics", fmt.Sprintf(`"message_class":["t","+/+"],"limit":2,"cursor":%q`, cursor))
		for _, topic := range page.Get("topics").Array() {
			got = append(got, topic.Get("topic").Str)
			if (topic.Get("retained").Raw == "true") != (topic.Get("payload").Str == "kept") {
				t.Errorf("got %s", topic.Raw)
			}
		}
		cursor = page.Get("next").Str
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTopicsAreJudgedByTheGrantsOfTheMoment(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	ann := newInspector(t, b, "ann")
	bob := newInspector(t, b, "bob")
	boss := newInspector(t, b, "boss")
	device := b.Dial(mqtt.Options{ClientID: "press", Username: "bob", Password: "bob"})
	device.Publish("plant/public", "1")
	retain(device, "plant/recipe", "secret")
	bob.expect("topics", "", "topics.#.[topic,client_id]", `[["plant/public","press"],["plant/recipe","press"]]`)
	ann.expect("topics", "", "topics.#.topic", `["plant/public"]`)
	ann.expect("topics", "", "topics.0.client_id", "")
	boss.expect("topics", "", "topics", `[]`)
	boss.expect("clients", `"client_id":"press"`, "clients.0.topics", "")
	bob.expect("clients", `"client_id":"press"`, "clients.0.topics.#.[topic,retained]",
		`[["plant/recipe",true],["plant/public",false]]`)

	changed := strings.NewReplacer("plant.public", "other", "admin: true", "admin: true, receive: [plant]")
	b.Reload(testbed.Config(t, changed.Replace(inspectedUsers())))
	newInspector(t, b, "ann").expect("topics", "", "topics", `[]`)
	newInspector(t, b, "boss").expect("topics", "", "topics.0.[user,client_id]", `["bob","press"]`)

	b.Reload(testbed.Config(t, strings.ReplaceAll(changed.Replace(inspectedUsers()), "name: bob", "name: rob")))
	newInspector(t, b, "boss").expect("topics", "", "topics.0.client_id", "")
}

func TestAWaitThatHasHeardNothingSaysWhatTheServiceKnows(t *testing.T) {
	users := fmt.Sprintf(`users:
  - {name: gw, password_hash: %q, publish: ["*"], receive: ["*"], deny: [secret]}
  - {name: plug, password_hash: %q, publish: [secret], receive: [answer]}`, testbed.Hash("gw"), testbed.Hash("plug"))
	b := testbed.Start(t, "limits: {max_topics: 8}\n"+users)
	i := newInspector(t, b, "gw")
	plug := b.Dial(mqtt.Options{Version: 5, Username: "plug", Password: "plug"})
	retain(i.Client, "forgotten/state", "on")
	for n := range 8 {
		i.Publish(fmt.Sprint("early/", n), "1")
	}
	retain(i.Client, "kept", "on")
	i.Publish("Café/Front", "1")
	i.Publish("wkf.order", "1")
	i.Publish("/slash/first", "1")
	retain(plug, "secret/code", "1")
	plug.PublishMessage(mqtt.Message{Topic: "denied/x", QoS: 1})
	plug.Publish("attesa/publish", `{"topic":"plain/x","payload":"1","reply_to":"attesa/reply/plug"}`)
	plug.Publish("attesa/wait", `{"message_class":"answer","publish":{"topic":"sent/x","payload":"1"},
		"reply_to":"attesa/reply/plug"}`)

	const before, longAgo = `[\dms.]+ before the wait was armed`, `( \S+ before the wait was armed)?`
	for filter, want := range map[string]string{
		"early":     `too_early early/7 last came ` + before + `$`,
		"kept":      `too_early kept last came ` + before + `, and has a retained message`,
		"forgotten": `too_early forgotten/state has a retained message, which counts only for a wait with "retained"`,
		"CAFÉ.front": `other_topic a message came on "Café/Front"` + longAgo +
			`, which differs from CAFÉ.front in letter`,
		"wkf.order":   `other_topic a message came on "wkf.order"` + longAgo + `, and not on "wkf/order"`,
		"slash/first": `other_topic a message came on "/slash/first"` + longAgo + `, and not on "slash/first"`,
		"denied":      `refused a publish on denied/x was refused`,
		"plain":       `refused a publish on plain/x was refused`,
		"sent":        `refused a publish on sent/x was refused`,
		"+/code":      `unheard no message matched \+/code$`,
		"ear":         `unheard no message matched ear$`,
	} {
		timeout := i.ask("wait", fmt.Sprintf(`"message_class":%q,"timeout":"1ms","causes":true`, filter))
		got := timeout.Get("causes.0.kind").Str + " " + timeout.Get("reason").Str
		if !regexp.MustCompile("^" + want).MatchString(got) {
			t.Errorf("%s: got %s", filter, got)
		}
	}
}

func TestAReasonNamesAnEarlierMessageOnlyToThoseWhoMayReceiveIt(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	bob, boss := newInspector(t, b, "bob"), newInspector(t, b, "boss")
	bob.Publish("plant/recipe", "1")
	bob.arm(`"message_class":"plant"`)
	bob.expect("list", `"causes":true`, "waits.0.causes.0.kind", "too_early")
	boss.expect("list", "", "waits.0.reason", "no message matched plant")
}

func TestAReasonNamesAFieldThatDiffersInLetterCase(t *testing.T) {
	i := newInspector(t, testbed.Start(t, ""), "")
	i.arm(`"message_class":"a","where":{"energy.power":5}`)
	i.Publish("a", `{"ENERGY":{"Power":5}}`)
	i.expect("list", "", "waits.0.reason",
		`a: energy.power is missing, wanted 5, but there is "ENERGY.Power": letter case matters`)
	i.Publish("a", `{"ENERGY":{"Volts":5}}`)
	i.expect("list", "", "waits.0.reason", `a: energy.power is missing, wanted 5`)
}

func TestARequestThatLacksAGrantIsAmongItsClientsRefusals(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	ann := newInspector(t, b, "ann")
	ann.expect("publish", `"topic":"valve/open","payload":"1"`, "error.code", "not_authorized")
	ann.expect("clients", `"refused":true`, "refusals.#.[kind,reason]",
		`[["request","this user may not publish on \"valve/open\""]]`)
	newInspector(t, b, "bob").expect("clients", `"refused":true`, "refusals", "")
}
