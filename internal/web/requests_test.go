package web_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAPublishReachesWaitsAndSubscribers(t *testing.T) {
	s := start(t, "")
	subscriber := s.broker.Dial(mqtt.Options{})
	subscriber.Subscribe("site/#", 1)
	wait := s.armed(`"message_class":["wkf","site.milan"]`)
	s.post("/v1/publish", `{"id":"p","message_class":["wkf.order","site.milan"],"value":["42"],"source_des":"Orders"}`).
		code(200).has(`{"id":"p","status":"published","matched":1}`).ends()
	wait.has(`{"value":["42"],"source_des":"Orders"}`)
	if m := subscriber.Next(); m.Topic != "site/milan" || !strings.Contains(m.Payload, `"value":["42"]`) {
		t.Errorf("the subscriber got %+v", m)
	}
}

func TestAWebhooksBodyIsTheValue(t *testing.T) {
	s := start(t, "")
	for body, value := range map[string]string{
		``:                   `[]`,
		`a=1&b=2`:            `["a=1&b=2"]`,
		`["a", 1.50]`:        `["a","1.50"]`,
		"{\"state\": \"é\"}": `["{\"state\": \"é\"}"]`,
		`1],"id":["x"`:       `["1],\"id\":[\"x\""]`,
	} {
		wait := s.armed(`"message_class":["ci","repo.a"]`)
		s.post("/v1/publish?message_class=ci.done&message_class=repo.a&source_des=CI", body).code(200).has(
			`{"matched":1}`)
		got := wait.line()
		if strings.ReplaceAll(got.Get("value").Raw, `\u0026`, "&") != value || got.Get("source_des").Str != "CI" {
			t.Errorf("%s became %s, want %s", body, got.Raw, value)
		}
	}
	s.armed(`"message_class":"ci","where":{"0.state":"ok"}`)
	s.post("/v1/publish?message_class=ci.done", "\ufeff{\"state\":\"ok\"}\r\n").has(`{"matched":1}`)
}

func TestListingCancellingAndExplainingAnMQTTWait(t *testing.T) {
	s := start(t, "")
	device := s.broker.Dial(mqtt.Options{})
	device.Subscribe("attesa/reply/d", 1)
	for _, name := range []string{"door", "window", "door.back"} {
		device.Publish("attesa/wait", fmt.Sprintf(`{"id":%q,"message_class":%[1]q,"reply_to":"attesa/reply/d"}`, name))
	}
	s.get("/v1/waits").has(`{"status":"done","waits.#.id":["door","window","door.back"],"next":null}`)
	next := s.get("/v1/waits?message_class=door&limit=1").line().Get("next").Str
	s.get("/v1/waits?message_class=door&limit=1&cursor=" + next).has(`{"waits.#.id":["door.back"],"next":null}`)
	s.post("/v1/explain", `{"topic":"door/front","payload":{"a":1}}`).
		has(`{"value":["{\"a\":1}"],"matches.#.id":["door"],"near_misses.0.reasons":["\"front\" is not \"back\""]}`)

	s.post("/v1/cancel", `{"reply_to":"attesa/reply/d","id":"window"}`).has(`{"cancelled":1}`)
	device.Expect("cancelled")
	device.ExpectNothing()
	s.post("/v1/cancel", `{"target":"attesa/reply/d"}`).has(`{"cancelled":2}`)
}

func TestLargeMessagesThatAreArrivingAreBoundedTogether(t *testing.T) {
	s := start(t, "limits: {max_packet_size: 128KiB, max_queued_bytes_per_client: "+
		"192KiB, max_queued_bytes: 192KiB, stall_timeout: 1h}")
	const path = "/v1/publish?message_class=a"
	large := strings.Repeat("x", 100<<10)
	slow, err := net.Dial("tcp", s.Addr().String())
	must(t, err)
	defer slow.Close()
	_, err = fmt.Fprintf(slow, "POST %s HTTP/1.1\r\nHost: localhost\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", path, len(large))
	must(t, err)
	_, err = slow.Read(make([]byte, 1)) // the server asks for the body
	must(t, err)

	s.post(path, large).rejected(429, "limit", "limits.max_queued_bytes")
	s.post(path, "small").code(200)
	must(t, slow.Close())
	testbed.Eventually(t, "there is room again", func() bool {
		return s.post(path, large).line().Get("status").Str == "published"
	})
}

func TestABadRequestIsToldWhy(t *testing.T) {
	s := start(t, "limits: {max_waits: 1, max_packet_size: 128KiB, max_request_size: 64KiB}")
	for _, c := range []struct {
		path, body string
		status     int
		code, hint string
	}{
		{"/v1/wait", ``, 400, "bad_request", `{"message_class":"wkf.order","timeout":"30s"}`},
		{"/v1/wait", `{"message_class":"a","timout":1}`, 400, "bad_request", `did you mean "timeout"`},
		{"/v1/wait", `{"message_class":"a",}`, 400, "bad_request", "byte 22: invalid character '}'"},
		{"/v1/wait", `{"message_class":"a.#"}`, 400, "bad_filter", `drop ".#"`},
		{"/v1/wait", `{"message_class":"a","reply_to":"attesa/reply/x"}`, 400, "bad_request", "leave out reply_to"},
		{"/v1/wait", `{"message_class":"a","id":"a","durable":true}`, 422, "unsupported", "data_dir"},
		{"/v1/wait", strings.Repeat(" ", 65<<10), 413, "limit", "limits.max_request_size (64KiB)"},
		{"/v1/publish", strings.Repeat(" ", 129<<10), 413, "limit", "limits.max_packet_size (128KiB)"},
		{"/v1/publish", `hello`, 400, "bad_request", "?message_class="},
		{"/v1/publish", `{"message_class":"attesa.wait"}`, 400, "bad_filter", "reserved"},
		{"/v1/publish", `{"message_class":"a","reply_to":"attesa/reply/x"}`, 400, "bad_request", "leave out reply_to"},
		{"/v1/publish?message-class=a", ``, 400, "bad_request", `did you mean "message_class"`},
		{"/v1/publish?message_class=a&value=1", ``, 400, "bad_request", "the body is the value"},
		{"/v1/publish?message_class=a", "\xff", 400, "bad_request", "not UTF-8"},
		{"/v1/publish?message_class=%zz", ``, 400, "bad_request", "query cannot be read"},
		{"/v1/publish?message_class=%ff", ``, 400, "bad_request", "not UTF-8"},
		{"/v1/cancel", `{}`, 400, "bad_request", "name the wait"},
		{"/v1/cancel", `{"target":"elsewhere"}`, 400, "bad_request", "must be under attesa/reply/"},
		{"/v1/explain", `{"topic":"a/#"}`, 400, "bad_filter", "filters only"},
	} {
		s.post(c.path, c.body).rejected(c.status, c.code, c.hint)
	}
	s.get("/v1/waits?limit=many").rejected(400, "bad_request", "limit must be a whole number")
	s.get("/v1/waits?cursor=-1").rejected(400, "bad_request", `"next"`)
	s.get("/v1/wait").code(405).header("Allow", "POST")
	s.get("/console/none.js").code(404)
	s.armed(`"message_class":"a"`)
	s.post("/v1/wait", `{"message_class":"a","ack":true}`).rejected(429, "limit", "limits.max_waits")
}
