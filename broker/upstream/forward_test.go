package upstream_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func publishing(address, dir string) string {
	return fmt.Sprintf("upstream: {url: tcp://%s, publish: [cmnd]}\ndata_dir: %q", address, dir)
}

func TestTheWaiterPublishesOnceAndOnlyWhatIsListed(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	start(t, testbed.Config(t, publishing(m.Address, t.TempDir())))
	p, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
	device.Subscribe("cmnd/#", 1)
	for fields, code := range map[string]string{
		`"message_class":"stat","publish":{"topic":"other","payload":1}`:                 "unsupported",
		`"message_class":"stat","publish":{"topic":"cmnd/a","payload":1,"expires":"1m"}`: "unsupported",
		`"message_class":"cmnd","publish":{"topic":"cmnd/a","payload":1}`:                "unsupported",
		`"message_class":"*.x","publish":{"topic":"cmnd/a","payload":1}`:                 "unsupported",
		`"message_class":"stat","publish":{"topic":"cmnd/a","payload":1},"holding":7`:    "not_held",
	} {
		p.ask("wait", "%s", fields)
		p.ExpectRejected(code)
	}
	for _, durable := range []bool{false, true} {
		for range 2 {
			p.arm(`"id":"%t","durable":%[1]t,"message_class":"stat.%[1]t",`+
				`"publish":{"topic":"cmnd/a","payload":%[1]t}`,
				durable)
		}
		equal(t, "command", device.Next().Payload, fmt.Sprint(durable))
		device.Publish(fmt.Sprint("stat/", durable), "done")
		p.Expect("matched", "done")
	}
	p.ask("publish", `"topic":"cmnd/a","payload":"last"`)
	p.Expect("published")
	equal(t, "command", device.Next().Payload, "last")

	// The command line publishes for itself outside the list, but never past a fence.
	device.Subscribe("other", 1)
	for _, c := range []struct {
		fence, payload string
		status         int
	}{{"7", "fenced", 2}, {"", "by hand", 124}} {
		cmd := exec.Command(testbed.Binary(t), "wait", "stat", "--broker", m.Address, "--timeout", "200ms",
			"--publish", "other", "--payload", c.payload)
		cmd.Env = []string{"ATTESA_FENCE=" + c.fence}
		equal(t, "status", testbed.Run(t, cmd).Wait(), c.status)
	}
	equal(t, "command", device.Next().Payload, "by hand")
}

func TestADurableWaitsCommandOutlastsAKillBeforeTheBrokerHasIt(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	file := testbed.File(t, "attesa.yaml", publishing(m.Address, t.TempDir()))
	serve := func() *testbed.Process {
		waiter := testbed.Run(t, exec.Command(testbed.Binary(t), "serve", "--config", file))
		waiter.Log.Await(t, "msg=online")
		return waiter
	}
	p, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
	device.Subscribe("cmnd/#", 1)
	const waits = 200
	ask := func(n int) {
		p.ask("wait", `"id":"%d","durable":true,"message_class":"stat.%[1]d",`+
			`"publish":{"topic":"cmnd/a","payload":%[1]d}`, n)
	}
	waiter := serve()
	for n := range waits {
		ask(n)
	}
	got := map[string]bool{device.Next().Payload: true}
	waiter.Kill()

	serve()
	for n := range waits {
		ask(n)
	}
	for len(got) < waits {
		got[device.Next().Payload] = true
	}
}
