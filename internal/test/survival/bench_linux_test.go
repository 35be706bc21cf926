package survival

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// kernelCount returns a number from one of the server's files in /proc.
func kernelCount(b *testing.B, s *testbed.Server, file, name string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.Pid, file))
	match := regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		b.Fatalf("%s has no %s: %v", file, name, err)
	}
	n, _ := strconv.ParseFloat(string(match[1]), 64)
	return n
}

func peakMiB(b *testing.B, s *testbed.Server) float64 {
	return kernelCount(b, s, "status", "VmHWM") / 1024
}

// BenchmarkAMillionQueued starts the service on a million messages of 200 bytes, and drains them.
func BenchmarkAMillionQueued(b *testing.B) {
	const messages = 1_000_000
	for b.Loop() {
		args := []string{testbed.Listen, "--data-dir", b.TempDir()}
		s := testbed.Serve(b, args...)
		historian := leave(b, s.Address, "historian", "plant/a", 1)
		publishMany(b, mqtt.Dial(b, s.Address, mqtt.Options{}), "plant/a", messages, 1024)
		s.Kill()

		began := time.Now()
		s = testbed.Serve(b, args...)
		b.ReportMetric(time.Since(began).Seconds(), "start_s")
		b.ReportMetric(peakMiB(b, s), "start_MiB")
		began = time.Now()
		receiveMany(b, mqtt.Dial(b, s.Address, historian), messages)
		b.ReportMetric(time.Since(began).Seconds(), "drain_s")
		b.ReportMetric(peakMiB(b, s), "drain_MiB")
	}
}

// BenchmarkFlash counts the bytes that ten retained QoS 0 readings a second, of 200
// bytes, send to the disk, and then those of idle seconds. That is too short for
// a compaction. So it first sends a day's readings at once, beside retained
// messages that never change, and adds whatever more was written than they take.
func BenchmarkFlash(b *testing.B) {
	const seconds, perSecond, day = 20, 10, 24 * 60 * 60
	for b.Loop() {
		s := testbed.Serve(b, testbed.Listen, "--data-dir", b.TempDir())
		c := mqtt.Dial(b, s.Address, mqtt.Options{})
		written := func() float64 { return kernelCount(b, s, "io", "write_bytes") }
		publish := func(topic string, n int, qos byte) {
			c.PublishMessage(mqtt.Message{
				Topic:   topic,
				Payload: fmt.Sprintf("%08d%s", n, padding),
				QoS:     qos,
				Retain:  true,
			})
		}
		for n := range 10_000 {
			publish(fmt.Sprint("plant/setup/", n), n, 0)
		}
		c.Sync()
		before := written()
		for n := range day * perSecond {
			publish(fmt.Sprint("plant/meter/", n%10), n, 0)
		}
		publish("plant/meter/0", 0, 1)
		time.Sleep(2 * time.Second)
		compaction := (written()-before)/day - perSecond*200

		before = written()
		tick := time.NewTicker(time.Second / perSecond)
		for n := range seconds * perSecond {
			<-tick.C
			publish(fmt.Sprint("plant/meter/", n%10), n, 0)
		}
		tick.Stop()
		time.Sleep(2 * time.Second)
		b.ReportMetric(((written()-before)/seconds+compaction)/1000, "KB/s")
		b.ReportMetric(compaction/1000, "KB/s_added")
		before = written()
		time.Sleep(5 * time.Second)
		b.ReportMetric(written()-before, "idle_bytes")
	}
}

const megabyte = 1_000_000

// memoryLoads each ask for several times the memory that the service may use.
// What does not fit may be refused, so they go on after errors.
var memoryLoads = map[string]func(b *testing.B, address string){
	"outcomes": func(b *testing.B, address string) {
		send, value := insistent(b, address), strings.Repeat("v", megabyte)
		for n := range 200 {
			send(mqtt.Message{Topic: "attesa/wait", Payload: fmt.Sprintf(`{"id":"job%d",`+
				`"message_class":"job.%[1]d","durable":true,"reply_to":"attesa/reply/gw"}`, n)})
			send(mqtt.Message{Topic: fmt.Sprint("job/", n), Payload: value})
		}
	},
	"retained": func(b *testing.B, address string) {
		send, value := insistent(b, address), strings.Repeat("r", megabyte/10)
		for n := range 900 {
			send(mqtt.Message{Topic: fmt.Sprint("camera/", n%300), Payload: value, Retain: true})
		}
	},
	"offline": func(b *testing.B, address string) {
		send, value := insistent(b, address), strings.Repeat("q", megabyte/10)
		var sessions []mqtt.Options
		for n := range 8 {
			sessions = append(sessions, leave(b, address, fmt.Sprint("historian", n), fmt.Sprint("line/", n), 1))
		}
		for n := range 8 * 400 {
			send(mqtt.Message{Topic: fmt.Sprint("line/", n%8), Payload: value})
		}
		var draining sync.WaitGroup
		for _, o := range sessions {
			draining.Go(func() {
				readWithoutAcknowledging(mqtt.Dial(b, address, o))
				c := mqtt.Dial(b, address, o)
				for range 400 {
					if _, err := c.TryNext(); err != nil {
						b.Errorf("%s: %v", o.ClientID, err)
						return
					}
				}
			})
		}
		draining.Wait()
	},
	"uploads": func(b *testing.B, address string) {
		for _, size := range []int{8 * megabyte, 2 * megabyte} { // over the limit on a packet, and just within it
			var uploading sync.WaitGroup
			value := strings.Repeat("u", size)
			for range 30 {
				c := mqtt.Dial(b, address, mqtt.Options{Version: 5})
				uploading.Go(func() { _, _ = c.TryPublish(mqtt.Message{Topic: "upload", Payload: value, QoS: 1}) })
			}
			uploading.Wait()
		}
	},
}

func readWithoutAcknowledging(c *mqtt.Client) {
	time.AfterFunc(2*time.Second, func() { c.Close() })
	_, _ = io.Copy(io.Discard, c) // until it is closed
}

// insistent publishes as a device would: when the service is too busy for a large
// packet and hangs up, it connects and sends that again.
func insistent(b *testing.B, address string) (send func(mqtt.Message)) {
	c := mqtt.Dial(b, address, mqtt.Options{Version: 5})
	return func(m mqtt.Message) {
		m.QoS = 1
		var err error
		for range 1000 {
			if _, err = c.TryPublish(m); err == nil {
				return
			}
			c = mqtt.Dial(b, address, mqtt.Options{Version: 5})
		}
		b.Errorf("%s was never acknowledged: %v", m.Topic, err)
	}
}

// BenchmarkPeakMemory has limits.memory at 128MiB. It measures a restart on what each load left, too.
func BenchmarkPeakMemory(b *testing.B) {
	for _, loads := range []string{"outcomes", "retained", "offline", "uploads", "outcomes+retained+offline+uploads"} {
		b.Run(loads, func(b *testing.B) {
			for b.Loop() {
				const yaml = "limits: {memory: 128MiB}"
				dir := b.TempDir()
				s := serveWith(b, dir, yaml)
				var running sync.WaitGroup
				for name := range strings.SplitSeq(loads, "+") {
					running.Go(func() { memoryLoads[name](b, s.Address) })
				}
				running.Wait()
				b.ReportMetric(peakMiB(b, s), "peak_MiB")
				s.Kill()
				b.ReportMetric(peakMiB(b, serveWith(b, dir, yaml)), "restart_MiB")
			}
		})
	}
}
