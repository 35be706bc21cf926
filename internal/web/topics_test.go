package web_test

import "testing"

func TestTopicsAndOneClientsDetailsAreListedUnderTheGrants(t *testing.T) {
	s := start(t, users("secret"))
	gw1, boss := s.as("gw1"), s.as("boss")
	plug := s.dial("gw1", "plug7")
	plug.Publish("plant/public", "1")
	plug.Publish("plant/recipe", "2")
	next := gw1.get("/v1/topics?limit=1").line().Get("next").Str
	gw1.get("/v1/topics?cursor=" + next).has(`{"topics.#.topic":["plant/recipe"],"next":null}`)
	boss.get("/v1/topics?message_class=plant").has(`{"topics.#.payload":["1"],"topics.0.client_id":"plug7"}`)
	boss.get("/v1/clients?client_id=plug7").has(`{"clients.0.topics.#.topic":["plant/public"]}`)
	boss.get("/v1/clients?offline=true").has(`{"clients":[]}`)
	boss.get("/v1/clients?offline=perhaps").rejected(400, "bad_request", "offline")
}

func TestWhatIsRefusedOverHTTPIsListedToo(t *testing.T) {
	s := start(t, users("secret"))
	wrong := s.as("gw1")
	wrong.password = "guess"
	wrong.get("/v1/topics").code(401)
	s.as("hunter2").get("/v1/topics").code(401)
	s.as("guest").post("/v1/publish?topic=plant/x", "1").code(403)
	s.as("boss").get("/v1/clients?refused=true").has(`{"refusals.#.kind":["publish","login","login"],` +
		`"refusals.0.user":"guest","refusals.1.user":null,"refusals.2.user":"gw1"}`)
}
