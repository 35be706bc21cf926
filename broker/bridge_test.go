package broker_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// A bridgeEnd is a client on one side of a bridge.
type bridgeEnd struct {
	*mqtt.Client
	t *testing.T
}

func dialBridgeEnd(t *testing.T, address string, filters ...string) bridgeEnd {
	t.Helper()
	c := mqtt.Dial(t, address, mqtt.Options{})
	for _, f := range filters {
		c.Subscribe(f, 1)
	}
	return bridgeEnd{c, t}
}

func (e bridgeEnd) retain(topic, payload string) {
	e.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

func (e bridgeEnd) expect(topic, payload string) {
	e.t.Helper()
	m := e.Next()
	if m.Topic != topic || m.Payload != payload {
		e.t.Fatalf("got %q on %s, want %q on %s", m.Payload, m.Topic, payload, topic)
	}
}

// expectUpTo requires the numbers below n in order. Some may come again.
func (e bridgeEnd) expectUpTo(n int) {
	e.t.Helper()
	for next := 0; next < n; {
		got, _ := strconv.Atoi(e.Next().Payload)
		if got > next {
			e.t.Fatalf("got %d before %d", got, next)
		}
		next = max(next, got+1)
	}
}

func (e bridgeEnd) publishUpTo(topic string, n int) {
	for i := range n {
		e.Publish(topic, strconv.Itoa(i))
	}
}

// armAcross returns a client whose wait is armed.
func armAcross(t *testing.T, address, fields string) *mqtt.Client {
	t.Helper()
	c := mqtt.Dial(t, address, mqtt.Options{})
	replyTo := "attesa/reply/" + c.LocalAddr().String()
	c.Subscribe(replyTo, 1)
	c.Publish("attesa/wait", fmt.Sprintf(`{"reply_to":%q,"ack":true,%s}`, replyTo, fields))
	c.Expect("armed")
	return c
}

func bridgeYAML(address, keys string) string {
	return "bridges: [{name: up, client_id: up, url: tcp://" + address + ", " + keys + "}]\n"
}

func awaitBridge(t *testing.T, b *testbed.Broker, connected bool) {
	t.Helper()
	testbed.Eventually(t, "the bridge's state changed", func() bool {
		bridges := b.Waiter().Bridges()
		return len(bridges) == 1 && bridges[0].Connected == connected
	})
}

func startBridged(t *testing.T, yaml string) *testbed.Broker {
	t.Helper()
	b := testbed.Start(t, yaml)
	awaitBridge(t, b, true)
	return b
}

// eachFarBroker gives the test the address of a Mosquitto, and of another Attesa.
func eachFarBroker(t *testing.T, test func(t *testing.T, far string)) {
	t.Parallel()
	t.Run("to Mosquitto", func(t *testing.T) { test(t, peers.StartOpenMosquitto(t, "set_tcp_nodelay true").Address) })
	t.Run("to Attesa", func(t *testing.T) { test(t, testbed.Start(t, "").Address) })
}

// exchangeAcross requires that each side's message reaches both once, and is retained on the other.
func exchangeAcross(t *testing.T, one, other func(filter string) bridgeEnd) {
	t.Helper()
	a, b := one("plant/#"), other("plant/#")
	for i, sender := range []bridgeEnd{a, b, a, b} {
		topic := fmt.Sprint("plant/", i)
		sender.retain(topic, "x")
		a.expect(topic, "x")
		b.expect(topic, "x")
	}
	if !other("plant/0").Next().Retain || !one("plant/1").Next().Retain {
		t.Fatal("a message lost its retain flag")
	}
}

func bridgeEndsAt(t *testing.T, address string) func(string) bridgeEnd {
	return func(filter string) bridgeEnd { return dialBridgeEnd(t, address, filter) }
}

func TestABridgeCarriesBothWaysWithNoEcho(t *testing.T) {
	eachFarBroker(t, func(t *testing.T, far string) {
		site := startBridged(t, bridgeYAML(far, "send: [plant], receive: [plant]"))
		exchangeAcross(t, bridgeEndsAt(t, site.Address), bridgeEndsAt(t, far))
		testbed.Eventually(t, "two went each way", func() bool {
			state := site.Waiter().Bridges()[0]
			return state.Sent == 2 && state.Received == 2 && state.Queued == 0
		})
	})
}

func TestAPublishedValueCrossesABridgeOnEachClassesTopic(t *testing.T) {
	eachFarBroker(t, func(t *testing.T, far string) {
		site := startBridged(t, bridgeYAML(far, "send: [a, b], remote_prefix: site/milan"))
		there := dialBridgeEnd(t, far, "site/#")
		dialBridgeEnd(t, site.Address).Publish("attesa/publish", `{"message_class":["a.x","c","b"],"value":["42"]}`)
		there.expect("site/milan/a/x", `["42"]`)
		there.expect("site/milan/b", `["42"]`)
	})
}

func TestABridgeLosesNothingInAnOutageOrARestart(t *testing.T) {
	const messages = 300
	eachFarBroker(t, func(t *testing.T, far string) {
		link := testbed.NewRelay(t, far)
		yaml := "data_dir: " + t.TempDir() + "\n" + bridgeYAML(link.Address, "send: [up], receive: [down]")
		site, there := startBridged(t, yaml), dialBridgeEnd(t, far, "up")
		reader := mqtt.Options{ClientID: "reader", Persistent: true}
		subscriber := site.Dial(reader)
		subscriber.Subscribe("down", 1)
		subscriber.Disconnect()

		link.Down()
		awaitBridge(t, site, false)
		dialBridgeEnd(t, site.Address).publishUpTo("up", messages)
		there.publishUpTo("down", messages)
		if state := site.Waiter().Bridges()[0]; state.Queued != messages || state.Error == "" {
			t.Fatalf("in the outage, the state is %+v", state)
		}
		site.Stop()
		link.Up()
		site = startBridged(t, yaml)
		there.expectUpTo(messages)
		bridgeEnd{site.Dial(reader), t}.expectUpTo(messages)
	})
}

func TestAReplayOverABridgeMeetsOnlyRetainedConditions(t *testing.T) {
	eachFarBroker(t, func(t *testing.T, far string) {
		link, there := testbed.NewRelay(t, far), dialBridgeEnd(t, far)
		for i := range 2 * 64 {
			there.retain(fmt.Sprint("door/", i), "yesterday")
		}
		link.Down()
		site := testbed.Start(t, bridgeYAML(link.Address, "receive: [door]"))
		next := armAcross(t, site.Address, `"message_class":"door"`)
		state := armAcross(t, site.Address, `"message_class":"door.7","retained":true`)
		subscriber := dialBridgeEnd(t, site.Address, "door/7")
		for range 2 {
			link.Down()
			awaitBridge(t, site, false)
			link.Up()
			awaitBridge(t, site, true)
		}
		state.Expect("matched", "yesterday")
		there.retain("door/7", "today")
		next.Expect("matched", "today")
		subscriber.expect("door/7", "yesterday")
		subscriber.expect("door/7", "today")
	})
}

func TestTwoBridgedSitesEachKeepTheirOwnWaiter(t *testing.T) {
	far := testbed.Start(t, "")
	site := startBridged(t, bridgeYAML(far.Address, `send: ["*"], receive: ["*"]`))
	here, there := armAcross(t, site.Address, `"message_class":"b"`), armAcross(t, far.Address, `"message_class":"a"`)
	dialBridgeEnd(t, site.Address).Publish("attesa/publish", `{"message_class":"a","value":["from here"]}`)
	there.Expect("matched", "from here")
	if pending := site.Waiter().Size().Pending; pending != 1 || far.Waiter().Size().Pending != 0 {
		t.Fatalf("a request crossed: %d waits are pending here", pending)
	}
	dialBridgeEnd(t, far.Address).Publish("b", "from there")
	here.Expect("matched", "from there")
	status := func(address string) string { return dialBridgeEnd(t, address, "attesa/status").Next().Payload }
	if status(site.Address) == status(far.Address) {
		t.Fatal("one site has the other's status")
	}
}

func TestAReloadChangesOnlyTheBridgesThatDiffer(t *testing.T) {
	far := testbed.Start(t, "")
	link, there := testbed.NewRelay(t, far.Address), dialBridgeEnd(t, far.Address, "a", "b")
	site := testbed.Start(t, "")
	here := dialBridgeEnd(t, site.Address)
	reload := func(yaml string) { site.Reload(testbed.Config(t, yaml)) }

	reload(bridgeYAML(link.Address, "send: [a]"))
	awaitBridge(t, site, true)
	since := site.Waiter().Bridges()[0].Since
	reload(bridgeYAML(link.Address, "send: [a]"))
	if state := site.Waiter().Bridges()[0]; !state.Connected || !state.Since.Equal(since) {
		t.Fatalf("an unchanged bridge became %+v", state)
	}

	link.Down()
	awaitBridge(t, site, false)
	here.Publish("a", "queued before")
	reload(bridgeYAML(far.Address, "send: [a, b]"))
	here.Publish("b", "added")
	there.expect("a", "queued before")
	there.expect("b", "added")

	reload("")
	if bridges := site.Waiter().Bridges(); len(bridges) != 0 {
		t.Fatalf("%+v is left", bridges)
	}
	here.Publish("a", "removed")
	reload(bridgeYAML(far.Address, "send: [a]"))
	here.Publish("a", "back")
	there.expect("a", "back")
}
