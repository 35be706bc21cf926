package web_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func (s site) dial(user, clientID string) *mqtt.Client {
	return s.broker.Dial(mqtt.Options{ClientID: clientID, Username: user, Password: "secret", Persistent: true})
}

func TestAUserListsAndDisconnectsItsOwnClientsAndAnAdminAll(t *testing.T) {
	s := start(t, users("secret"))
	gw1, boss, guest := s.as("gw1"), s.as("boss"), s.as("guest")
	plug := s.dial("gw1", "plug7")
	plug.Subscribe("plant/#", 1)
	s.dial("boss", "panel")
	gw1.get("/v1/clients").code(200).has(`{"total":1,"clients.#.client_id":["plug7"],` +
		`"clients.0.subscriptions":1,"clients.0.connected":true}`)
	guest.get("/v1/clients").has(`{"total":0,"clients":[]}`)
	next := boss.get("/v1/clients?limit=1").line().Get("next").Str
	boss.get("/v1/clients?limit=1&cursor=" + next).has(`{"total":2,"clients.#":1,"next":null}`)
	boss.get("/v1/clients?limt=1").rejected(400, "bad_request", `did you mean "limit"`)

	guest.post("/v1/disconnect", `{"client_id":"plug7"}`).has(`{"disconnected":0}`)
	guest.post("/v1/disconnect", `{"client_id":"plug7","user":"gw1"}`).code(403)
	gw1.post("/v1/disconnect", `{}`).rejected(400, "bad_request", "client_id")
	gw1.post("/v1/disconnect", `{"client_id":"plug7"}`).has(`{"status":"done","disconnected":1,"forgotten":0}`)
	plug.ExpectClosed()
	boss.post("/v1/disconnect", `{"client_id":"plug7","user":"gw1","forget":true}`).has(
		`{"disconnected":0,"forgotten":1}`)
	gw1.get("/v1/clients").has(`{"total":0}`)
}

func TestTheConsoleSearchesAndPagesClients(t *testing.T) {
	s := start(t, "")
	for n := range 60 {
		s.broker.Dial(mqtt.Options{ClientID: fmt.Sprintf("plug%d", n)})
	}
	s.view(`"tab":"clients"`).has(`{"clients":60,"client_rows.#":50}`)
	s.view(`"tab":"clients","page":7`).has(`{"client_rows.#":10,"paging.from":50}`)
	s.view(`"tab":"clients","search":"UG5"`).has(`{"clients":60,"found":11,"client_rows.#":11}`)
}

// bridgeTo returns the YAML for a bridge to a broker of the test's own.
func bridgeTo(far *testbed.Broker) string {
	return "bridges: [{name: cloud, url: tcp://" + far.Address + ", send: [plant.alarms]}]\n"
}

func TestMetricsFollowABridge(t *testing.T) {
	far := testbed.Start(t, "")
	s := start(t, bridgeTo(far))
	s.say("plant/alarms", "fire")
	testbed.Eventually(t, "the far broker has it", func() bool {
		b := s.broker.Waiter().Bridges()[0]
		return b.Sent == 1 && b.Queued == 0
	})
	s.measures(`bridge_connected{bridge="cloud"} 1`, `bridge_messages_total{bridge="cloud",direction="out"} 1`,
		`bridge_drops_total{bridge="cloud"} 0`)
	far.Stop()
	testbed.Eventually(t, "the bridge is down", func() bool { return !s.broker.Waiter().Bridges()[0].Connected })
	s.say("plant/alarms", "flood")
	s.measures(`bridge_connected{bridge="cloud"} 0`, `bridge_queued_messages{bridge="cloud"} 1`)
}

func TestConsoleShowsClientsAndBridgesAndDisconnects(t *testing.T) {
	b := openBrowser(t)
	far := testbed.Start(t, "")
	s := start(t, bridgeTo(far)+users("secret"))
	plug := s.dial("gw1", "plug7")
	plug.Subscribe("plant/#", 1)
	s.dial("boss", "<i>panel")
	b.open(s)
	b.signIn("boss", "secret")
	b.click("#tab-clients")
	b.shows("#client-rows", "plug7 gw1 connected persistent",
		"127.0.0.1:", "MQTT 3.1.1 subscriptions 1 waits 0 published 0 refused 0 queued 0 dropped 0", "<i>panel")

	b.press("Disconnect plug7")
	b.click("#confirm-yes")
	b.shows("#notice", "Disconnected plug7.")
	plug.ExpectClosed()
	far.Stop()
	b.shows("#tab-bridges", "1 down")
	s.as("gw1").say("plant/alarms", "fire", "flood")
	b.shows("#client-rows", "plug7 gw1 offline", "queued 2")
	b.press("Forget plug7")
	b.shows("#confirm", "the 2 messages queued for it")
	b.click("#confirm-yes")
	b.shows("#notice", "Forgot the session of plug7, with 2 queued messages.")
	b.press("Disconnect <i>panel")
	b.click("#confirm-option")
	b.click("#confirm-yes")
	b.shows("#notice", "Disconnected <i>panel, and forgot its session.")
	b.shows("#no-clients", "No MQTT client")

	b.click("#tab-bridges")
	b.shows("#bridge-rows", "cloud down tcp://"+far.Address, "queued 2 refused 0 dropped 0")
}

func TestConsoleSaysThatWaitsEndWithAClient(t *testing.T) {
	b, s := visit(t, "")
	script := s.broker.Dial(mqtt.Options{ClientID: "script"})
	script.Subscribe("attesa/reply/script", 1)
	script.Publish("attesa/wait", `{"message_class":"door","reply_to":"attesa/reply/script"}`)
	b.click("#tab-clients")
	b.shows("#client-rows", "script", "waits 1")
	b.press("Disconnect script")
	b.shows("#confirm", "Its session is deleted", "Its 1 wait will end")
	b.click("#confirm-yes")
	b.shows("#notice", "Disconnected script")
	script.ExpectClosed()
}
