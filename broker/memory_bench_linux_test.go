package broker_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A siege is the program with limits.memory at 128MiB, and clients that make it hold all they can.
type siege struct {
	*testing.B
	*testbed.Server
}

// dial returns nil for a client that a limit keeps out.
func (s siege) dial(o mqtt.Options) *mqtt.Client {
	c, err := mqtt.TryDial(s.B, s.Address, o)
	if err != nil {
		return nil
	}
	return c
}

func (s siege) delayedWills() {
	for n := range 2900 {
		if c := s.dial(withDelayedWill(fmt.Sprint(n), 60_000)); c != nil {
			c.Close()
		}
	}
}

func (s siege) storedClientsThatNeverRead(messages, size int) {
	for n := range 1700 {
		s.dial(mqtt.Options{ClientID: fmt.Sprint(n), Persistent: true}).Subscribe("t", 1)
	}
	publisher := s.dial(mqtt.Options{})
	for range messages {
		publisher.Send(publisher.Packet(mqtt.Message{Topic: "t", Payload: strings.Repeat("x", size), QoS: 1}))
	}
	for range messages {
		publisher.Await(mqtt.Puback)
	}
}

func (s siege) aliases() {
	var packets []mqtt.Packet
	for n := range uint16(64) {
		properties := mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(n + 1)}
		packets = append(packets, mqtt.Message{Topic: strings.Repeat("t", 1024), Properties: properties}.Packet(5))
	}
	for range 1700 {
		if c := s.dial(mqtt.Options{Version: 5}); c.TrySend(append(packets, rawPacket(0xC0))...) == nil {
			_, _ = c.TryRead() // a PINGRESP, or the end
		}
	}
}

func (s siege) millionTopics() {
	c, payload := s.dial(mqtt.Options{}), strings.Repeat("x", 300)
	packets := make([]mqtt.Packet, 1000)
	for batch := range 1000 {
		for n := range packets {
			packets[n] = mqtt.Message{Topic: fmt.Sprintf("%0200d/%d", batch, n), Payload: payload}.Packet(4)
		}
		c.Send(packets...)
	}
	c.Sync()
}

func (s siege) packetIDs() {
	const ids = 30_000
	var packets []mqtt.Packet
	for n := range uint16(ids) {
		packets = append(packets, mqtt.Message{Topic: "t", QoS: 2, ID: n + 1}.Packet(4))
	}
	for range 150 {
		c := s.dial(mqtt.Options{})
		err := c.TrySend(packets...)
		for n := 0; n < ids && err == nil; n++ {
			_, err = c.TryRead()
		}
	}
}

func (s siege) figure(file, pattern string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.Pid, file))
	if err != nil {
		s.Fatal(err)
	}
	n, _ := strconv.ParseFloat(regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1], 64)
	return n
}

// unsent returns what the kernel holds in the send buffers of the program's connections.
func (s siege) unsent() (bytes int64) {
	text, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		s.Fatal(err)
	}
	port, _ := strconv.Atoi(s.Address[strings.LastIndex(s.Address, ":")+1:])
	line := regexp.MustCompile(fmt.Sprintf(`: \w+:%04X \w+:\w+ \w+ (\w+):`, port))
	for _, match := range line.FindAllStringSubmatch(string(text), -1) {
		n, _ := strconv.ParseInt(match[1], 16, 64)
		bytes += n
	}
	return bytes
}

// settledUnsent is unsent, once the program has stopped writing.
func (s siege) settledUnsent() int64 {
	const ticks = `^(?:\S+ ){14}(\d+)` // of its time in the kernel
	for before, now := -10.0, 0.0; now-before > 2; time.Sleep(time.Second) {
		before, now = now, s.figure("stat", ticks)
	}
	return s.unsent()
}

// BenchmarkMemoryLimit reports the program's peak, and the kernel's send buffers at the end.
func BenchmarkMemoryLimit(b *testing.B) {
	for _, scenario := range []struct {
		name string
		run  func(siege)
	}{
		{"delayed wills", siege.delayedWills},
		{"unread large messages", func(s siege) { s.storedClientsThatNeverRead(100, 10_000) }},
		{"unread small messages", func(s siege) { s.storedClientsThatNeverRead(1100, 10) }},
		{"aliases", siege.aliases},
		{"a million topics", siege.millionTopics},
		{"packet ids", siege.packetIDs},
	} {
		b.Run(scenario.name, func(b *testing.B) {
			for b.Loop() {
				yaml := "limits: {memory: 128MiB}\ndata_dir: " + b.TempDir()
				s := siege{b, testbed.Serve(b, testbed.Listen, "--config", testbed.File(b, "attesa.yaml", yaml))}
				scenario.run(s)
				unsent := s.settledUnsent()
				b.ReportMetric(s.figure("status", `VmHWM:\s*(\d+)`)/1024, "peak_MiB")
				b.ReportMetric(float64(unsent)/(1<<20), "unsent_MiB")
			}
		})
	}
}
