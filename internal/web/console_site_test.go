package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// openThrough opens the console behind a link that the test can cut or lead elsewhere.
func (b browser) openThrough(s site) *testbed.Relay {
	relay := testbed.NewRelay(b.t, s.Addr().String())
	b.open(site{url: "http://" + relay.Address})
	return relay
}

func TestConsoleShowsWhatAClientDoesAndWhatForgettingItCosts(t *testing.T) {
	b := openBrowser(t)
	s := start(t, users("secret"))
	plug := s.broker.Dial(mqtt.Options{Version: 5, ClientID: "plug7", Username: "gw1", Password: "secret"})
	plug.Subscribe("plant/plug7/set", 1)
	plug.Publish("plant/public/power", `{"W":12}`)
	plug.Publish("plant/recipe", "saffron")
	plug.PublishMessage(mqtt.Message{Topic: "office/light", QoS: 1})
	historian := s.dial("gw1", "historian")
	historian.Subscribe("plant/log", 1)
	historian.Publish("attesa/wait", `{"message_class":"plant.never","reply_to":"attesa/reply/gw1/h"}`)
	historian.Disconnect()
	if _, err := mqtt.TryDial(t, s.broker.Address, mqtt.Options{ClientID: "plug8", Username: "hunter2"}); err == nil {
		t.Fatal("an unlisted user has logged in")
	}
	b.open(site{url: s.url + "/#clients"})
	b.signIn("boss", "secret")
	b.shows("#client-rows", "plug7 gw1 connected", "historian gw1 offline", "plug8 login refused")
	b.shows("#tab-clients", "Clients 2 1 refused")
	b.expect(`document.activeElement.id`, "tab-clients")
	b.press("Details of plug7")
	b.shows(".facts", "Filters plant/plug7/set", `Latest topics plant/public/power {"W":12}`, "Refused publish")
	b.expect(`/hunter2|saffron/.test(document.body.textContent)`, "false")
	b.look("clients")
	b.press("Details of historian")
	b.shows(".facts", "Last left", "from 127.0.0.1:")

	b.click(`#only [value="offline"]`)
	b.shows("#client-rows > li:only-child", "historian")
	b.press("Forget historian")
	b.shows("#confirm", "its queue, which is empty now", "Its 1 wait will end")
	for range 25 {
		plug.Publish("plant/log", "line")
	}
	b.shows("#confirm", "the 25 messages queued for it")
	s.as("boss").post("/console/view", `{"tab":"clients","only":"queued"}`).
		has(`{"client_rows.#.client_id":["historian"]}`)
	b.click("#confirm-yes")
	b.shows("#notice", "Forgot the session of historian, with 25 queued messages.")
	s.awaitPending(0)
	b.click(`#only [value="refused"]`)
	b.shows("#client-rows", "plug7 as gw1 publish refused", "plug8 login refused")
	s.as("guest").post("/console/view", `{"tab":"clients","client":{"client_id":"plug7","user":"gw1"}}`).
		has(`{"found":0,"refused_logins":0,"client":null}`)
}

func TestTheConsolePagesClientsAndPutsAnExactIDFirst(t *testing.T) {
	s := start(t, "")
	for i := range 60 {
		s.broker.Dial(mqtt.Options{ClientID: fmt.Sprint("plug", i)})
	}
	s.broker.Dial(mqtt.Options{ClientID: "plug"})
	s.broker.Dial(mqtt.Options{ClientID: "gone"}).Disconnect()
	s.post("/console/view", `{"tab":"clients","search":"plug"}`).
		has(`{"found":61,"client_rows.#":50,"client_rows.0.client_id":"plug"}`)
	s.post("/console/view", `{"tab":"clients","search":"connected plug","page":9}`).has(`{"client_rows.#":11}`)
	testbed.Eventually(t, "a client that has gone is found by its id", func() bool {
		return s.post("/console/view", `{"tab":"clients","search":"gone"}`).line().Get("client_rows.0.ended").Exists()
	})
}

func TestConsoleShowsLocksAndQueuesAndEndsAQueue(t *testing.T) {
	b := openBrowser(t)
	s := start(t, withDataDir(t))
	s.post("/v1/wait", `{"id":"night-run","lock":"plant.press","lease":"5m"}`).has(`{"status":"matched"}`)
	s.armed(`"id":"day-run","lock":"plant.press"`)
	worker := s.armed(`"queue":"labels","worker":"printer-1","message_class":"order.packed","lease":"1m"`)
	for range 3 {
		s.post("/v1/publish?topic=order/packed", "42").code(200)
	}
	worker.has(`{"seq":1}`)
	idle := s.armed(`"queue":"alarms","worker":"pager","message_class":"alarm","where":{"level":{"ge":3}}`)
	b.open(s)
	b.shows("#tree", "labels queue order.packed", "day-run lock", "job for pager")
	b.click("#tab-locks")
	b.shows("#lock-rows", "alarms queue alarm: level ≥ 3", "Idle workers pager",
		"labels queue order.packed jobs 3 held 1 waiting 0", "Held by printer-1 job 1 fence",
		"plant.press lock slots 1 held 1 waiting 1 Held by night-run slot 0", "left of 5m 00s Waiting day-run")
	b.look("locks")
	b.press("End the queue labels")
	b.shows("#confirm", "Its 3 jobs will be deleted")
	b.click("#confirm-yes")
	b.shows("#notice", "Ended the queue labels, with 3 jobs.")
	b.shows("#tab-locks", "Locks & queues 2")
	b.click("#tab-waits")
	b.press("End the queue alarms")
	b.click("#confirm-yes")
	idle.has(`{"status":"cancelled"}`)
}

