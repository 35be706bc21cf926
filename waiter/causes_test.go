package waiter_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestAProgramThatAsksGetsTheCausesOfAReason(t *testing.T) {
	i := newInspector(t, testbed.Start(t, ""), "")
	i.arm(`"any_of":[{"message_class":"a"},{"message_class":"b","where":{"n":1},"failure":true},` +
		`{"message_class":"b","where":{"n":1}},{"message_class":"c","from":{"n":1},"where":{"n":2}}]`)
	i.Publish("b", `{"n":2}`)
	i.Publish("c", `{"n":3}`)
	i.expect("list", `"causes":true`, "waits.0.causes.#.[kind,conditions]",
		`[["failed_test",[1,2]],["failed_test",[3]],["unheard",[0]]]`)
	i.expect("list", `"causes":true`, "waits.0.causes.1.[progress,text]",
		`[true,"c: n is 3, wanted 2, and no message has had n 1 yet"]`)
	i.expect("list", "", "waits.0.causes", "")
	i.expect("list", "", "waits.0.conditions.1.failure", "true")
	i.expect("wait", `"all_of":[{"message_class":"a","failure":true}]`, "error.code", "bad_request")
	i.expect("wait", `"message_class":"d","timeout":"1ms","causes":true`, "causes",
		`[{"kind":"unheard","conditions":[0],"text":"no message matched d"}]`)
}

func TestAStoredTimeoutKeepsItsCauses(t *testing.T) {
	const request = `"id":"x","durable":true,"message_class":"d","timeout":"1ms","causes":true`
	yaml := "data_dir: " + t.TempDir()
	var answers [2]jsonpath.Result
	for run := range answers {
		b := testbed.Start(t, yaml)
		answers[run] = newInspector(t, b, "").ask("wait", request)
		b.Stop()
	}
	if first := answers[0].Get("causes").Raw; first == "" || answers[1].Get("causes").Raw != first {
		t.Errorf("before the restart %s, and after it %s", answers[0].Raw, answers[1].Raw)
	}
}
