package upstream_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestLocksAndQueuesWorkOnEveryBroker(t *testing.T) {
	t.Parallel()
	for mode, serve := range map[string]func(t *testing.T, yaml string) (address string){
		"embedded": func(t *testing.T, yaml string) string { return testbed.Start(t, yaml).Address },
		"hook":     func(t *testing.T, yaml string) string { return testbed.StartMochi(t, yaml).Address },
		"mosquitto": func(t *testing.T, yaml string) string {
			m, _, _ := openMosquitto(t, yaml)
			return m.Address
		},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			address := serve(t, "data_dir: "+t.TempDir())
			a, b := join(t, address, "attesa", ""), join(t, address, "attesa", "")

			a.ask("wait", `"lock":"press"`)
			first := a.Expect("matched")
			b.arm(`"lock":"press"`)
			a.ask("renew", `"fence":%d`, first.Fence)
			a.Expect("done")
			a.ask("release", `"fence":%d`, first.Fence)
			a.Expect("done")
			equal(t, "the fence rises", b.Expect("matched").Fence > first.Fence, true)

			b.retain("order/old", "0")
			a.arm(`"queue":"labels","message_class":"order","retained":true`)
			b.Publish("order/packed", "1")
			job := a.Expect("matched", "0")
			a.ask("wait", `"queue":"labels","release":%d`, job.Fence)
			equal(t, "seq", a.Expect("matched", "1").Seq, 2)
			a.ask("cancel", `"queue":"labels","ack":true`)
			equal(t, "cancelled", a.Expect("done").Cancelled, 1)
		})
	}
}

func TestAQueueUpstreamCollectsAfterARestartAndSaysGap(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	s, me := start(t, cfg), join(t, m.Address, "attesa", "")
	me.retain("order/old", "0")
	me.arm(`"queue":"labels","message_class":"order","retained":true`)
	job := me.Expect("matched", "0")
	check(t, s.Close())

	start(t, cfg)
	me.arm(`"queue":"labels","release":%d`, job.Fence)
	me.Publish("order/packed", "1")
	equal(t, "gap", me.Expect("matched", "1").Gap, true)
}

func TestAQueueThatTheBrokerCannotServeIsNotCreated(t *testing.T) {
	t.Parallel()
	_, _, me := openMosquitto(t, "data_dir: "+t.TempDir())
	me.ask("wait", `"queue":"labels","message_class":"*.packed"`)
	me.ExpectRejected("unsupported")
	me.arm(`"queue":"labels","message_class":"order.packed"`)
}
