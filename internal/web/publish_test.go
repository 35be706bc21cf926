package web_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func expectPublish(t *testing.T, subscriber *mqtt.Client, topic, payload string) {
	t.Helper()
	if m := subscriber.Next(); m.Topic != topic || m.Payload != payload {
		t.Errorf("got %q on %s, want %q on %s", m.Payload, m.Topic, payload, topic)
	}
}

func TestAPlainPublishIsTheBodysBytes(t *testing.T) {
	s := start(t, "")
	subscriber := s.broker.Dial(mqtt.Options{})
	subscriber.Subscribe("cmnd/#", 1)
	wait := s.armed(`"message_class":"cmnd","where":{"contact":false}`)
	for _, payload := range []string{"ON\n", "", "\xff\x00", `[1, 2]`} {
		s.post("/v1/publish?topic=cmnd/plug.7", payload).code(200).has(`{"status":"published","matched":0}`)
		expectPublish(t, subscriber, "cmnd/plug.7", payload)
	}
	s.post("/v1/publish?topic=cmnd%2Fdoor", `{"contact":false}`).has(`{"matched":1}`)
	wait.has(`{"topic":"cmnd/door","value":["{\"contact\":false}"]}`)
}

func TestAPlainPublishCanBeRetainedAndCleared(t *testing.T) {
	s := start(t, "")
	const request = `{"message_class":"mode","retained":true,"timeout":"1ms"}`
	s.post("/v1/publish?topic=mode&retain=true", "away").code(200)
	s.post("/v1/publish?topic=mode&retain=false", "home").code(200)
	s.post("/v1/wait", request).has(`{"value":["away"],"retained":true}`)
	s.post("/v1/publish?topic=mode&retain=true", "").code(200)
	s.post("/v1/wait", request).has(`{"status":"timeout"}`)
}

func TestAPlainPublishNeedsAGrantAndAMessagesTopic(t *testing.T) {
	s := start(t, users("secret"))
	s.as("gw1").post("/v1/publish?topic=office/light", "").rejected(403, "not_authorized", "office")
	for _, topic := range []string{
		"attesa/wait", "attesa/reply/gw1/x", "attesa/status", "$SYS/x", "plant/%23", "plant/%00",
	} {
		s.as("boss").post("/v1/publish?topic="+topic, "{}").has(`{"status":"rejected"}`)
	}
	if n := s.waiter.Stats().Messages.Load(); n != 0 {
		t.Errorf("%d refused messages were published", n)
	}
}

func TestAFormBecomesAnObjectOfStrings(t *testing.T) {
	s := start(t, "")
	subscriber := s.broker.Dial(mqtt.Options{})
	subscriber.Subscribe("sms", 1)
	for form, object := range map[string]string{
		``:                           `{}`,
		`From=%2B39+1&Body=a%26%3Cb`: `{"Body":"a&<b","From":"+39 1"}`,
		"\ufeffn=007&empty=\r\n":     `{"empty":"","n":"007"}`,
		`tag=a&tag=b;c`:              `{"tag":["a","b;c"]}`,
	} {
		s.post("/v1/publish?topic=sms&form=true", form).code(200)
		expectPublish(t, subscriber, "sms", object)
	}

	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	must(t, parts.WriteField("state", "é\nok"))
	_, err := parts.CreateFormFile("picture", "a.jpg")
	must(t, err)
	must(t, parts.Close())
	s.send(http.MethodPost, "/v1/publish?topic=sms&form=true", body.String(),
		"Content-Type", parts.FormDataContentType()).code(200)
	expectPublish(t, subscriber, "sms", `{"state":"é\nok"}`)
	s.send(http.MethodPost, "/v1/publish?topic=sms&form=true", body.String()[:100],
		"Content-Type", parts.FormDataContentType()).
		rejected(400, "bad_request", "the form cannot be read")

	s.armed(`"message_class":"call","where":{"0.CallStatus":"completed"}`)
	s.post("/v1/publish?message_class=call&form=true", "CallStatus=completed").has(`{"matched":1}`)
}

func TestOnlyAUserWhoMayPublishesByGet(t *testing.T) {
	s := start(t, users("secret")+`  - {name: shelly, password_hash: "`+testbed.Hash("secret")+
		`", publish: [plant.cellar], publish_by_get: true}`)
	const path = "/v1/publish?topic=plant/cellar&temp=21.5&id=ht-7"
	shelly := s.as("shelly")
	s.get(path).code(401)
	s.as("gw1").get(path).rejected(403, "not_authorized", "publish_by_get")
	s.as("boss").get(path).rejected(403, "not_authorized", "publish_by_get")
	shelly.get("/v1/publish?topic=plant/roof").rejected(403, "not_authorized", "plant")
	shelly.get(path, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").rejected(403,
		"not_authorized", "http.origins")
	shelly.send(http.MethodHead, path, "").code(405)
	if n := s.waiter.Stats().Messages.Load(); n != 0 {
		t.Fatalf("%d refused messages were published", n)
	}

	follow := s.as("gw1").armed(`"message_class":"plant","follow":true`)
	shelly.get(path).code(200).header("Cache-Control", "no-store").has(`{"matched":1}`)
	follow.has(`{"topic":"plant/cellar","value":["{\"id\":\"ht-7\",\"temp\":\"21.5\"}"]}`)
	shelly.get("/v1/publish?message_class=plant.cellar&source_des=HT&value=3").code(200)
	follow.has(`{"source_des":"HT","value":["{\"value\":\"3\"}"]}`)

	start(t, "").get(path).header("Allow", "POST").rejected(405, "bad_request", "publish_by_get")
}

func TestABadURLOrFormIsToldWhy(t *testing.T) {
	s := start(t, "limits: {max_packet_size: 128KiB}")
	for _, c := range []struct{ query, body, hint string }{
		{"topic=", "", "name one topic"},
		{"topic=a&topic=b", "", "name one topic"},
		{"topic=a&message_class=a", "", `not with "message_class"`},
		{"topic=a&retian=true", "", `not with "retian"`},
		{"topic=a&retain=yes", "", "retain must be true or false"},
		{"message_class=a&retain=true", "", "only a plain publish can be retained"},
		{"topic=a&form", "", "form must be true or false"},
		{"form=true", "a=1", "name the message's class"},
		{"topic=a&form=true", `{"a":1}`, "leave out form=true"},
		{"topic=a&form=true", "a=100%", "the form cannot be read"},
		{"topic=a&form=true", "a=%E9", `"a" in the form is not UTF-8`},
	} {
		s.post("/v1/publish?"+c.query, c.body).rejected(400, "bad_request", c.hint)
	}
	s.post("/v1/publish?topic=a&form=true", "a="+strings.Repeat(`"`, 100<<10)).rejected(429,
		"limit", "limits.max_packet_size")
}
