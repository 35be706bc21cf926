package broker_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestMosquittosBridgeConnectsWithoutTheBridgeLevel(t *testing.T) {
	b := testbed.Start(t, "")
	m := bridgeFromMosquitto(t, b.Address, "bridge_protocol_version mqttv50")
	exchangeAcross(t, bridgeEndsAt(t, b.Address), bridgeEndsAt(t, m.Address))
	bridgeFromMosquitto(t, testbed.Start(t, "").Address, "try_private false")
}

func TestABridgesStateIsPublishedOnlyWithAGrant(t *testing.T) {
	const state = "$SYS/broker/connection/milan/state"
	hash := testbed.Hash("secret")
	b := testbed.Start(t, "users: [{name: guest, password_hash: '"+hash+"', receive: [$SYS/#]},"+
		"{name: site, password_hash: '"+hash+"', publish: [$SYS/broker/connection/%c/state]}]")
	watcher := b.Dial(mqtt.Options{Username: "guest", Password: "secret"})
	watcher.Subscribe(state, 0)
	for want, user := range []string{"guest", "site"} {
		c := b.Dial(mqtt.Options{
			ClientID: "milan",
			Username: user,
			Password: "secret",
			Will:     &mqtt.Message{Topic: state},
		})
		c.Publish(state, "1")
		c.Sync()
		if got := watcher.Sync(); got != want {
			t.Errorf("%s: %d messages, want %d", user, got, want)
		}
	}
}
