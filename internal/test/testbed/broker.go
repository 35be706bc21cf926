package testbed

import (
	"log/slog"
	"regexp"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/waiter"
)

// A Broker is the embedded broker and its waiter. It stops when the test ends.
type Broker struct {
	*broker.Broker
	Address string // of its first listener
	Config  *config.Config
	Log     *Log
	Stop    func() // may be called again

	t testing.TB
}

var hasListeners = regexp.MustCompile(`(?m)^(listeners|upstream):`)

// Config checks YAML. Unless it says where to listen, that is a free port.
func Config(t testing.TB, yaml string) *config.Config {
	t.Helper()
	var o config.Overrides
	if !hasListeners.MatchString(yaml) {
		o.Listen = []string{"127.0.0.1:0"}
	}
	cfg, err := config.Parse("test.yaml", []byte(yaml), o)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// Start starts a broker with the YAML that [Config] reads.
func Start(t testing.TB, yaml string) *Broker {
	t.Helper()
	cfg, log := Config(t, yaml), &Log{}
	b, err := broker.Start(cfg, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: cfg.Log.Level})))
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		if err := b.Close(); err != nil {
			t.Errorf("closing the broker: %v", err)
		}
	})
	log.showOnFailure(t)
	t.Cleanup(stop)
	return &Broker{b, b.Addrs()[0].String(), cfg, log, stop, t}
}

// An Inside is the waiter and the broker's roster, for tests that look behind the protocol.
type Inside struct {
	*waiter.Waiter
	link.Roster
}

// Waiter returns the inside of the broker.
func (b *Broker) Waiter() Inside {
	s := service.Of(b)
	return Inside{s.Waiter, s.Broker.(link.Roster)}
}

// Dial connects a client.
func (b *Broker) Dial(o mqtt.Options) *mqtt.Client {
	b.t.Helper()
	return mqtt.Dial(b.t, b.Address, o)
}
