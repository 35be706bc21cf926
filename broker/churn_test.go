package broker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var churnFor = flag.Duration("churn", time.Second, "how long TestChurn goes on")

// A churner is a device with a persistent session and an unsteady connection.
type churner struct {
	scene
	random  *rand.Rand
	options mqtt.Options
	inbox   inbox
	asked   int
	pending map[string]bool
	totals  *churnTotals
}

type churnTotals struct{ connections, waits, matched, timeout, cancelled atomic.Int64 }

// connect uses no cleanup of the test's, which would grow the heap.
func (s scene) connect(o mqtt.Options) *mqtt.Client {
	conn, err := net.Dial("tcp", s.Address)
	if err != nil {
		s.t.Fatal(err)
	}
	c, err := mqtt.Over(s.t, conn, o)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (c *churner) step() {
	topic := fmt.Sprint("churn/", c.random.IntN(64))
	switch c.random.IntN(10) {
	case 0: // the network drops
		reset(c.inbox.Conn)
		fallthrough
	case 1: // or the old connection is still there
		defer reset(c.inbox.Conn)
		c.inbox.Client = c.connect(c.options)
		expectEqual(c.t, "session present", c.inbox.SessionPresent, true)
		c.totals.connections.Add(1)
	case 2: // a passer-by leaves a wait, a subscription and a will behind
		passer := listen(c.connect(mqtt.Options{Version: c.version, Will: &mqtt.Message{Topic: topic, Retain: true}}),
			"passer")
		passer.Subscribe("churn/#", 1)
		passer.wait(`"message_class":"churn","follow":true`)
		reset(passer.Conn)
		c.totals.connections.Add(1)
	case 3:
		c.inbox.Publish("attesa/cancel", c.inbox.request(fmt.Sprintf(`"id":"%d"`, c.asked)))
	case 4, 5:
		c.inbox.PublishMessage(mqtt.Message{
			Topic:   topic,
			Payload: "x",
			QoS:     byte(c.random.IntN(3)),
			Retain:  c.random.IntN(4) == 0,
		})
	default:
		c.asked++
		c.pending[fmt.Sprint(c.asked)] = true
		c.totals.waits.Add(1)
		c.inbox.wait(fmt.Sprintf(`"id":"%d","message_class":%q,"retained":%v,"timeout":"%dms"`,
			c.asked, topic, c.asked%8 == 0, 1+c.random.IntN(100)))
		for range c.inbox.Sync() {
			c.collect()
		}
	}
}

func (c *churner) collect() {
	m := c.inbox.Next()
	var id, status string
	if _, err := fmt.Sscanf(m.Payload, `{"id":%q,"status":%q`, &id, &status); err != nil {
		c.t.Fatalf("%s: %v", m.Payload, err)
	}
	count := map[string]*atomic.Int64{
		"matched":   &c.totals.matched,
		"timeout":   &c.totals.timeout,
		"cancelled": &c.totals.cancelled,
	}[status]
	switch {
	case count != nil && c.pending[id]:
		count.Add(1)
		delete(c.pending, id)
	case count == nil || !m.Dup:
		c.t.Fatalf("a second or unexpected outcome: %s", m.Payload)
	}
}

func heapInUse() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

// The long form is: go test ./broker -race -run TestChurn -v -churn 5m
func TestChurn(t *testing.T) {
	b := testbed.Start(t, "log: {level: error}")
	goroutines, heap, end := runtime.NumGoroutine(), heapInUse(), time.Now().Add(*churnFor)
	var totals churnTotals
	var devices sync.WaitGroup
	for i := range 16 {
		devices.Go(func() {
			c := &churner{
				scene:   scene{b, t, mqtt.Versions[i%2]},
				random:  rand.New(rand.NewPCG(1, uint64(i))),
				pending: map[string]bool{},
				totals:  &totals,
			}
			c.options = mqtt.Options{Version: c.version, ClientID: fmt.Sprint(i), Persistent: true}
			c.inbox = listen(c.connect(c.options), c.options.ClientID)
			for time.Now().Before(end) && !t.Failed() {
				c.step()
			}
			for len(c.pending) > 0 {
				c.collect()
			}
			reset(c.inbox.Conn)
			c.options.Persistent = false
			c.connect(c.options).Disconnect()
		})
	}
	devices.Wait()

	scene{Broker: b, t: t}.expectNoWaits()
	s := b.Waiter().Stats()
	testbed.Eventually(t, "connections, sessions, queues and goroutines are gone", func() bool {
		return s.Connections.Load()+s.Sessions.Load()+s.QueuedBytes.Load() == 0 && runtime.NumGoroutine() <= goroutines
	})
	after := heapInUse()
	t.Logf("%d connections; %d waits: %d matched, %d timed out, %d cancelled; heap %d KB, then %d KB",
		totals.connections.Load(),
		totals.waits.Load(), totals.matched.Load(), totals.timeout.Load(), totals.cancelled.Load(), heap>>10, after>>10)
	expectEqual(t, "the heap is within 1 MiB of its start", after < heap+1<<20, true)
}
