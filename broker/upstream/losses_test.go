package upstream_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// A linked is a waiter that reaches a Mosquitto over a link that the test controls.
type linked struct {
	service
	broker     *peers.Mosquitto
	link       *testbed.Relay
	me, device *peer
}

// startLinked adds conf to Mosquitto's defaults, and yaml to the waiter's. The waiter
// is told of a queue that conf makes longer.
func startLinked(t *testing.T, conf, yaml string) linked {
	t.Helper()
	m := peers.StartOpenMosquitto(t, conf)
	link := testbed.NewRelay(t, m.Address)
	address := link.Address
	if strings.Contains(conf, "max_queued_messages 100000") {
		address += ", max_queued_messages: 100000"
	}
	s := start(t, at(t, address, yaml))
	return linked{s, m, link, join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")}
}

// burst publishes the numbers below n, padded to size, and returns once the broker has them.
func (p *peer) burst(topic string, n, size int, qos byte) {
	packets := make([]mqtt.Packet, n)
	for i := range packets {
		packets[i] = p.Packet(mqtt.Message{Topic: topic, Payload: fmt.Sprintf("%-*d", size, i), QoS: qos})
	}
	p.Send(packets...)
	p.Sync()
}

// overflow has Mosquitto drop the end of a burst.
func (l linked) overflow(topic string, qos byte) {
	l.link.Hold()
	if qos > 0 {
		l.device.burst(topic, 1200, 0, qos)
	} else {
		l.device.burst(topic, 12_000, 1000, qos) // the sockets fill first
	}
	l.broker.Log.Await(l.me.t, "being dropped for client attesa-[A-Z2-7]{16}\\.")
	l.link.Resume()
}

func (l linked) expectNoLoss(t *testing.T) {
	t.Helper()
	l.me.arm(`"id":"last","message_class":"last"`)
	l.me.cancel("last")
	equal(t, "connections lost", l.Waiter().Stats().UpstreamLosses.Load(), 0)
	equal(t, "gaps", l.Waiter().Stats().UpstreamGaps.Load(), 0)
}

func TestABurstBesideMosquittosDefaultsIsMatchedOrReported(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "")
	start(t, at(t, m.Address, ""))
	me, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
	me.arm(`"message_class":"a","where":{".":1500}`)
	device.burst("a", 2000, 0, 1)
	if r := me.Reply(); r.Status != "matched" { // a busy machine may not keep up
		equal(t, "status", r.Status, "interrupted")
		m.Log.Await(t, "being dropped")
	}
}

// BenchmarkBurst reports how many bursts get through Mosquitto's defaults whole.
func BenchmarkBurst(b *testing.B) {
	for _, size := range []int{2000, 20_000} {
		for qos := range byte(2) {
			b.Run(fmt.Sprintf("%d at QoS %d", size, qos), func(b *testing.B) {
				whole := 0
				for b.Loop() {
					m := peers.StartOpenMosquitto(b, "")
					s := start(b, at(b, m.Address, ""))
					me, device := join(b, m.Address, "attesa", ""), join(b, m.Address, "attesa", "")
					me.arm(`"message_class":"a","where":{".":%d}`, size-1)
					device.burst("a", size, 0, qos)
					if me.Reply().Status == "matched" {
						whole++
					}
					check(b, s.Close())
					m.Kill()
				}
				b.ReportMetric(100*float64(whole)/float64(b.N), "%whole")
			})
		}
	}
}

func TestDroppedMessagesInterruptWaitsAndGiveDurableOnesAGap(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		conf string
		qos  byte
	}{
		"QoS 1":                 {"", 1},
		"QoS 0":                 {"", 0},
		"a copy for each":       {"allow_duplicate_messages true", 1},
		"a queue of ten":        {"max_queued_messages 10", 1},
		"one message at a time": {"max_inflight_messages 1", 1},
	} {
		t.Run(name, func(t *testing.T) {
			l := startLinked(t, c.conf, "data_dir: "+t.TempDir())
			status := watchStatus(t, l.broker.Address)
			before := status("online")
			l.me.arm(`"id":"plain","message_class":"a","where":{".":-1}`)
			l.me.arm(`"id":"durable","durable":true,"message_class":"b"`)
			l.overflow("a", c.qos)
			equal(t, "id", l.me.Expect("interrupted").ID, "plain")
			equal(t, "the same instance", status("online") == before, false)
			l.log.Await(t, "has dropped messages, or may have")
			equal(t, "counted", l.Waiter().Stats().UpstreamGaps.Load() > 0, true)

			l.awaitReady(t, true)
			l.device.Publish("b", "x")
			equal(t, "gap", l.me.Expect("matched", "x").Gap, true)
			equal(t, "connections lost", l.Waiter().Stats().UpstreamLosses.Load(), 0)
		})
	}
}

func (s service) awaitReady(t *testing.T, ready bool) {
	t.Helper()
	testbed.Eventually(t, "readiness changed", func() bool { return s.Waiter().Service("").Ready == ready })
}

