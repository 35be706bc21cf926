package web_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// argumentsOf returns what a shell makes of the words after "attesa wait".
func argumentsOf(t *testing.T, command string) []string {
	t.Helper()
	script := `attesa() { shift; printf '%s\0' "$@"; }; ` + command
	out, err := exec.Command(testbed.Program(t, "sh"), "-c", script).Output()
	must(t, err)
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// drafts presses Try, and waits for the form.
func (b browser) drafts(id, payload string) {
	b.t.Helper()
	b.press("Try a message for " + id)
	testbed.Eventually(b.t, "the form is filled", func() bool {
		return b.eval(`document.getElementById("subject").value`) != ""
	})
	b.expect(`document.getElementById("content").value`, payload)
}

func TestConsoleShowsTopicsAndWritesTheCommandForOne(t *testing.T) {
	b, s := visit(t, "")
	device := s.broker.Dial(mqtt.Options{ClientID: "zigbee"})
	device.Publish("zigbee2mqtt/door", `{"contact":true,"tamper":false,"name":"Tom's <i>door</i>"}`)
	device.Publish("zigbee2mqtt/window", `{"contact":false}`)
	device.Publish("tele/washer/SENSOR", `{"ENERGY":{"Power":412.5},"log":"`+strings.Repeat("long ", 80)+`"}`)
	device.Publish("v1.2", "\xff\x00")
	device.PublishMessage(mqtt.Message{Topic: "tele/washer/LWT", Payload: "Online", QoS: 1, Retain: true})
	b.click("#tab-topics")
	b.shows("#topic-tree", "tele/washer 2 /LWT Online retained", "v1.2 base64 /wA=",
		`zigbee2mqtt 2 /door {"contact":true`)

	b.press("Details of zigbee2mqtt/door")
	b.shows(".topic .more", "1 message since the start · from zigbee", "attesa wait zigbee2mqtt/door Copy")
	b.press("Wait for contact")
	b.shows(".command", "attesa wait zigbee2mqtt/door --where contact=true")
	b.press("Copy the command")
	b.shows(".command", "Copied")
	device.Publish("zigbee2mqtt/door", `{"contact":"ajar","tamper":false,"name":"Tom's <i>door</i>"}`)
	b.shows(".topic .more", `contact = "ajar"`, "--where contact=true")
	b.look("topics")
	b.press("Wait for name")
	arguments := argumentsOf(t, b.eval(`document.querySelector(".command pre").textContent`))
	wait := s.armed(fmt.Sprintf(`"message_class":%q,"where":%s`, arguments[0], arguments[2]))
	device.Publish("zigbee2mqtt/door", `{"contact":true,"tamper":false,"name":"Tom's <i>door</i>"}`)
	wait.has(`{"status":"matched"}`)
	b.expect(`document.querySelectorAll("i").length`, "0")

	b.press("Details of v1.2")
	b.shows("#topic-tree", "the command also matches every topic below it")

	b.typeIn("filter", "contact=false")
	b.shows("#topic-tree > li:only-child", "zigbee2mqtt/window")
	b.shows("#filter-note", "Found 1 of 5")
	s.post("/console/view", `{"tab":"topics","topic":"v1.2"}`).has(`{"topic.filter":"v1\\.2"}`)
	s.post("/console/view", `{"tab":"topics","topic":"tele/washer/SENSOR"}`).
		has(`{"topic.fields":[{"path":"ENERGY.Power","json":"412.5"}]}`)

	const command = `import("./console/command.js").then((m) => m.waitCommand(%s))`
	for _, topic := range []string{"a b/$(echo x)`echo y`;'\"\\*~!", "-x/=y", "a/\x1b[2J\r\t\u202e\n", "é/باب"} {
		quoted, _ := json.Marshal(topic)
		text := b.eval(fmt.Sprintf(command, quoted))
		got := slices.DeleteFunc(argumentsOf(t, text), func(word string) bool { return word == "--" })
		if !slices.Equal(got, []string{topic}) || strings.ContainsAny(text, "\x1b\r\t\u202e") ||
			strings.HasPrefix(topic, "-") != strings.Contains(text, " -- ") {
			t.Errorf("%q is read as %q, want %q", text, got, topic)
		}
	}
}

func TestConsoleDraftsAMessageAsTheDeviceSendsIt(t *testing.T) {
	b, s := visit(t, "")
	s.post("/v1/publish?topic=door", `{"battery":97,"contact":true}`).code(200)
	long := `{"on":false,"log":"` + strings.Repeat("x", 300) + `"}`
	s.post("/v1/publish?topic=kept&retain=true", long).code(200)
	s.post("/v1/publish?topic=cut", long).code(200)
	const alike = `{"on":false,"log":"%s","valve":%d}`
	s.post("/v1/publish?topic=stale&retain=true", fmt.Sprintf(alike, strings.Repeat("x", 300), 1)).code(200)
	s.post("/v1/publish?topic=stale", fmt.Sprintf(alike, strings.Repeat("x", 300), 0)).code(200)
	subscriber := s.broker.Dial(mqtt.Options{})
	subscriber.Subscribe("door", 1)
	cases := []struct{ id, where, payload string }{
		{"washer", `{"ENERGY.Power":"0"}`, `{"ENERGY":{"Power":0}}`},
		{"order", `{"0":"42"}`, `[42]`},
		{"kept", `{"on":"true"}`, strings.Replace(long, "false", "true", 1)},
		{"cut", `{"on":"true"}`, `{"on":true}`},
		{"stale", `{"on":"true"}`, `{"on":true}`},
		{"door", `{"contact":"false"}`, `{"battery":97,"contact":false}`},
	}
	for _, c := range cases {
		s.armed(fmt.Sprintf(`"id":%q,"message_class":%[1]q,"where":%s`, c.id, c.where))
	}
	for _, c := range cases {
		b.drafts(c.id, c.payload)
	}
	b.shows("#answer", "made from the last message on door")
	b.click("#publish")
	b.shows("#answer", "It matched 1 wait.")
	expectPublish(t, subscriber, "door", `{"battery":97,"contact":false}`)
}

func TestConsoleGivesEachTextItsOwnDirection(t *testing.T) {
	b := openBrowser(t)
	s := start(t, "")
	for _, payload := range []string{"خطأ في PLC رقم 3", `["باب","12","5"]`} {
		s.armed(`"message_class":"show"`)
		s.post("/v1/publish?topic=show", payload).has(`{"matched":1}`)
	}
	s.armed(`"id":"gate","message_class":"plant/باب/12","where":{"a":{"in":["باب","77"]}}`)
	b.open(s)
	b.shows("#outcomes", "PLC")
	b.shows("#tree", "gate")
	const leftToRight = `((root, words) => words.map((word) => {
		const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
		while (walker.nextNode() && !walker.currentNode.data.includes(word));
		const [range, at] = [new Range(), walker.currentNode.data.indexOf(word)];
		range.setStart(walker.currentNode, at);
		range.setEnd(walker.currentNode, at + word.length);
		return range.getBoundingClientRect().left;
	}).every((left, i, all) => i === 0 || all[i - 1] < left))(document.querySelector(%q), %s)`
	for selector, words := range map[string]string{
		"#outcomes li:last-child .value":  `["رقم", "PLC", "خطأ"]`,
		"#outcomes li:first-child .value": `["باب", "12", "5"]`,
		"#tree summary code":              `["plant", "باب", "12"]`,
		"#tree .condition":                `["باب", "77"]`,
	} {
		b.expect(fmt.Sprintf(leftToRight, selector, words), "true")
	}
}

func TestTheConsoleShowsOnlyTheTopicsThatAUserMayReceiveNow(t *testing.T) {
	s := start(t, users("secret"))
	gw1, boss := s.as("gw1"), s.as("boss")
	for _, topic := range []string{"plant/recipe", "office/pay"} {
		boss.post("/v1/publish?retain=true&topic="+url.QueryEscape(topic), `{"a":"saffron"}`).code(200)
	}
	gw1.post("/console/view", `{"tab":"topics","topic":"office/pay"}`).
		has(`{"topics":1,"topic":null,"entries.0.topic.topic":"plant/recipe","entries.0.topic.user":null}`)
	gw1.post("/console/view", `{"tab":"topics","search":"boss"}`).has(`{"found":0}`)
	gw1.post("/console/example", `{"filter":"plant.recipe"}`).has(`{"model":"plant/recipe"}`)
	boss.post("/console/view", `{"tab":"topics","search":"saffron"}`).has(`{"topics":0,"found":0}`)
	boss.post("/console/example", `{"filter":"plant.recipe"}`).has(`{"payload":"","model":null}`)
	s.reload(strings.Replace(users("secret"), "receive: [plant]", "receive: [other]", 1))
	gw1.post("/console/view", `{"tab":"topics","topic":"plant/recipe"}`).has(`{"topics":0,"topic":null}`)
}
