package broker_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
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
	sent := bytes.Repeat(pub.Packet(mqtt.Message{
		Topic:   "plant/7/temperature",
		Payload: "a value of twenty-five B.",
	}).Bytes(), batch)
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

// BenchmarkCycle arms waits and ends them, with clients that do next to nothing.
// Its profile guides the compiler in releases.
func BenchmarkCycle(b *testing.B) {
	for _, batch := range []int{1, 256} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) { benchmarkCycle(b, batch) })
	}
}

func benchmarkCycle(b *testing.B, batch int) {
	broker := testbed.Start(b, "")
	waiting, pub := broker.Dial(mqtt.Options{}), broker.Dial(mqtt.Options{})
	waiting.Subscribe("attesa/reply/me", 0)
	var requests, acks, values, replies []byte
	for i := range batch {
		const value = "a value of twenty-five B."
		request := fmt.Sprintf(`{"id":"%d","message_class":"plant.7.%[1]d","reply_to":"attesa/reply/me"}`, i)
		reply := fmt.Sprintf(`{"id":"%d","status":"matched","value":[%q],`+
			`"message_class":["plant.7.%[1]d"],"topic":"plant/7/%[1]d"}`, i, value)
		requests = append(requests,
			mqtt.Message{Topic: "attesa/wait", Payload: request, QoS: 1, ID: 1}.Packet(4).Bytes()...)
		acks = append(acks, mqtt.Packet{Type: mqtt.Puback, Body: mqtt.Uint16(1)}.Bytes()...)
		values = append(values, mqtt.Message{Topic: fmt.Sprint("plant/7/", i), Payload: value}.Packet(4).Bytes()...)
		replies = append(replies, mqtt.Message{Topic: "attesa/reply/me", Payload: reply}.Packet(4).Bytes()...)
	}
	received := make([]byte, len(replies))
	exchange := func(from *mqtt.Client, sent, want []byte) {
		if _, err := from.Write(sent); err != nil {
			b.Fatal(err)
		}
		if _, err := io.ReadFull(waiting, received[:len(want)]); err != nil ||
			!bytes.Equal(received[:len(want)], want) {
			b.Fatalf("got %.300q and %v", received, err)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		exchange(waiting, requests, acks)
		exchange(pub, values, replies)
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "waits/s")
}
