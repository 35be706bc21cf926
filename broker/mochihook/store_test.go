package mochihook_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestADurableWaitOutlastsTheHookAndSendsItsMessageOnce(t *testing.T) {
	const fill = `"id":"fill","message_class":"stat/fill","durable":true,"publish":{"topic":"cmnd/fill","payload":"go"}`
	yaml := "data_dir: " + t.TempDir()
	start := func() (*testbed.Mochi, requester, *mqtt.Client) {
		m := testbed.StartMochi(t, yaml)
		device := m.Dial(mqtt.Options{})
		device.Subscribe("cmnd/fill", 0)
		return m, join(m, mqtt.Options{}), device
	}
	m, me, device := start()
	me.wait(fill + `,"ack":true`)
	me.Expect("armed")
	equal(t, "the command", device.Next().Payload, "go")
	must(m.Hook.Stop())

	m, me, device = start()
	device.Publish("stat/fill", "full")
	equal(t, "a gap", me.Expect("matched", "full").Gap, true)
	must(m.Hook.Stop())

	_, me, device = start()
	me.wait(fill)
	me.Expect("matched", "full")
	me.Publish("attesa/publish", `{"topic":"cmnd/fill","payload":"a later one"}`)
	equal(t, "the next command", device.Next().Payload, "a later one")
}

func TestHoldsAndJobsOutlastTheHook(t *testing.T) {
	yaml := "data_dir: " + t.TempDir()
	m := testbed.StartMochi(t, yaml)
	me := join(m, mqtt.Options{})
	me.wait(`"lock":"press","lease":"1h"`)
	held := me.Expect("matched")
	me.wait(`"queue":"q","message_class":"order","timeout":"1ms"`)
	me.Expect("timeout")
	me.Publish("order", "1")
	must(m.Hook.Stop())

	me = join(testbed.StartMochi(t, yaml), mqtt.Options{})
	me.PublishMessage(request("release", fmt.Sprintf(`"fence":%d`, held.Fence)))
	me.Expect("done")
	for range 2 { // the second time because its lease has run out
		me.wait(`"queue":"q","lease":"20ms"`)
		me.Expect("matched", "1")
	}
}
