package upstream_test

import (
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

const standsBy = `msg="another waiter serves this prefix`

// watchCalls returns a client that hears a standby's calls, and every status.
func watchCalls(t *testing.T, address string) *mqtt.Client {
	c := mqtt.Dial(t, address, mqtt.Options{})
	c.Subscribe("attesa/status", 0)
	c.Subscribe("attesa/loop/call", 0)
	return c
}

// expectCalls requires that nobody announces a status before so many calls are made.
func expectCalls(t *testing.T, c *mqtt.Client, calls int) {
	t.Helper()
	for calls > 0 {
		if m := c.Next(); strings.HasSuffix(m.Topic, "/call") {
			calls--
		} else if !m.Retain {
			t.Fatalf("with %d calls to go, the status became %s", calls, m.Payload)
		}
	}
}

// A pair is a waiter behind a gate, and a second one that stands by.
type pair struct {
	*peers.Mosquitto
	gate          *gate
	first, second service
}

func startPair(t *testing.T) pair {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	g := newGate(t, m.Address, "")
	p := pair{m, g, start(t, at(t, g.address, "data_dir: "+t.TempDir())), launch(t, at(t, m.Address, ""))}
	p.second.log.Await(t, standsBy)
	return p
}

func TestASecondWaiterStandsByUntilTheFirstStops(t *testing.T) {
	t.Parallel()
	m, first, me := openMosquitto(t, "")
	me.arm(`"message_class":"a"`)
	second := launch(t, at(t, m.Address, ""))
	second.log.Await(t, standsBy)
	first.log.Await(t, "another waiter was started")
	expectCalls(t, watchCalls(t, m.Address), 3)
	equal(t, "the first one's rivals", first.Waiter().Stats().Rivals.Load(), 1)
	equal(t, "the second one's rivals", second.Waiter().Stats().Rivals.Load(), 1)
	me.Publish("a", "x")
	me.Expect("matched", "x")
	check(t, first.Close())
	second.awaitOnline(t, 1)
	me.arm(`"message_class":"a"`)
}

func TestOfTwoWaitersThatStartTogetherOneServes(t *testing.T) {
	for _, secondID := range []string{"attesa", "another"} {
		t.Run("client id "+secondID, func(t *testing.T) {
			m := peers.StartOpenMosquitto(t, "")
			other := at(t, m.Address, "")
			other.Upstream.ClientID = secondID
			a, b := launch(t, at(t, m.Address, "")), launch(t, other)
			testbed.Eventually(t, "one stands by", func() bool {
				return strings.Contains(a.log.String()+b.log.String(), standsBy)
			})
			me := join(t, m.Address, "attesa", "")
			me.arm(`"id":"once","message_class":"a"`)
			me.cancel("once")
		})
	}
}

func TestAStandbyLeavesThePrefixToAWaiterThatWillBeBack(t *testing.T) {
	t.Parallel()
	for name, mishap := range map[string]func(*testing.T, pair){
		"it pauses": func(t *testing.T, p pair) {
			p.gate.mute.Store(true)
			expectCalls(t, watchCalls(t, p.Address), 6)
			p.gate.mute.Store(false)
		},
		"it reconnects": func(t *testing.T, p pair) {
			p.gate.cut()
			p.first.awaitOnline(t, 2)
		},
		"the broker restarts": func(t *testing.T, p pair) {
			p.gate.mute.Store(true) // so that the standby is back first
			p.Kill()
			p.Start(t)
			expectCalls(t, watchCalls(t, p.Address), 3)
			p.gate.mute.Store(false)
			p.gate.cut()
			p.first.awaitOnline(t, 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t)
			me := join(t, p.Address, "attesa", "")
			me.arm(`"id":"d","durable":true,"message_class":"a"`)
			p.first.drain(t)
			mishap(t, p)
			c := mqtt.Dial(t, p.Address, mqtt.Options{})
			c.Subscribe(me.replyTo, 1)
			c.Publish("a", "x")
			c.Expect("matched", "x")
			equal(t, "the standby went online", strings.Contains(p.second.log.String(), "msg=online"), false)
		})
	}
}

func TestAStandbyTakesOverIfNobodyReturnsWithTheBroker(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	p.Kill()
	check(t, p.first.Close())
	p.Start(t)
	p.second.awaitOnline(t, 1)
}

func TestAStandbyOutwaitsTheKeepAliveOfAWaiterThatLeavesNoWill(t *testing.T) {
	t.Parallel()
	const online = `{"status":"online","instance":"doomed"}`
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	doomed := join(t, m.Address, "attesa", "")
	doomed.retain("attesa/status", online)
	calls := watchCalls(t, m.Address)
	s := launch(t, at(t, m.Address, ""))
	expectCalls(t, calls, 1)
	doomed.retain("attesa/status", online)
	for calls.Next().Topic != "attesa/status" {
		continue
	}
	expectCalls(t, calls, 16) // one a second
	s.awaitOnline(t, 1)
}
