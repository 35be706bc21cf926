package broker_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

// BenchmarkPlain sends messages that no wait wants from one client to another.
func BenchmarkPlain(b *testing.B) {
	for _, batch := range []int{1, 256} {
		b.Run(fmt.Sprint("mochi/batch=", batch), func(b *testing.B) { benchmarkPlain(b, startMochi(b), batch) })
		b.Run(fmt.Sprint("attesa/batch=", batch), func(b *testing.B) {
			benchmarkPlain(b, target{t: b, address: testbed.Start(b, "").Address}, batch)
		})
	}
}

func benchmarkPlain(b *testing.B, broker target, batch int) {
	sub, pub := broker.dial(mqtt.Options{}), broker.dial(mqtt.Options{})
	sub.Subscribe("plant/+/temperature", 0)
	sent := bytes.Repeat(pub.Packet(mqtt.Message{Topic: "plant/7/temperature", Payload: "a value of twenty-five B."}).Bytes(), batch)
	received := make([]byte, len(sent))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := pub.Write(sent); err != nil {
			b.Fatal(err)
		}
		if _, err := io.ReadFull(sub, received); err != nil || !bytes.Equal(received, sent) {
			b.Fatalf("got %q and %v", received, err)
		}
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "messages/s")
}
