package waiter_test

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Outcomes expire during a benchmark, so that it includes deleting them.
const steadyUse = "waiter: {result_ttl: 1s}"

// wholeWait arms a wait, publishes its message and reads its outcome.
func (s station) wholeWait(id string, durable bool) error {
	if _, err := s.TryPublish(s.request("wait",
		fmt.Sprintf(`"id":%q,"message_class":%[1]q,"durable":%t`, id, durable))); err != nil {
		return err
	}
	if _, err := s.TryPublish(mqtt.Message{Topic: id, Payload: "done", QoS: 1}); err != nil {
		return err
	}
	r, err := s.TryReply()
	if err == nil && (r.ID != id || r.Status != "matched") {
		return fmt.Errorf("wait %s got %+v", id, r)
	}
	return err
}

// durableLoad connects clients. Once run is called, each makes one durable wait
// after another, for as long as more allows.
func durableLoad(b *testing.B, address string, clients int) (run func(more func() bool)) {
	var stations []station
	for i := range clients {
		stations = append(stations, newStation(b, address, fmt.Sprint("client", i)))
	}
	return func(more func() bool) {
		var running sync.WaitGroup
		for i, s := range stations {
			running.Go(func() {
				for n := 0; more(); n++ {
					if err := s.wholeWait(fmt.Sprint("job", i, "-", n), true); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		running.Wait()
	}
}

func BenchmarkDurableWaits(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			run := durableLoad(b, startOn(b, b.TempDir(), steadyUse).Address, clients)
			var started atomic.Int64
			b.ResetTimer()
			run(func() bool { return started.Add(1) <= int64(b.N) })
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "waits/s")
		})
	}
}

// BenchmarkOrdinaryWaitsBesideDurable has one client make ordinary waits, alone
// and while another keeps the disk busy.
func BenchmarkOrdinaryWaitsBesideDurable(b *testing.B) {
	for writers := range 2 {
		b.Run(fmt.Sprint("durable_clients=", writers), func(b *testing.B) {
			address := startOn(b, b.TempDir(), steadyUse).Address
			s, run := newStation(b, address, "ordinary"), durableLoad(b, address, writers)
			var done atomic.Bool
			var background sync.WaitGroup
			background.Go(func() { run(func() bool { return !done.Load() }) })
			defer background.Wait()
			defer done.Store(true)
			for b.Loop() {
				if err := s.wholeWait("ordinary", false); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "waits/s")
		})
	}
}

// BenchmarkStartWith100000DurableWaits runs from reading the configuration to listening.
func BenchmarkStartWith100000DurableWaits(b *testing.B) {
	const waits = 100_000
	dir := b.TempDir()
	disk, _, err := store.Open(dir, store.Options{Wall: time.Now, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	for n := range waits {
		key := wire.Key{ReplyTo: fmt.Sprint("attesa/reply/gw", n%1000), ID: fmt.Sprint("approval-", n)}
		request := fmt.Appendf(nil, `{"id":%q,"reply_to":%q,"message_class":"order.approved",`+
			`"where":{"order":%d},"timeout":"48h","durable":true}`, key.ID, key.ReplyTo, n)
		var batch store.Batch
		batch.SaveWait(&wire.DurableWait{
			Key:      key,
			Request:  request,
			Since:    disk.Now(),
			Deadline: disk.Now() + 48*time.Hour,
		})
		disk.Apply(&batch)
	}
	if err := disk.Close(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		broker := startOn(b, dir, "")
		b.StopTimer()
		if n := broker.Waiter().Size().Pending; n != waits {
			b.Fatalf("%d waits were resumed", n)
		}
		broker.Stop()
		b.StartTimer()
	}
}
