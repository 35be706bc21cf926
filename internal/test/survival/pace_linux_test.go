package survival

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// BenchmarkSlowReader publishes QoS 1 messages of 1 KB without waiting for their
// acknowledgements, to a reader that takes 2,500 a second. All must arrive, in order.
func BenchmarkSlowReader(b *testing.B) {
	const small = "limits: {memory: 128MiB}"
	for _, c := range []struct {
		name, yaml string
		messages   int
		stored     bool
		qos        byte
	}{
		{"clean", "", 300_000, false, 1},
		{"stored", "", 300_000, true, 1},
		{"128MiB", small, 50_000, false, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s := serveWith(b, b.TempDir(), c.yaml)
				reader := mqtt.Dial(b, s.Address, mqtt.Options{ClientID: "historian", Persistent: c.stored})
				reader.Subscribe("plant/a", c.qos)
				publisher := mqtt.Dial(b, s.Address, mqtt.Options{})
				var running sync.WaitGroup
				running.Go(func() { flood(b, publisher, c.messages) })
				running.Go(func() { readSlowly(b, reader, c.messages) })
				b.ReportMetric(longestPause(b, publisher, c.messages).Seconds(), "longest_pause_s")
				running.Wait()
				b.ReportMetric(peakMiB(b, s), "peak_MiB")
			}
		})
	}
}

func flood(b *testing.B, c *mqtt.Client, messages int) {
	filler := strings.Repeat(" ", 992)
	for n := 1; n <= messages; n++ {
		if err := c.TrySend(c.Packet(mqtt.Message{
			Topic:   "plant/a",
			Payload: fmt.Sprintf("%08d%s", n, filler),
			QoS:     1,
		})); err != nil {
			b.Error(err)
			return
		}
	}
}

// longestPause reads a flood's acknowledgements, and returns the longest time between two.
func longestPause(b *testing.B, c *mqtt.Client, messages int) (longest time.Duration) {
	last := time.Now()
	for range messages {
		if p, err := c.TryRead(); err != nil || p.Type != mqtt.Puback || refused(p) {
			b.Errorf("instead of a PUBACK: the packet %d, %v", p.Type, err)
			break
		}
		longest, last = max(longest, time.Since(last)), time.Now()
	}
	return longest
}

func readSlowly(b *testing.B, c *mqtt.Client, messages int) {
	const perSecond = 2500
	began := time.Now()
	for n := 1; n <= messages; n++ {
		m, err := c.TryNext()
		if err != nil || numberOf(m.Payload) != n {
			b.Errorf("instead of message %d: %.8s, %v", n, m.Payload, err)
			return
		}
		if n%25 == 0 {
			time.Sleep(time.Until(began.Add(time.Duration(n) * (time.Second / perSecond))))
		}
	}
}
