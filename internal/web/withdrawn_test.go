package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func withoutRecipes(yaml string) string {
	return strings.Replace(yaml, "receive: [plant]}", "receive: [plant], deny: [plant.recipe]}", 1)
}

func TestAReasonIsShownOnlyWhileItsMessageMayBeReceived(t *testing.T) {
	yaml := fmt.Sprintf("data_dir: %q\n", t.TempDir()) + users("secret")
	s := start(t, yaml).as("gw1")
	s.post("/v1/publish?topic=plant/recipe&retain=true", "saffron").code(200)
	const wait = `{"id":"w","durable":true,"message_class":"plant",` +
		`"retained":true,"where":{".":"salt"},"timeout":0.001}`
	expect := func(text string) {
		t.Helper()
		for what, answer := range map[string]string{
			"the outcome":       s.post("/v1/wait", wait).rest(),
			"the list":          s.get("/v1/waits").rest(),
			"the history":       s.get("/console/state").rest(),
			"the kept outcomes": s.view(`"tab":"uncollected"`).rest(),
		} {
			if !strings.Contains(answer, text) || text != "saffron" && strings.Contains(answer, "saffron") {
				t.Errorf("%s is %s, want %q", what, answer, text)
			}
		}
	}
	expect("saffron")
	s.reload(withoutRecipes(yaml))
	expect("the reason is left out, since it may quote a message that the user may no longer receive")
	s.reload(yaml)
	expect("saffron")
}

func TestAUserWhoIsAddedAgainHasNoHistoryOutcomesOrSignIn(t *testing.T) {
	yaml := fmt.Sprintf("data_dir: %q\n", t.TempDir()) + users("secret")
	nobody := start(t, yaml)
	s := nobody.as("gw1")
	token := nobody.post("/console/sign-in", `{"user":"gw1","password":"secret"}`).line().Get("token").Str
	wait := s.armed(`"id":"w","durable":true,"message_class":"plant"`)
	s.post("/v1/publish?topic=plant/recipe", "saffron").code(200)
	wait.has(`{"value":["saffron"]}`)

	s.reload(strings.Replace(yaml, "gw1", "gw2", 1))
	s.reload(yaml)
	s.get("/console/state").has(`{"recent":[]}`)
	s.get("/v1/waits").has(`{"waits":[],"outcomes":null}`)
	nobody.get("/console/state", "Authorization", "Console "+token).code(401)
}

func TestASlowStreamIsNotSentWhatItsUserMayNoLongerReceive(t *testing.T) {
	yaml := "limits: {max_queued_bytes_per_client: 64MiB, max_queued_bytes: 128MiB}\n" + users("secret")
	s := start(t, yaml).as("gw1")
	follow := s.armed(`"message_class":"plant","follow":true`)
	device := s.broker.Dial(mqtt.Options{Username: "gw1", Password: "secret"})
	for range 32 { // more than the sockets hold
		device.Publish("plant/cam", strings.Repeat("x", 512<<10))
	}
	device.Publish("plant/recipe", "saffron")
	device.Publish("plant/door", "open")

	s.reload(withoutRecipes(yaml))
	for range 32 {
		follow.line()
	}
	follow.has(`{"value":["open"],"seq":34}`)
}
