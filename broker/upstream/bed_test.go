package upstream_test

import (
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestMain(m *testing.M) {
	// The parallel tests here spend their time waiting out timers, so cores do not bound them.
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// A service is a waiter in the test's own process.
type service struct {
	*upstream.Broker
	log *testbed.Log
}

// launch does not wait for the waiter to go online.
func launch(t testing.TB, cfg *config.Config) service {
	t.Helper()
	log := &testbed.Log{}
	b, err := upstream.Start(cfg, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: cfg.Log.Level})))
	check(t, err)
	t.Cleanup(func() {
		check(t, b.Close())
		if t.Failed() {
			text := log.String()
			t.Logf("the waiter's log ends:\n%s", text[max(0, len(text)-3000):])
		}
	})
	return service{b, log}
}

func start(t testing.TB, cfg *config.Config) service {
	t.Helper()
	s := launch(t, cfg)
	s.awaitOnline(t, 1)
	return s
}

func (s service) awaitOnline(t testing.TB, times int) {
	t.Helper()
	s.log.Await(t, fmt.Sprintf(`(?s)(msg=online .*){%d}`, times))
}

func load(t testing.TB, path string) *config.Config {
	t.Helper()
	cfg, err := config.Load(path, config.Overrides{})
	check(t, err)
	return cfg
}

// at is the configuration of a waiter without users.
func at(t testing.TB, address, more string) *config.Config {
	t.Helper()
	return testbed.Config(t, "upstream: {url: tcp://"+address+"}\n"+more)
}

// openMosquitto starts a waiter and a broker, both without users.
func openMosquitto(t *testing.T, yaml string) (*peers.Mosquitto, service, *peer) {
	t.Helper()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\nlog_type all")
	return m, start(t, at(t, m.Address, yaml)), join(t, m.Address, "attesa", "")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var serial atomic.Int64

// A peer is a client that listens on a reply topic of its own.
type peer struct {
	*mqtt.Client
	t                     testing.TB
	prefix, user, replyTo string
}

func join(t testing.TB, address, prefix, user string) *peer {
	t.Helper()
	o := mqtt.Options{Username: user}
	if user != "" {
		o.Password = peers.Password
	}
	p := &peer{
		mqtt.Dial(t, address, o),
		t,
		prefix,
		user,
		strings.ReplaceAll(fmt.Sprintf("%s/reply/%s/%d", prefix, user, serial.Add(1)), "//", "/"),
	}
	p.Subscribe(p.replyTo, 1)
	return p
}

// ask sends a request with these fields, and the peer's reply topic.
func (p *peer) ask(op, fields string, args ...any) {
	p.t.Helper()
	topic := strings.TrimSuffix(p.prefix+"/"+op+"/"+p.user, "/")
	p.Publish(topic, fmt.Sprintf(`{"reply_to":%q,%s}`, p.replyTo, fmt.Sprintf(fields, args...)))
}

func (p *peer) arm(fields string, args ...any) {
	p.t.Helper()
	p.ask("wait", `"ack":true,`+fields, args...)
	p.Expect("armed")
}

// cancel requires that the wait was pending, and had nothing more to say.
func (p *peer) cancel(id string) {
	p.t.Helper()
	p.ask("cancel", `"id":%q`, id)
	p.Expect("cancelled")
}

func (p *peer) retain(topic, payload string) {
	p.t.Helper()
	p.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
