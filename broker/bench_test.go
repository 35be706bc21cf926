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
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) { benchmarkCycle(b, batch, 1) })
	}
	b.Run("fresh topics", func(b *testing.B) { benchmarkCycle(b, 256, 64) }) // more than limits.max_topics
}

// A round is the packets of one batch of waits.
type round struct{ requests, acks, values, replies []byte }

func newRound(replyTo string, first, batch int) (r round) {
	for i := first; i < first+batch; i++ {
		const value = "a value of twenty-five B."
		request := fmt.Sprintf(`{"id":"%d","message_class":"plant.7.%[1]d","reply_to":%q}`, i, replyTo)
		reply := fmt.Sprintf(`{"id":"%d","status":"matched","value":[%q],`+
			`"message_class":["plant.7.%[1]d"],"topic":"plant/7/%[1]d"}`, i, value)
		r.requests = append(r.requests,
			mqtt.Message{Topic: "attesa/wait", Payload: request, QoS: 1, ID: 1}.Packet(4).Bytes()...)
		r.acks = append(r.acks, mqtt.Packet{Type: mqtt.Puback, Body: mqtt.Uint16(1)}.Bytes()...)
		r.values = append(r.values, mqtt.Message{Topic: fmt.Sprint("plant/7/", i), Payload: value}.Packet(4).Bytes()...)
		r.replies = append(r.replies, mqtt.Message{Topic: replyTo, Payload: reply}.Packet(4).Bytes()...)
	}
	return r
}

// benchmarkCycle goes through different batches of topics in turn.
func benchmarkCycle(b *testing.B, batch, different int) {
	broker := testbed.Start(b, "")
	waiting, pub := broker.Dial(mqtt.Options{}), broker.Dial(mqtt.Options{})
	waiting.Subscribe("attesa/reply/me", 0)
	var rounds []round
	for i := range different {
		rounds = append(rounds, newRound("attesa/reply/me", i*batch, batch))
	}
	received := make([]byte, len(rounds[different-1].replies))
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
	for i := 0; b.Loop(); i++ {
		r := &rounds[i%different]
		exchange(waiting, r.requests, r.acks)
		exchange(pub, r.values, r.replies)
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "waits/s")
}
