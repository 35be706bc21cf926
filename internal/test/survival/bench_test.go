package survival

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

var padding = strings.Repeat(" ", 192)

// publishMany sends readings of 200 bytes at QoS 1, numbered from 1, with up to window in flight.
func publishMany(b *testing.B, c *mqtt.Client, topic string, messages, window int) {
	for sent, acknowledged := 0, 0; acknowledged < messages; {
		var out []mqtt.Packet
		for ; sent < messages && sent-acknowledged < window; sent++ {
			out = append(out,
				c.Packet(mqtt.Message{Topic: topic, Payload: fmt.Sprintf("%08d%s", sent+1, padding), QoS: 1}))
		}
		err := c.TrySend(out...)
		for n := max(1, (sent-acknowledged)/2); n > 0 && err == nil; n-- {
			var p mqtt.Packet
			p, err = c.TryRead()
			if err == nil && (p.Type != mqtt.Puback || refused(p)) {
				err = fmt.Errorf("got the packet %d %q", p.Type, p.Body)
			}
			acknowledged++
		}
		if err != nil {
			b.Error(err)
			return
		}
	}
}

// receiveMany requires publishMany's readings in order, and acknowledges them a few at a time.
func receiveMany(b *testing.B, c *mqtt.Client, messages int) {
	var acks []mqtt.Packet
	for n := 1; n <= messages; n++ {
		p, err := c.TryRead()
		if err != nil || p.Type != mqtt.Publish {
			b.Errorf("instead of reading %d: the packet %d, %v", n, p.Type, err)
			return
		}
		m := messageOf(p, c.Version)
		if numberOf(m.Payload) != n {
			b.Errorf("got %.8s, want reading %d", m.Payload, n)
			return
		}
		acks = append(acks, answer(mqtt.Puback, m.ID))
		if len(acks) == 16 || n == messages {
			_ = c.TrySend(acks...) // the next read meets the same error
			acks = acks[:0]
		}
	}
}

func reportRate(b *testing.B) { b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s") }

func serveWith(b *testing.B, dir, yaml string) *testbed.Server {
	return testbed.Serve(b, testbed.Listen, "--data-dir", dir, "--config", testbed.File(b, "attesa.yaml", yaml))
}

// BenchmarkQoS1 runs from a publisher to a connected subscriber. Mosquitto saves
// its sessions only at a stop and every half hour. NATS syncs before it acknowledges, as Attesa does.
func BenchmarkQoS1(b *testing.B) {
	attesa := func(b *testing.B) string { return testbed.Serve(b, testbed.Listen, "--data-dir", b.TempDir()).Address }
	mosquitto := func(b *testing.B) string {
		return peers.StartOpenMosquitto(b, "persistence true\npersistence_location "+b.TempDir()+
			"/\nset_tcp_nodelay true\nmax_queued_messages 0\nmax_inflight_messages 1024").Address
	}
	nats := func(b *testing.B) string { return peers.StartNATS(b, "sync_interval: always").Address }
	for _, window := range []int{1, 64} {
		for _, c := range []struct {
			name   string
			start  func(*testing.B) string
			stored bool
		}{{"unstored", attesa, false}, {"stored", attesa, true}, {"mosquitto", mosquitto, true}, {"nats", nats, true}} {
			b.Run(fmt.Sprint("in_flight=", window, "/", c.name), func(b *testing.B) {
				address := c.start(b)
				subscriber := mqtt.Dial(b, address, mqtt.Options{ClientID: "historian", Persistent: c.stored})
				publisher := mqtt.Dial(b, address, mqtt.Options{})
				subscriber.Subscribe("plant/a", 1)
				var receiving sync.WaitGroup
				b.ResetTimer()
				receiving.Go(func() { receiveMany(b, subscriber, b.N) })
				publishMany(b, publisher, "plant/a", b.N, window)
				receiving.Wait()
				reportRate(b)
			})
		}
	}
}

// BenchmarkAlways queues for an offline session, on a disk whose sync takes 2 ms.
func BenchmarkAlways(b *testing.B) {
	for _, c := range []struct{ publishers, window int }{{1, 1}, {64, 1}, {1, 64}} {
		b.Run(fmt.Sprint("publishers=", c.publishers, "/in_flight=", c.window), func(b *testing.B) {
			d := disk.New(b)
			broker := startOn(b, d.Dir, "data_sync: always")
			leave(b, broker.Address, "historian", "plant/a", 1)
			var clients []*mqtt.Client
			for range c.publishers {
				clients = append(clients, broker.Dial(mqtt.Options{}))
			}
			d.SetSyncTime(2 * time.Millisecond)
			var publishing sync.WaitGroup
			b.ResetTimer()
			for i, client := range clients {
				publishing.Go(func() { publishMany(b, client, "plant/a", (b.N+i)/c.publishers, c.window) })
			}
			publishing.Wait()
			reportRate(b)
		})
	}
}
