package bridge_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A local stands for the embedded broker: a queue in memory, and a record of what came.
type local struct {
	limits limits.Limits
	came   chan arrival
	stored atomic.Pointer[func() error]
	added  chan struct{}

	mu     sync.Mutex
	queue  []bridge.Message // not yet acknowledged
	handed int
}

type arrival struct {
	topic, payload   string
	retain, replayed bool
}

func (l *local) Limits() *limits.Limits { return &l.limits }
func (l *local) Close()                 {}

func (l *local) Connect() (bridge.Queue, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handed = 0
	return l, nil
}

func (l *local) Publish(m bridge.Message, replayed bool) func() error {
	stored := l.stored.Load()
	l.came <- arrival{m.Topic, string(m.Payload), m.Retain, replayed}
	if stored != nil {
		return *stored
	}
	return nil
}

func (l *local) Next(ctx context.Context) (bridge.Message, func(), error) {
	for {
		if m, ok := l.hand(); ok {
			return m, l.ack, nil
		}
		select {
		case <-l.added:
		case <-ctx.Done():
			return bridge.Message{}, nil, ctx.Err()
		}
	}
}

func (l *local) hand() (bridge.Message, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handed == min(len(l.queue), 1024) {
		return bridge.Message{}, false
	}
	l.handed++
	return l.queue[l.handed-1], true
}

func (l *local) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	select {
	case l.added <- struct{}{}:
	default:
	}
}

func (l *local) ack() { l.change(func() { l.queue, l.handed = l.queue[1:], l.handed-1 }) }

func (l *local) add(m bridge.Message) { l.change(func() { l.queue = append(l.queue, m) }) }

func (l *local) send(topic, payload string) {
	l.add(bridge.Message{Topic: topic, Payload: []byte(payload), QoS: 1})
}

func (l *local) queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue)
}

// A site is a bridge to a Mosquitto, over a link that the test controls.
type site struct {
	*testing.T
	*local
	*bridge.Bridge
	far  *peers.Mosquitto
	link *testbed.Relay
	log  *testbed.Log
}

// newSite starts all but the bridge. conf is added to Mosquitto's defaults.
func newSite(t *testing.T, conf string) *site {
	t.Parallel()
	far := peers.StartOpenMosquitto(t, conf)
	l := &local{limits: testbed.Config(t, "").Limits, came: make(chan arrival, 20_000), added: make(chan struct{}, 1)}
	return &site{T: t, local: l, far: far, link: testbed.NewRelay(t, far.Address), log: &testbed.Log{}}
}

// launch starts a bridge with these keys, in place of any other.
func (s *site) launch(keys string) {
	if s.Bridge != nil {
		s.Stop()
	}
	cfg := testbed.Config(s, "bridges: [{name: up, client_id: up, url: tcp://"+s.link.Address+", "+keys+"}]")
	s.Bridge = bridge.Start(cfg.Bridges[0], cfg.Waiter.Prefix, s.local, slog.New(slog.NewTextHandler(s.log, nil)))
	s.Cleanup(s.Stop)
}

func (s *site) start(keys string) {
	s.Helper()
	s.launch(keys)
	s.awaitConnected(true)
}

func (s *site) awaitConnected(connected bool) {
	s.Helper()
	testbed.Eventually(s, "the bridge's state changed", func() bool { return s.State().Connected == connected })
}

func (s *site) awaitSent() {
	s.Helper()
	testbed.Eventually(s, "the queue is empty", func() bool { return s.queued() == 0 })
}

// outage has during happen while the link is down.
func (s *site) outage(during func()) {
	s.Helper()
	s.link.Down()
	s.awaitConnected(false)
	during()
	s.link.Up()
	s.awaitConnected(true)
}

// dial connects a client to the far broker.
func (s *site) dial(filters ...string) *mqtt.Client {
	c := mqtt.Dial(s, s.far.Address, mqtt.Options{})
	for _, f := range filters {
		c.Subscribe(f, 2)
	}
	return c
}

func (s *site) next() arrival {
	s.Helper()
	select {
	case a := <-s.came:
		return a
	case <-time.After(mqtt.Patience):
		s.Fatalf("nothing came; the log has:\n%s", s.log)
		return arrival{}
	}
}

func (s *site) expect(want arrival) {
	s.Helper()
	equal(s, "what came", s.next(), want)
}

func retain(c *mqtt.Client, topic, payload string) {
	c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// refuseBridges makes the far broker one that takes no bridge's protocol level.
// It says so in a CONNACK, or only hangs up.
func (s *site) refuseBridges(politely bool) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	equal(s, "error", err, nil)
	s.Cleanup(func() { l.Close() })
	s.link.Redirect(l.Addr().String())
	pass := func(from, to net.Conn) {
		defer from.Close()
		defer to.Close()
		for {
			p, err := packets.ReadPacket(from)
			if connect, ok := p.(*packets.ConnectPacket); ok && connect.ProtocolVersion != 4 {
				if politely {
					_, _ = from.Write([]byte{packets.Connack << 4, 2, 0, packets.ErrRefusedBadProtocolVersion})
				}
				return
			}
			if err != nil || p.Write(to) != nil {
				return
			}
		}
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", s.far.Address); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
}
