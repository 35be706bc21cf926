package web_test

import "testing"

func TestMergeMeetsAWaitWithFieldsFromSeveralMessages(t *testing.T) {
	s := start(t, "")
	const fields = `"id":"plug","message_class":"plug","where":{"on":true,"w":{"lt":5}}`
	merged := s.armed(fields + `,"merge":true`)
	s.post("/v1/wait", "{"+fields+"}").rejected(409, "id_in_use", "a different wait")
	s.post("/v1/wait", `{"message_class":"plug","merge":true}`).rejected(400, "bad_request", "merge needs where")
	s.say("plug", `{"on":true}`, `{"rssi":-60}`)
	s.get("/v1/waits").has(`{"waits.0.conditions.0.merge":true,
		"waits.0.reason":"plug: wanted w under 5, but no message has had that field yet"}`)
	s.post("/v1/explain", `{"topic":"plug","payload":"{\"w\":1}"}`).has(`{"matches.0.effect":"ends"}`)
	s.post("/v1/explain", `{"topic":"plug","payload":"{\"w\":9}"}`).
		has(`{"near_misses.0.reasons":["w is 9, wanted less than 5"]}`)
	s.say("plug", `{"w":1}`)
	merged.has(`{"status":"matched","value":["{\"w\":1}"]}`)
}

func TestADurableMergeTrustsNoFieldFromBeforeARestart(t *testing.T) {
	yaml := withDataDir(t)
	const fields = `"id":"valve","durable":true,"message_class":"tank","merge":true,"where":{"shut":true,"full":true}`
	s := start(t, yaml)
	s.armed(fields)
	s.say("tank", `{"shut":true}`)
	s.stop()
	s.broker.Stop()

	s = start(t, yaml)
	s.say("tank", `{"full":true}`, `{"shut":true}`)
	s.post("/v1/wait", "{"+fields+"}").has(`{"status":"matched","value":["{\"shut\":true}"],"gap":true}`)
}
