package survival

import (
	"flag"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var fixtureDir = flag.String("write-fixture", "", "write a store with each kind of record to this new `directory`")

// The requests that are sent again when the fixture is read.
const (
	lostWait      = `"id":"lost","durable":true,"ack":true,"message_class":"never"`
	collectedWait = `"id":"collected","durable":true,"ack":true,"message_class":"approval"`
	sendingWait   = `"id":"sending","durable":true,"ack":true,"message_class":"never",` +
		`"publish":{"topic":"cmnd/valve","payload":"unsent"}`
	pressLock = `"id":"press","lock":"press","lease":"1h"`
	heldJob   = `"id":"job","queue":"q","lease":"1h"`
)

func TestWriteAFixture(t *testing.T) {
	if *fixtureDir == "" {
		t.Skip("it needs -write-fixture")
	}
	d := disk.New(t)
	storeLostWait(t, d.Dir)
	broken, live := testbed.Start(t, ""), testbed.Start(t, "")
	b := startOn(t, d.Dir, "on_damaged_data: set_aside\n"+forAges+bridgesTo(broken, live))
	w := newWorker(b)
	storeBridges(b, broken, live)
	storeGroup(b)
	storeJobs(w)
	storeCommands(b, w)
	w.ask("wait", collectedWait)
	w.Publish("approval", "yes")
	w.Expect("matched")

	// The crash comes when the last wait is written, and its command is not yet queued.
	var left string
	crash := sync.OnceFunc(func() { left = d.Copy(t) })
	d.SetHook(func(call disk.Call) error {
		if call == disk.Sync && strings.Contains(segmentIn(t, d.Dir), `"id":"sending"`) {
			crash()
		}
		return nil
	})
	w.ask("wait", sendingWait)
	b.Stop()
	must(t, os.MkdirAll(*fixtureDir, 0o700))
	for _, name := range []string{"attesa.db", "attesa.checkpoint", firstSegment, firstOutline} {
		content, err := os.ReadFile(left + "/" + name)
		must(t, err)
		must(t, os.WriteFile(*fixtureDir+"/"+name, content, 0o600))
	}
}

func storeLostWait(t *testing.T, dir string) {
	b := startOn(t, dir, forAges)
	newWorker(b).ask("wait", lostWait+"%*s", bulk, "")
	b.Stop()
	spoil(t, dir, `"request":`)
}

// storeBridges has a message come over each. One link then breaks, and an alarm is queued for it.
func storeBridges(b, broken, live *testbed.Broker) {
	await := func(topic, payload string) {
		c := b.Dial(mqtt.Options{})
		c.Subscribe(topic, 1)
		for got := ""; got != payload; {
			got = c.Next().Payload
		}
	}
	await("link/broken", "online")
	await("link/live", "online")
	local := b.Dial(mqtt.Options{})
	for topic, far := range map[string]*testbed.Broker{"orders": broken, "prices": live} {
		local.Subscribe(topic, 1)
		far.Dial(mqtt.Options{}).PublishMessage(mqtt.Message{Topic: topic, Payload: "42", QoS: 1, Retain: true})
		local.Next()
	}
	broken.Stop()
	await("link/broken", "offline")
	local.Publish("alarms", "fire")
}

func storeGroup(b *testbed.Broker) {
	const group = "$share/workers/tasks"
	keeper, publisher := b.Dial(lasting("keeper")), b.Dial(mqtt.Options{})
	keeper.Subscribe(group, 1)
	keeper.Disconnect()
	give := func(payload string, o mqtt.Options) *mqtt.Client {
		o.Version, o.ManualAck = 5, true
		o.Properties[mqtt.ReceiveMaximum] = mqtt.Uint16(1)
		member := b.Dial(o)
		member.Subscribe(group, 1)
		publisher.Publish("tasks", payload)
		member.Next()
		return member
	}
	give("given", lasting("busy"))
	give("lent", mqtt.Options{Properties: mqtt.Properties{}})
	give("returned", lasting("left")).Disconnect()
	publisher.Publish("tasks", "fresh")
}

func storeJobs(w worker) {
	w.ask("wait", `"queue":"q","message_class":"order","timeout":"1ms"`)
	for _, job := range []string{"finished", "held", "failed", "waiting"} {
		w.Publish("order", job)
	}
	w.ask("release", `"fence":%d`, w.ask("wait", `"queue":"q"`).Fence)
	w.ask("wait", heldJob)
	w.ask("release", `"fence":%d,"failed":true`, w.ask("wait", `"queue":"q"`).Fence)
}

func storeCommands(b *testbed.Broker, w worker) {
	device := b.Dial(lasting("device"))
	device.Subscribe("cmnd/#", 1)
	device.Disconnect()
	const command = `"topic":"cmnd/valve","payload":%q,`
	w.ask("publish", command+`"expires":"1s"`, "expired")
	w.ask("publish", command+`"expires":"30000d"`, "lasts")
	w.ask("publish", command+`"holding":%d`, "held", w.ask("wait", pressLock).Fence)
	w.ask("publish", command+`"holding":%d`, "recalled", w.ask("wait", `"lock":"saw","lease":"1s"`).Fence)
	w.ask("release", `"fence":%d`, w.ask("wait", `"lock":"saw"`).Fence) // once that lease has run out
}