func TestConsoleShowsTroubleWithBridgesTheStoreAndCertificates(t *testing.T) {
	b := openBrowser(t)
	far := testbed.Start(t, users("secret"))
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "attesa.db"), []byte(strings.Repeat("damage ", 5000)), 0o600))
	certificate := testbed.Authority(t).Issue("server", testbed.Until(time.Now().Add(48*time.Hour))).File
	s := start(t, fmt.Sprintf(`data_dir: %q
on_damaged_data: set_aside
listeners: [{address: "127.0.0.1:0"}, {address: "127.0.0.1:0", tls: {cert: %q, key: %[2]q}}]
bridges: [{name: cloud, url: "tcp://%s", username: gw1, password_file: %q, send: [office], receive: [orders]}]
`, dir, certificate, far.Address, testbed.File(t, "password", "secret")))
	s.post("/v1/publish?topic=office/light", "on").code(200)
	b.open(site{url: s.url + "/#bridges"})
	b.shows("#health", "Store damaged")
	b.shows("#alarm", "damage cost an unknown number of changes", "listeners[1].tls.cert: the certificate expires at")
	b.shows("#bridge-rows", "cloud connected", "MQTT 5",
		"Refused topics office/light", "Refused subscriptions orders/#")
	b.look("trouble")
}

func TestConsoleCancelsAndDiscardsThroughARestart(t *testing.T) {
	b := openBrowser(t)
	yaml := withDataDir(t)
	s := start(t, yaml)
	s.armed(`"id":"plain","message_class":"door"`) // whose place another takes
	s.armed(`"id":"order-42","message_class":"order","durable":true`)
	s.armed(`"id":"order-41","message_class":"done","durable":true`)
	s.post("/v1/publish?topic=done", "").code(200)
	plain := s.refOf("plain")
	relay := b.openThrough(s)
	restart := func() {
		s.stop()
		s.broker.Stop()
		s = start(t, yaml)
		relay.Redirect(s.Addr().String())
	}
	b.press("Cancel order-42")
	restart()
	s.armed(`"id":"plain","message_class":"door"`)
	s.post("/console/cancel", `{"ref":`+plain+`}`).has(`{"cancelled":false,"replaced":true}`)
	b.click("#confirm-yes")
	b.shows("#notice", "Cancelled order-42.")
	s.awaitPending(1)

	b.click("#tab-uncollected")
	b.press("Discard the outcome of order-41")
	restart()
	b.click("#confirm-yes")
	b.shows("#notice", "Discarded the outcome of order-41.")
}

func TestConsoleSignsOutWithoutTheServiceAndSaysWhoDid(t *testing.T) {
	b := openBrowser(t)
	s := start(t, strings.Replace(users("secret"), "receive: [plant]", `receive: ["plant/%c/#"]`, 1))
	device := s.dial("gw1", "plug7")
	device.Subscribe("attesa/reply/gw1/d", 1)
	device.Publish("attesa/wait", `{"message_class":"plant.plug7","reply_to":"attesa/reply/gw1/d"}`)
	device.Publish("plant/plug7/set", "saffron")
	relay := b.openThrough(s)
	b.signIn("gw1", "secret")
	b.shows("#outcomes", "plant.plug7.set saffron")
	b.expect(`document.activeElement.id`, "tab-waits")

	authorization := func() string { return "Console " + b.eval(`Object.values(sessionStorage)[0]`) }
	s.send("POST", "/console/sign-out", "{}", "Authorization", authorization()).code(200) // as a copy of the tab does
	b.shows("#sign-in", "Sign out was pressed in another tab")
	b.do(chromedp.KeyEvent("secret\r"))
	b.shows("header", "Live gw1")

	token := authorization()
	relay.Down()
	b.click("#sign-out")
	b.shows("#sign-in", "the service has not heard of it yet")
	secret := token[strings.Index(token, ".")+1:]
	const kept = `document.body.textContent + JSON.stringify([sessionStorage, localStorage])`
	b.expect(`/saffron|`+secret+`/.test(`+kept+`)`, "false")
	relay.Up()
	testbed.Eventually(t, "the token has ended", func() bool {
		code, _ := s.get("/v1/waits", "Authorization", token).head()
		return code == 401
	})
}
