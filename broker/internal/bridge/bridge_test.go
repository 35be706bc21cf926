package bridge_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestItSendsInOrderAtThePublishersQoSUnderTheRemotePrefix(t *testing.T) {
	s := newSite(t, "")
	cloud := s.dial("#")
	s.start("send: [plant], remote_prefix: site/milan")
	for i := range 15 { // within Mosquitto's window, beyond which QoS 0 overtakes
		s.add(bridge.Message{Topic: "plant/a", Payload: []byte(strconv.Itoa(i)), QoS: byte(i % 3)})
	}
	for i := range 15 {
		m := cloud.Next()
		equal(t, "message", fmt.Sprint(m.Topic, " ", m.Payload, " ", m.QoS), fmt.Sprint("site/milan/plant/a ", i, " ", min(i%3, 1)))
	}
	s.awaitSent()
	equal(t, "sent", s.State().Sent, 15)
}

func TestItReceivesInOrderWithoutTheRemotePrefix(t *testing.T) {
	s := newSite(t, "")
	s.start("receive: [orders, orders.new], remote_prefix: site/milan")
	cloud := s.dial()
	cloud.Publish("orders/new", "another site's")
	for i := range 200 {
		cloud.Publish("site/milan/orders/new", strconv.Itoa(i))
	}
	for i := range 200 {
		s.expect(arrival{topic: "orders/new", payload: strconv.Itoa(i)})
	}
	equal(t, "received", s.State().Received, 200)
}

func TestTheRetainFlagCrossesBothWaysAndNothingReturns(t *testing.T) {
	s := newSite(t, "")
	s.start("send: [a], receive: [a]")
	s.add(bridge.Message{Topic: "a/here", Payload: []byte("1"), QoS: 1, Retain: true})
	s.awaitSent()
	cloud := s.dial("a/here")
	equal(t, "retained", cloud.Next().Retain, true)
	retain(cloud, "a/there", "2")
	retain(cloud, "a/there", "")
	s.expect(arrival{topic: "a/there", payload: "2", retain: true})
	s.expect(arrival{topic: "a/there", retain: true})
}

func TestTheServicesPrefixNeverCrosses(t *testing.T) {
	s := newSite(t, "")
	cloud := s.dial("#")
	s.start(`send: ["*"], receive: ["*"]`)
	s.send("attesa/status", "ours")
	s.send("$SYS/x", "ours")
	s.send("end", "")
	equal(t, "topic", cloud.Next().Topic, "end")
	cloud.Publish("attesa/wait", "theirs")
	cloud.Publish("end", "")
	s.expect(arrival{topic: "end"})
	s.awaitSent()
}

func TestEveryRetainedMessageOfAReplayIsMarkedAsSuch(t *testing.T) {
	const topics = 500 // far more than Mosquitto sends at once
	s := newSite(t, "")
	cloud := s.dial()
	for i := range topics {
		cloud.PublishMessage(mqtt.Message{Topic: fmt.Sprint("a/", i), Payload: "old", QoS: byte(min(i%5, 1)), Retain: true})
	}
	expectReplay := func() {
		t.Helper()
		for range topics {
			a := s.next()
			equal(t, a.topic, a, arrival{a.topic, "old", true, true})
		}
		retain(cloud, "a/0", "old")
		s.expect(arrival{"a/0", "old", true, false})
	}
	s.start("receive: [a]")
	expectReplay()
	s.Stop()
	s.start("receive: [a]")
	expectReplay()
}

func TestAReplayThatAnOutageCutsShortIsStillAReplay(t *testing.T) {
	s := newSite(t, "")
	cloud := s.dial()
	for i := range 100 {
		retain(cloud, fmt.Sprint("a/", i), "old")
	}
	cut := func() error { s.stored.Store(nil); return errors.New("this ends the connection") }
	s.stored.Store(&cut)
	s.start("receive: [a]")
	cloud.Publish("a", "end")
	count := 0
	for a := s.next(); a.payload != "end"; a = s.next() {
		equal(t, a.topic+" is replayed", a.replayed, true)
		count++
	}
	equal(t, "the far session's queue held some", count > 100, true)
}

func TestAReplayEndsUnderSteadyTraffic(t *testing.T) {
	s := newSite(t, "set_tcp_nodelay true")
	cloud := s.dial()
	s.launch("receive: [a]")
	testbed.Eventually(t, "a retained message is live", func() bool {
		retain(cloud, "a", "state")
		for len(s.came) > 0 {
			if !s.next().replayed {
				return true
			}
		}
		return false
	})
}

func TestWhatWasPublishedThereInAnOutageIsLiveAndTheStateIsReplayed(t *testing.T) {
	s := newSite(t, "")
	s.start("receive: [a]")
	cloud := s.dial()
	s.outage(func() {
		for i := range 100 {
			retain(cloud, "a/door", strconv.Itoa(i))
		}
	})
	for i := range 100 {
		s.expect(arrival{"a/door", strconv.Itoa(i), true, false})
	}
	s.expect(arrival{"a/door", "99", true, true})
}

