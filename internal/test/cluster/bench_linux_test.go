package cluster

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// requesters connects so many, going round the nodes. They publish at QoS 0, and wait for replies alone.
func (s *site) requesters(n int) (all []*requester) {
	for i := range n {
		name := "r" + strconv.Itoa(i)
		r := &requester{s.Nodes[i%len(s.Nodes)].Dial(s.t, mqtt.Options{ClientID: name}), "attesa/reply/" + name}
		r.Subscribe(r.replyTo, 0)
		all = append(all, r)
	}
	return all
}

func (r *requester) send(topic, payload string) {
	r.Send(r.Packet(mqtt.Message{Topic: topic, Payload: payload}))
}

func (r *requester) sendWait(id int64) {
	const request = `{"reply_to":%q,"id":"%d","message_class":"plant.done.%[2]d","durable":true,"ack":true}`
	r.send("attesa/wait", fmt.Sprintf(request, r.replyTo, id))
}

// BenchmarkTakeover times from the kill of a waiter that has 10,000 durable waits, on the default
// lease, until the next has answered one of them with a message from the outage.
func BenchmarkTakeover(b *testing.B) {
	const waits = 10_000
	s := startSite(b, "")
	r := s.requesters(1)[0]
	var next int64
	arm := func(n int) {
		for range n {
			r.sendWait(next)
			next++
		}
		for range n {
			r.Expect("armed")
		}
	}
	for range waits / 500 {
		arm(500)
	}
	var longest time.Duration
	for b.Loop() {
		began, victim := time.Now(), s.serving
		s.waiters[victim].Kill()
		r.send(fmt.Sprint("plant/done/", next-waits), "outage")
		r.Expect("matched", "outage")
		s.serving = 1 - victim
		s.waiters[s.serving].Log.Await(b, "msg=online")
		longest = max(longest, time.Since(began))

		b.StopTimer()
		s.startWaiter(victim, victim)
		s.waiters[victim].Log.Await(b, "stands by")
		arm(1)
		b.StartTimer()
	}
	b.ReportMetric(longest.Seconds(), "longest-s")
}

// rate has so many callers do step in turn for a second, and returns how often they did in each.
func rate(callers int, step func(caller int)) float64 {
	var done atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for i := range callers {
		all.Go(func() {
			for time.Since(began) < time.Second {
				step(i)
				done.Add(1)
			}
		})
	}
	all.Wait()
	return float64(done.Load()) / time.Since(began).Seconds()
}

// BenchmarkDurableWaits compares durable waits, each armed and then matched, with pairs of
// acknowledged writes to a stream like the waiter's. Each caller has a connection of its own.
func BenchmarkDurableWaits(b *testing.B) {
	const most = 64
	s := startSite(b, "")
	_, err := s.js.CreateStream(b.Context(),
		jetstream.StreamConfig{Name: "pairs", Subjects: []string{"pairs.*"}, Replicas: len(s.Nodes)})
	check(b, err)
	requesters := s.requesters(most)
	var writers []jetstream.JetStream
	for i := range most {
		writers = append(writers, connectJetStream(b, s.Nodes[i%len(s.Nodes)].NATS))
	}
	var ids atomic.Int64
	record := make([]byte, 256)
	pair := func(caller int) {
		subject := fmt.Sprint("pairs.", ids.Add(1))
		for range 2 {
			if _, err := writers[caller].Publish(b.Context(), subject, record); err != nil {
				b.Error(err)
			}
		}
	}
	wait := func(caller int) {
		r, id := requesters[caller], ids.Add(1)
		r.sendWait(id)
		r.Expect("armed")
		r.send(fmt.Sprint("plant/done/", id), "ok")
		r.Expect("matched", "ok")
	}
	for _, callers := range []int{1, 8, most} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			var pairs, waits float64
			for b.Loop() {
				pairs += rate(callers, pair)
				waits += rate(callers, wait)
			}
			b.ReportMetric(pairs/float64(b.N), "pairs/s")
			b.ReportMetric(waits/float64(b.N), "waits/s")
			b.ReportMetric(waits/pairs, "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}
