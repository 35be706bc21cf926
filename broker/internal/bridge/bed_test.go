package bridge_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // these tests mostly wait; the command line can still say otherwise
	goleak.VerifyTestMain(m)
}

// A site is an Attesa with a bridge to a far broker, over a link that the test controls.
type site struct {
	*testing.T
	near *testbed.Broker
	far  string // its address
	link *testbed.Relay
	yaml string // beside the bridge
	keys string // of the bridge
}

func siteAt(t *testing.T, far string) *site {
	return &site{T: t, far: far, link: testbed.NewRelay(t, far)}
}

// newSite starts a Mosquitto as the far broker. conf is added to its defaults.
func newSite(t *testing.T, conf string) *site {
	t.Parallel()
	return siteAt(t, peers.StartOpenMosquitto(t, "set_tcp_nodelay true\n"+conf).Address)
}

// eachFar runs a test against the real brokers that have MQTT 5.
func eachFar(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("Mosquitto", func(t *testing.T) { test(t, newSite(t, "")) })
	t.Run("Attesa", func(t *testing.T) {
		t.Parallel()
		test(t, siteAt(t, testbed.Start(t, "").Address))
	})
}

func (s *site) keepData() { s.yaml += "data_dir: " + s.TempDir() + "\n" }

// launch starts the near broker with these keys in its bridge, in place of any other.
func (s *site) launch(keys string) {
	s.Helper()
	s.near = testbed.Start(s, s.replace(keys))
}

// launchCutOff is launch with the link down. It returns once the first attempt has failed: if the link
// came up during that, the bridge would make a trial connection, and be sent the far queue twice.
func (s *site) launchCutOff(keys string) {
	s.Helper()
	s.link.Down()
	s.launch(keys)
	s.near.Log.Await(s, "cannot connect")
}

// launchKillable is launch with the real program, which has no state to look at. Its Stop is SIGKILL.
func (s *site) launchKillable(keys string) {
	s.Helper()
	server := testbed.Serve(s, testbed.Listen, "--config", testbed.File(s, "attesa.yaml", s.replace(keys)))
	s.near = &testbed.Broker{Address: server.Address, Log: server.Log, Stop: server.Kill}
}

// replace stops the near broker, and returns the YAML of the next.
func (s *site) replace(keys string) string {
	if s.near != nil {
		s.near.Stop()
	}
	s.keys = keys
	return s.yaml + "bridges: [{name: up, url: tcp://" + s.link.Address + ", " + keys + "}]"
}

func (s *site) start(keys string) {
	s.Helper()
	s.launch(keys)
	s.awaitConnected(true)
}

func (s *site) state() wire.Bridge { return s.near.Waiter().Bridges()[0] }

func (s *site) await(what string, holds func(wire.Bridge) bool) {
	s.Helper()
	testbed.Eventually(s, what, func() bool { return holds(s.state()) })
}

func (s *site) awaitConnected(connected bool) {
	s.Helper()
	s.await(fmt.Sprint("connected is ", connected), func(b wire.Bridge) bool { return b.Connected == connected })
}

func (s *site) awaitSent() {
	s.Helper()
	s.await("the queue is empty", func(b wire.Bridge) bool { return b.Queued == 0 })
}

func (s *site) down() {
	s.Helper()
	s.link.Down()
	s.awaitConnected(false)
}

func (s *site) up() {
	s.Helper()
	s.link.Up()
	s.awaitConnected(true)
}

// here and there connect a client, which subscribes to the filters.
func (s *site) here(filters ...string) client  { return dial(s.T, s.near.Address, 5, filters...) }
func (s *site) there(filters ...string) client { return dial(s.T, s.far, 4, filters...) }

// wait returns a client whose wait is armed here.
func (s *site) wait(fields string) client {
	s.Helper()
	c := s.here()
	replyTo := "attesa/reply/" + c.LocalAddr().String()
	c.Subscribe(replyTo, 1)
	c.Publish("attesa/wait", fmt.Sprintf(`{"reply_to":%q,"ack":true,%s}`, replyTo, fields))
	c.Expect("armed")
	return c
}

// durable sends a durable wait's request, for the first time or again.
func (s *site) durable(fields string) client {
	c := s.here("attesa/reply/d")
	c.Publish("attesa/wait", `{"reply_to":"attesa/reply/d","id":"d","durable":true,`+fields+`}`)
	return c
}

type client struct {
	*mqtt.Client
	t *testing.T
}

func dial(t *testing.T, address string, version byte, filters ...string) client {
	t.Helper()
	c := mqtt.Dial(t, address, mqtt.Options{Version: version})
	for _, f := range filters {
		c.Subscribe(f, 1)
	}
	return client{c, t}
}

func (c client) retain(topic, payload string) {
	c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

func (c client) expect(topic, payload string) mqtt.Message {
	c.t.Helper()
	m := c.Next()
	equal(c.t, "the message", m.Topic+" "+m.Payload, topic+" "+payload)
	return m
}

// expectUpTo requires the numbers below n in order. Some may come again.
func (c client) expectUpTo(n int) {
	c.t.Helper()
	for next := 0; next < n; {
		got, _ := strconv.Atoi(c.Next().Payload)
		if got > next {
			c.t.Fatalf("got %d before %d", got, next)
		}
		next = max(next, got+1)
	}
}

func (c client) expectInterrupted(reason string) {
	c.t.Helper()
	var r struct{ Status, Reason string }
	equal(c.t, "error", json.Unmarshal([]byte(c.Next().Payload), &r), nil)
	equal(c.t, "the outcome", r.Status+": "+r.Reason, "interrupted: "+reason)
}

// retained returns what a topic holds on the client's broker, or "".
func (c client) retained(topic string) (payload string) {
	c.Subscribe(topic, 0)
	c.Unsubscribe(topic)
	for range c.Sync() {
		payload = c.Next().Payload
	}
	return payload
}

func (c client) awaitRetained(topic, payload string) {
	c.t.Helper()
	testbed.Eventually(c.t, fmt.Sprintf("%s holds %q", topic, payload), func() bool {
		return c.retained(topic) == payload
	})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
