package broker_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// bridgeFromMosquitto starts one with the manual's bridge to address, and returns
// once that has subscribed there.
func bridgeFromMosquitto(t *testing.T, address, more string) *peers.Mosquitto {
	t.Helper()
	page, err := os.ReadFile("../docs/bridges.md")
	if err != nil {
		t.Fatal(err)
	}
	conf := regexp.MustCompile("(?s)```conf\n(.*?)```").FindSubmatch(page)[1]
	m := peers.StartOpenMosquitto(t, "log_type all\n"+strings.Replace(string(conf), "127.0.0.1:1883", address, 1)+more)
	m.Log.Await(t, "Received SUBACK from")
	return m
}

func TestMosquittosBridgeCarriesBothWaysWithNoEcho(t *testing.T) {
	b := testbed.Start(t, "")
	m := bridgeFromMosquitto(t, b.Address, "")
	exchangeAcross(t, bridgeEndsAt(t, b.Address), bridgeEndsAt(t, m.Address))
	waiting := armAcross(t, b.Address, `"message_class":"plant.alarm"`)
	dialBridgeEnd(t, m.Address).Publish("plant/alarm", "x")
	waiting.Expect("matched", "x")
}

func TestMosquittosBridgeNeedsOnlyTheGrantsForItsTopics(t *testing.T) {
	b := testbed.Start(t, "users: [{name: old, password_hash: '"+testbed.Hash("secret")+
		"', publish: [plant], receive: [plant]}]")
	m := bridgeFromMosquitto(t, b.Address, "remote_username old\nremote_password secret")
	exchangeAcross(t, func(filter string) bridgeEnd {
		c := b.Dial(mqtt.Options{Username: "old", Password: "secret"})
		c.Subscribe(filter, 1)
		return bridgeEnd{c, t}
	}, bridgeEndsAt(t, m.Address))
	if n := strings.Count(m.Log.String(), "Received CONNACK"); n != 1 {
		t.Fatalf("the bridge connected %d times", n)
	}
}

func TestMosquittosBridgeGetsWhatWasQueuedWhileItWasAway(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "")
	link := testbed.NewRelay(t, b.Address)
	m := bridgeFromMosquitto(t, link.Address, "restart_timeout 1")
	there := dialBridgeEnd(t, m.Address, "plant/#")
	link.Down()
	dialBridgeEnd(t, b.Address).publishUpTo("plant/a", 100)
	link.Up()
	there.expectUpTo(100)
}
