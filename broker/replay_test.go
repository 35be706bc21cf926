package broker_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestWhatMosquittosBridgeSendsAgainAtAReconnectionEndsNoPlainWait(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "")
	link := testbed.NewRelay(t, b.Address)
	m := bridgeFromMosquitto(t, link.Address, "restart_timeout 1")
	in, there := listen(b.Dial(mqtt.Options{}), "a"), mqtt.Dial(t, m.Address, mqtt.Options{})
	in.wait(`"message_class":"plant.valve","retained":true`)
	there.PublishMessage(mqtt.Message{Topic: "plant/valve", Payload: "yesterday", QoS: 1, Retain: true})
	in.Expect("matched", "yesterday")

	link.Down()
	in.wait(`"message_class":"plant.valve"`)
	m.Log.Await(t, "closed its connection|Socket error|disconnected")
	link.Up()
	m.Log.Await(t, `(?s)Received CONNACK.*Received CONNACK.*Received SUBACK`)
	there.Publish("plant/valve", "now")
	in.Expect("matched", "now")
}
