package web_test

import (
	"strings"
	"testing"
)

// say publishes payloads on a topic, in turn.
func (s site) say(topic string, payloads ...string) {
	s.t.Helper()
	for _, payload := range payloads {
		s.post("/v1/publish?topic="+topic, payload).code(200)
	}
}

func TestATimeoutSaysWhyWithoutBeingAsked(t *testing.T) {
	s := start(t, "")
	s.post("/v1/publish?topic=washer&retain=true", `{"power":"4 W"}`).code(200)
	const washer = `{"message_class":"washer","retained":true,"where":{"power":{"lt":5}},"timeout":"1ms"`
	for _, request := range []string{washer + "}", "\ufeff \n" + washer + "}", washer + `,"explain":true}`} {
		if got := s.post("/v1/wait", request).code(200).line(); !strings.Contains(got.Get("reason").Str, `"4 W"`) {
			t.Errorf("%s is answered %s", request, got.Raw)
		}
	}
	s.post("/v1/wait", washer+`,"explain":false}`).has(`{"status":"timeout","reason":null}`)
	s.post("/v1/wait", washer+strings.Repeat(" ", 512<<10-len(washer)-1)+"}").has(`{"status":"timeout"}`)
	s.post("/v1/wait", `{"all_of":[{"message_class":"washer",`+
		`"retained":true},{"message_class":"dryer"}],"timeout":"1ms"}`).
		has(`{"status":"timeout","missing":["1"],"partial.#.condition":["0"]}`)
}

func TestFromAndForWaitUntilTheWashingIsDone(t *testing.T) {
	s := start(t, "")
	wait := s.armed(`"message_class":"washer","from":{"w":{"gt":100}},` +
		`"where":{"w":{"lt":5}},"for":"20ms","select":["w","none"]`)
	s.say("washer", `{"w":1}`)
	s.post("/v1/wait", `{"message_class":"never","timeout":"40ms"}`).has(`{"status":"timeout"}`)
	s.say("washer", `{"w":900}`, `{"w":3}`)
	wait.has(`{"status":"matched","value":["3",""]}`).ends()
}

func TestSilentReportsEachSilenceOnce(t *testing.T) {
	s := start(t, "")
	follow := s.armed(`"message_class":"sensor","silent":"20ms","follow":true`)
	follow.has(`{"seq":1,"value":[],"topic":null}`)
	s.say("sensor/a", "1")
	follow.has(`{"seq":2,"value":[],"topic":"sensor/a"}`)
	s.say("sensor/b", "1")
	follow.has(`{"seq":3,"topic":"sensor/b"}`)
}

func TestAnAllOfCanBeInOrderTogetherOrSomeOfThem(t *testing.T) {
	s := start(t, "")
	const both = `"all_of":[{"message_class":"a","where":{"on":true}},{"message_class":"b"}]`
	inOrder := s.armed(both + `,"in_order":true`)
	together := s.armed(both + `,"together":true`)
	one := s.armed(both + `,"need":1`)
	s.say("a", `{"on":true,"n":1}`, `{"on":false}`)
	one.has(`{"matches.#.condition":["0"],"missing":["1"]}`)
	backwards := s.armed(both + `,"in_order":true`)
	s.say("b", "first")
	inOrder.has(`{"matches.1.value":["first"]}`)
	s.say("a", `{"on":true,"n":2}`)
	together.has(`{"matches.0.value":["{\"on\":true,\"n\":2}"]}`)
	s.say("b", "second")
	backwards.has(`{"matches.1.value":["second"]}`)

	s.post("/v1/wait", `{`+both+`,"in_order":true,"need":1}`).rejected(400, "bad_request", "in_order")
	s.armed(both + `,"id":"x","need":1`)
	s.post("/v1/wait", `{`+both+`,"id":"x"}`).rejected(409, "id_in_use", "a different wait")
}

func TestADurableWaitKeepsWhatFromHasSeenAcrossARestart(t *testing.T) {
	yaml := withDataDir(t)
	const fields = `"id":"wash","durable":true,"message_class":"washer","from":{".":"on"},"where":{".":"off"}`
	s := start(t, yaml)
	s.armed(fields)
	s.say("washer", "on")
	s.stop()
	s.broker.Stop()

	s = start(t, yaml)
	s.say("washer", "off")
	s.post("/v1/wait", "{"+fields+"}").has(`{"status":"matched","value":["off"],"gap":true}`)
}

func TestConsoleShowsWhyAWaitIsPendingAndHowFarItHasGot(t *testing.T) {
	b, s := visit(t, "")
	s.armed(`"id":"wash","message_class":"washer","from":{"w":{"gt":100}},"where":{"w":{"lt":5}},"for":"2m"`)
	s.armed(`"id":"dry","message_class":"dryer","where":{"w":{"lt":5}}`)
	s.armed(`"id":"two","all_of":[{"message_class":"a"},` +
		`{"message_class":"b","silent":"1h"},{"message_class":"c"}],"need":2`)
	s.armed(`"message_class":"quiet","silent":"1ms"`).has(`{"status":"matched"}`)
	s.armed(`"id":"late","message_class":"never","timeout":"1ms"`).has(`{"status":"timeout"}`)
	s.say("washer", `{"w":900}`, `{"w":3}`)
	s.say("dryer", `{"w":"4 W"}`)
	s.say("a", "")
	b.shows("#tree", "wash from w > 100 w < 5 for 2m", "1 of 3 met, needs 2", "b: silent for 1h")
	b.shows("#tree .progress", "of 2m", "of 1h")
	b.shows("#tree .reason", `"4 W"`)
	b.shows("#outcomes", "matched quiet fell silent")
	b.shows("#outcomes .reason", "no message")
	b.look("reasons")
}