func TestAReplayDoesNotUndoAChangeMadeHereInAnOutage(t *testing.T) {
	s := newSite(t, "")
	cloud := s.dial()
	retain(cloud, "a/mode", "auto")
	for range 3000 {
		s.send("a/filler", "")
	}
	s.add(bridge.Message{Topic: "a/mode", Payload: []byte("manual"), QoS: 1, Retain: true})
	s.start("send: [a], receive: [a]")
	cloud.Publish("a", "end")
	s.expect(arrival{topic: "a", payload: "end"})
	equal(t, "the state there", s.dial("a/mode").Next().Payload, "manual")
}

// A run checks that numbers come in order with none missing. Some may come again.
type run struct{ next int }

func (r *run) add(t *testing.T, payload string) {
	t.Helper()
	n, _ := strconv.Atoi(payload)
	if n > r.next {
		t.Fatalf("got %d before %d", n, r.next)
	}
	r.next = max(r.next, n+1)
}

func TestOutagesLoseNothingInEitherDirection(t *testing.T) {
	const rounds, each = 5, 150
	s := newSite(t, "max_queued_messages 10000")
	listener, cloud := s.dial("up"), s.dial()
	s.start("send: [up], receive: [down]")
	var up, down run
	for round := range rounds {
		for i := range each {
			n := strconv.Itoa(round*each + i)
			s.send("up", n)
			cloud.Publish("down", n)
			if i == each/2 {
				s.link.Down()
			}
		}
		s.link.Up()
		for up.next < (round+1)*each {
			up.add(t, listener.Next().Payload)
		}
		for down.next < (round+1)*each {
			down.add(t, s.next().payload)
		}
	}
	s.awaitSent()
	equal(t, "dropped", s.State().Dropped, 0)
}

func TestAMessageIsAcknowledgedOnlyOnceItIsStored(t *testing.T) {
	s := newSite(t, "")
	s.start("receive: [a]")
	failing := func() error { s.stored.Store(nil); return errors.New("the disk is full") }
	s.stored.Store(&failing)
	cloud := s.dial()
	cloud.Publish("a", "x")
	s.expect(arrival{topic: "a", payload: "x"})
	s.log.Await(t, "the disk is full")
	s.expect(arrival{topic: "a", payload: "x"})

	s.start("receive: [a]") // and a stop repeats nothing
	cloud.Publish("a", "end")
	s.expect(arrival{topic: "a", payload: "end"})
}

func TestAFilterThatReceiveHasLostBringsNothing(t *testing.T) {
	s := newSite(t, "")
	s.start("receive: [a, b]")
	s.start("receive: [b]")
	cloud := s.dial()
	cloud.Publish("a", "")
	cloud.Publish("b", "")
	s.expect(arrival{topic: "b"})
}

func TestItFallsBackWhereBridgesAreRefused(t *testing.T) {
	for _, politely := range []bool{true, false} {
		t.Run(fmt.Sprint("with a CONNACK: ", politely), func(t *testing.T) {
			s := newSite(t, "")
			s.refuseBridges(politely)
			cloud := s.dial("up")
			retain(cloud, "down", "old")
			s.start("send: [up], receive: [down]")
			s.expect(arrival{"down", "old", true, true})
			retain(cloud, "down", "new")
			s.expect(arrival{topic: "down", payload: "new"})
			s.send("up", "x")
			equal(t, "payload", cloud.Next().Payload, "x")

			s.Stop()
			s.send("up/a", "would return")
			s.launch("send: [up], receive: [up.a]")
			s.log.Await(t, `send \(up\) and receive \(up.a\) must not overlap`)
			equal(t, "queued", s.queued(), 1)
		})
	}
}

func TestAMessageThatTheFarBrokerHangsUpOnIsGivenUpAlone(t *testing.T) {
	s := newSite(t, "max_packet_size 1000")
	cloud := s.dial("a")
	s.start("send: [a]")
	s.send("a", "0")
	s.send("a", strings.Repeat("x", 2000))
	s.send("a", "1")
	s.send("a", "2")
	for got := (run{}); got.next < 3; {
		got.add(t, cloud.Next().Payload)
	}
	s.log.Await(t, `dropped a message.*topic=a bytes=2000`)
	equal(t, "dropped", s.State().Dropped, 1)
}

func TestAMessageOverTheLimitHereIsDroppedAndCounted(t *testing.T) {
	s := newSite(t, "")
	s.limits.MaxPacketSize = 1000
	s.start("receive: [a]")
	cloud := s.dial()
	cloud.Publish("a", strings.Repeat("x", 2000))
	cloud.Publish("a", "end")
	s.expect(arrival{topic: "a", payload: "end"})
	equal(t, "dropped", s.State().Dropped, 1)
}

func TestItLogsInOrSaysWhyNot(t *testing.T) {
	s := newSite(t, "")
	s.link.Redirect(peers.StartMosquitto(t).Address)
	login := func(password string) string {
		return "send: [plant], username: line1, password_file: " + testbed.File(t, "password", password)
	}
	s.launch(login("wrong"))
	s.log.Await(t, "refused the login")
	equal(t, "the state says why", strings.Contains(s.State().Error, "password_file"), true)
	s.start(login(peers.Password))
	equal(t, "error", s.State().Error, "")
}