func TestAFollowIsToldExactlyWhereItsMessagesStop(t *testing.T) {
	l := startLinked(t, "", "")
	l.me.Subscribe(l.me.replyTo, 0) // or Mosquitto would drop the replies too
	l.me.arm(`"follow":true,"message_class":"a"`)
	l.me.Subscribe("attesa/status", 0)
	l.me.Expect("online")
	l.overflow("a", 1)
	l.device.Publish("a", "after the gap")
	seen := 0
	r := l.me.Reply()
	for ; r.Status == "matched"; r = l.me.Reply() {
		equal(t, "value", r.Value[0], strconv.Itoa(seen))
		seen++
	}
	equal(t, "the new instance comes after them", r.Status, "online")
	l.me.Expect("interrupted")
	equal(t, "it got what was queued", seen >= 1000, true)
}

func TestABacklogThatTheBrokerHoldsInterruptsNobody(t *testing.T) {
	for qos := range byte(2) {
		l := startLinked(t, "max_queued_messages 100000", "")
		l.me.arm(`"message_class":"a.end"`)
		l.me.arm(`"id":"f","follow":true,"message_class":"a","where":{".":-1}`)
		l.link.Hold()
		l.device.burst("a", 4000, 1000, qos)
		l.link.Resume()
		l.device.Publish("a/end", "x")
		l.me.Expect("matched", "x")
		l.me.cancel("f")
		l.expectNoLoss(t)
	}
}

func TestPacketIDsWrapWithoutAGap(t *testing.T) {
	l := startLinked(t, "max_queued_messages 100000\nmax_inflight_messages 1000", "")
	l.me.arm(`"message_class":"a","where":{".":"end"}`)
	l.device.burst("a", 33_000, 0, 1)
	l.device.burst("a", 33_000, 0, 1)
	l.device.Publish("a", "end")
	l.me.Expect("matched", "end")
	l.expectNoLoss(t)
}

func (p *peer) retainMany(tree string, n, size int, qos byte) {
	for i := range n {
		p.Send(p.Packet(mqtt.Message{
			Topic:   fmt.Sprint(tree, "/", i),
			Payload: strings.Repeat("x", size),
			QoS:     qos,
			Retain:  true,
		}))
	}
	p.Sync()
}

func TestATreeWithMoreRetainedMessagesThanTheQueueCanBeWaitedOn(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "", "")
	l.device.retainMany("fleet", 1500, 1, 1)
	l.device.retainMany("herd", 1500, 1, 1)
	l.me.arm(`"id":"first","message_class":"fleet"`)
	l.log.Await(t, "more retained messages than.*fleet/#")
	l.device.Publish("fleet/1", "live")
	l.me.Expect("matched", "live")
	l.expectNoLoss(t)

	// A wait that is armed already could have lost a message among them, but only once.
	l.me.arm(`"id":"bystander","message_class":"fleet"`)
	l.device.ask("wait", `"message_class":"herd"`)
	l.me.Expect("interrupted")
	l.awaitReady(t, true)
	l.me.arm(`"id":"bystander","message_class":"fleet"`)
	l.me.arm(`"message_class":"herd"`)
	l.device.Publish("herd/1", "live")
	l.me.Expect("matched", "live")
	l.me.cancel("bystander")
}

func TestARetainedWaitSaysSoIfTheBrokerMayHaveDroppedItsMessage(t *testing.T) {
	for conf, status := range map[string]string{"": "rejected", "max_queued_messages 100000": "timeout"} {
		l := startLinked(t, conf, "")
		l.device.retainMany("fleet", 3000, 1000, 0)
		l.me.arm(`"id":"absent","retained":true,"message_class":"fleet","where":{".":"absent"}`)
		l.me.ask("wait", `"id":"present","retained":true,"message_class":"fleet.0"`)
		if status == "rejected" {
			equal(t, "id", l.me.ExpectRejected("limit").ID, "absent")
		}
		l.me.Expect("matched")
		if status != "rejected" {
			l.me.cancel("absent")
		}
	}
}

// The message takes 18 seconds each way, which is longer than a silent link is given.
func TestASlowLinkIsNotReadyButLosesNothing(t *testing.T) {
	t.Parallel()
	const rate, seconds = 20_000, 18
	large := strings.Repeat("x", rate*seconds)
	t.Run("from the broker", func(t *testing.T) {
		t.Parallel()
		l := startLinked(t, "", "limits: {stall_timeout: 3s}")
		l.me.arm(`"message_class":"a","max_reply":512`)
		status := watchStatus(t, l.broker.Address)
		instance := status("online")
		l.link.Throttle(rate)
		l.device.Publish("a", large)
		equal(t, "its sign of life", status("online"), instance)
		l.awaitReady(t, false)
		l.me.Expect("matched")
		l.awaitReady(t, true)
		l.expectNoLoss(t)
	})
	t.Run("to the broker", func(t *testing.T) {
		t.Parallel()
		l := startLinked(t, "", "limits: {stall_timeout: 3s}")
		l.device.Subscribe("a", 1)
		l.link.Throttle(rate)
		_, err := l.Plain().PublishPlain("", "a", []byte(large), false)
		equal(t, "error", err, nil)
		equal(t, "size", len(l.device.Next().Payload), len(large))
		l.expectNoLoss(t)
	})
	t.Run("but a silent one is lost", func(t *testing.T) {
		t.Parallel()
		l := startLinked(t, "", "")
		l.me.arm(`"message_class":"a"`)
		l.drain(t)
		l.link.Hold()
		l.log.Await(t, "lost the upstream broker.*not even the answer to a ping")
		l.link.Resume()
		l.me.Expect("interrupted")
	})
}
