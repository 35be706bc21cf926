package upstream_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// rounds arms a wait on one node, publishes on a third, and counts the waits
// that the message missed.
func rounds(t testing.TB, c *peers.Cluster, n int, timeout string) (lost int) {
	me, device := join(t, c.Nodes[1].Address, "attesa-north", ""), join(t, c.Nodes[2].Address, "attesa-north", "")
	for i := range n {
		me.arm(`"message_class":"north/round/%d","timeout":%q`, i, timeout)
		device.PublishMessage(mqtt.Message{Topic: fmt.Sprint("north/round/", i), QoS: byte(i % 2)})
		if me.Reply().Status != "matched" {
			lost++
		}
	}
	return lost
}

// BenchmarkClusterSettings counts losses under the shipped settings and the others.
func BenchmarkClusterSettings(b *testing.B) {
	for _, qos := range []byte{0, 1} {
		for _, held := range []bool{true, false} {
			b.Run(fmt.Sprintf("qos=%d/subscribe=%t", qos, held), func(b *testing.B) {
				c := peers.StartCluster(b)
				cfg := load(b, c.File("north.yaml"))
				cfg.Upstream.QoS = qos
				if !held {
					cfg.Upstream.Subscribe = nil
				}
				start(b, cfg)
				b.ResetTimer()
				b.ReportMetric(float64(rounds(b, c, b.N, "2s")), "lost")
			})
		}
	}
}

// BenchmarkClusterOrder counts the waits that get a message which was acknowledged
// before their request, and a follow's matches that overtake an earlier one.
func BenchmarkClusterOrder(b *testing.B) {
	for _, qos := range []byte{0, 1} {
		b.Run(fmt.Sprint("qos=", qos), func(b *testing.B) {
			c := peers.StartCluster(b)
			cfg := load(b, c.File("north.yaml"))
			cfg.Upstream.QoS = qos
			start(b, cfg)
			me := join(b, c.Nodes[1].Address, "attesa-north", "")
			device := join(b, c.Nodes[2].Address, "attesa-north", "")
			stale, overtaken := 0, 0
			for b.Loop() {
				device.Publish("north/a", "before")
				me.arm(`"id":"f","follow":true,"message_class":"north/a"`)
				device.Send(
					device.Packet(mqtt.Message{Topic: "north/a", Payload: "first", QoS: 1}),
					device.Packet(mqtt.Message{Topic: "north/a", Payload: "second"}),
				)
				var order []string
				for len(order) < 2 {
					if value := me.Expect("matched").Value[0]; value == "before" {
						stale++
					} else {
						order = append(order, value)
					}
				}
				if order[0] != "first" {
					overtaken++
				}
				me.cancel("f")
			}
			b.ReportMetric(float64(stale), "stale")
			b.ReportMetric(float64(overtaken), "overtaken")
		})
	}
}

// BenchmarkClusterRetained counts the waits that miss a retained message which
// another node has only just acknowledged.
func BenchmarkClusterRetained(b *testing.B) {
	c := peers.StartCluster(b)
	start(b, load(b, c.File("north.yaml")))
	me, device := join(b, c.Nodes[1].Address, "attesa-north", ""), join(b, c.Nodes[2].Address, "attesa-north", "")
	lost := 0
	for i := 0; b.Loop(); i++ {
		device.retain(fmt.Sprint("north/state/", i), "on")
		me.ask("wait", `"message_class":"north/state/%d","retained":true,"timeout":"2s"`, i)
		if me.Reply().Status != "matched" {
			lost++
		}
	}
	b.ReportMetric(float64(lost), "lost")
}

func TestOnTheCluster(t *testing.T) {
	t.Parallel()
	c := peers.StartCluster(t)
	north := start(t, load(t, c.File("north.yaml")))
	start(t, load(t, c.File("south.yaml")))

	t.Run("a thousand rounds across nodes lose none", func(t *testing.T) {
		equal(t, "lost", rounds(t, c, 1000, "20s"), 0)
	})
	t.Run("two prefixes share it", func(t *testing.T) {
		a, b := join(t, c.Nodes[2].Address, "attesa-north", ""), join(t, c.Nodes[2].Address, "attesa-south", "")
		a.arm(`"message_class":"north.shared"`)
		b.arm(`"message_class":"south.shared"`)
		a.Publish("south/shared", "s")
		b.Expect("matched", "s")
		b.ask("publish", `"message_class":"north.shared"`)
		equal(t, "class", a.Expect("matched").Classes[0], "north.shared")
		equal(t, "rivals", north.Waiter().Stats().Rivals.Load(), 0)
	})
	t.Run("overlapping subscriptions bring no message twice", func(t *testing.T) {
		followThroughHandovers(t, c.Nodes[0].Address, "attesa-north", "deep/a/b")
		followThroughHandovers(t, c.Nodes[0].Address, "attesa-north", "deep.a.b")
	})
	t.Run("no topic knocks the waiter off", func(t *testing.T) {
		tryTopics(t, c.Nodes[0].Address, "attesa-north", "a b", "*", ">", "a\tb", "\x7f")
		equal(t, "connections lost", north.Waiter().Stats().UpstreamLosses.Load(), 0)
	})
	t.Run("the largest reply does not either", func(t *testing.T) {
		tryLargestReply(t, join(t, c.Nodes[1].Address, "attesa-north", ""), "north/large")
		equal(t, "connections lost", north.Waiter().Stats().UpstreamLosses.Load(), 0)
	})
}
