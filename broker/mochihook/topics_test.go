package mochihook_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestTopicsAreTheHeardAndTheRetained(t *testing.T) {
	m := testbed.StartMochi(t, "limits: {max_topics: 1}")
	me, plug := join(m, mqtt.Options{}), m.Dial(mqtt.Options{ClientID: "plug7"})
	plug.PublishMessage(mqtt.Message{Topic: "state", Payload: "on", QoS: 1, Retain: true})
	plug.Publish("tele", "5")
	me.PublishMessage(request("topics", `"id":"t"`))
	answer := jsonpath.Parse(me.Next().Payload)
	equal(t, "topics", answer.Get("topics.#.[topic,payload,retained]").String(),
		`[["state","on",true],["tele","5",false]]`)
	equal(t, "sender", answer.Get("topics.1.client_id").Str, "plug7")
	me.wait(`"message_class":"state","timeout":"1ms","causes":true`)
	equal(t, "cause", jsonpath.Parse(me.Next().Payload).Get("causes.0.kind").Str, "too_early")
}
