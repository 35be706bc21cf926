package survival

import (
	"os"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// testdata/format2 is what "attesa serve" left when it was killed, with deadlines
// and a session expiry some ninety years away. Every later version must open it,
// so never write it again: a new format adds a directory of its own.
func TestADirectoryOfFormat2StillOpens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format2")); err != nil {
		t.Fatal(err)
	}
	b := startOn(t, dir, "limits: {session_expiry: 33000d}")
	expect := func(c *mqtt.Client, topic, payload string) mqtt.Message {
		t.Helper()
		m := c.Next()
		if m.Topic != topic || m.Payload != payload {
			t.Fatalf("got %.300q on %s, want %.300q on %s", m.Payload, m.Topic, payload, topic)
		}
		return m
	}

	// The session has a QoS 2 message to release, a queue, a will and an interrupted wait.
	historian := b.Dial(lasting("historian"))
	if p, err := historian.TryRead(); !historian.SessionPresent || err != nil || p.Type != mqtt.Pubrel {
		t.Fatalf("got the packet %d, %v", p.Type, err)
	}
	m := expect(historian, "plant/a", "unacknowledged")
	if !m.Dup || m.QoS != 1 || m.Properties.Text(mqtt.ContentType) != "text/plain" ||
		string(m.Properties[mqtt.SubscriptionID]) != "\x05" {
		t.Errorf("got %+v", m)
	}
	expect(historian, "plant/b", "\xff"+padding)
	expect(historian, "plant/c", "unreleased")
	expect(historian, "attesa/reply/historian", `{"id":"ordinary","status":"interrupted"}`)
	expect(historian, "plant/pump/state", "Offline")

	// The meter's QoS 2 publish was acted on, so sending it again changes nothing.
	meter := b.Dial(lasting("meter"))
	meter.PublishMessage(mqtt.Message{Topic: "plant/c", Payload: "unreleased", QoS: 2, ID: 9, Dup: true})
	meter.Publish("plant/d", "new")
	expect(historian, "plant/d", "new")

	c := b.Dial(mqtt.Options{Version: 5})
	c.Subscribe("boiler/#", 1)
	if m := expect(c, "boiler/mode", "eco"); !m.Retain || m.Properties[mqtt.MessageExpiry] == nil ||
		m.Properties.Text(mqtt.ContentType) != "text/plain" {
		t.Errorf("got %+v", m)
	}
	c.Subscribe("attesa/reply/gw", 1)
	c.Publish("attesa/wait", endedWait)
	expect(c, "attesa/reply/gw", `{"id":"ended","status":"matched",`+
		`"value":["42"],"message_class":["order"],"topic":"order"}`)
	c.Publish("washer", `{"power":2}`)
	expect(c, "attesa/reply/gw", `{"id":"pending","status":"matched",`+
		`"value":["{\"power\":2}"],"message_class":["washer"],"topic":"washer","gap":true}`)
}

const endedWait = `{"id":"ended","message_class":"order","durable":true,"reply_to":"attesa/reply/gw"}`

func lasting(id string) mqtt.Options {
	return mqtt.Options{
		Version:    5,
		ClientID:   id,
		Persistent: true,
		Properties: mqtt.Properties{mqtt.SessionExpiry: mqtt.Uint32(1<<32 - 1)},
	}
}
