package bridge_test

// This file is what crosses, and under which name.

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestItSendsInOrderAtThePublishersQoSUnderTheRemotePrefix(t *testing.T) {
	s := newSite(t, "")
	cloud := s.there("#")
	s.start("send: [plant], remote_prefix: site/milan")
	here := s.here()
	for i := range 15 { // within Mosquitto's window, beyond which QoS 0 overtakes
		here.PublishMessage(mqtt.Message{Topic: "plant/a", Payload: strconv.Itoa(i), QoS: byte(i % 3)})
	}
	for i := range 15 {
		equal(t, "QoS", cloud.expect("site/milan/plant/a", strconv.Itoa(i)).QoS, byte(min(i%3, 1)))
	}
	s.await("all count as sent", func(b wire.Bridge) bool { return b.Sent == 15 && b.Queued == 0 })
	equal(t, "protocol", s.state().Protocol, "5")
}

func TestItReceivesInOrderAndOnceWhereFiltersOverlap(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		s.start(`receive: [orders, orders.new, "+/new"], remote_prefix: site/milan`)
		here, cloud := s.here("#"), s.there()
		cloud.Publish("orders/new", "another site's")
		for i := range 100 {
			cloud.Publish("site/milan/orders/new", strconv.Itoa(i/2))
		}
		for i := range 100 {
			here.expect("orders/new", strconv.Itoa(i/2))
		}
		equal(t, "received", s.state().Received, 100)
	})
}

func TestARouteHasPrefixesOfItsOwn(t *testing.T) {
	s := newSite(t, "")
	s.start(`remote_prefix: site, send: [a, {filter: "td/#", local_prefix: aws, remote_prefix: edge/7}], ` +
		`receive: [{topic: cmd, local_prefix: aws, remote_prefix: ""}]`)
	here, cloud := s.here("aws/cmd"), s.there("+/+/td/#", "site/#")
	here.Publish("td/x", "not under the prefix")
	here.Publish("aws/td/x", "1")
	here.Publish("a", "2")
	cloud.expect("edge/7/td/x", "1")
	cloud.expect("site/a", "2")
	cloud.Publish("cmd/below", "not in receive")
	cloud.Publish("cmd", "3")
	here.expect("aws/cmd", "3")
}

func TestTheServicesPrefixNeverCrosses(t *testing.T) {
	s := newSite(t, "")
	cloud := s.there("#")
	s.start(`send: ["*"], receive: ["*"]`)
	waiting := s.wait(`"message_class":"end"`)
	cloud.Publish("attesa/publish", `{"message_class":"end","value":["a request crossed"]}`)
	cloud.Publish("end", "x")
	waiting.Expect("matched", "x")
	s.here().Publish("last", "")
	for _, topic := range []string{"attesa/publish", "end", "last"} {
		equal(t, "topic", cloud.Next().Topic, topic)
	}
}

func TestAValuePublishedOnAFarAttesaArrivesAsThatValue(t *testing.T) {
	t.Parallel()
	s := siteAt(t, testbed.Start(t, "").Address)
	s.start("receive: [a]")
	here := s.here("a")
	s.there().Publish("attesa/publish", `{"message_class":"a","value":["42"]}`)
	here.expect("a", `["42"]`)
}

func TestPropertiesCrossBothWaysAndAnExpiredMessageDoesNot(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		s.start("send: [up], receive: [down]")
		here, there := s.here("down"), dial(t, s.far, 5, "up")
		properties := mqtt.Properties{
			mqtt.ResponseTopic:   mqtt.String("answer"),
			mqtt.CorrelationData: mqtt.String("7"),
			mqtt.UserProperty:    slices.Concat(mqtt.String("k"), mqtt.String("v")),
			mqtt.MessageExpiry:   mqtt.Uint32(1000),
		}
		here.PublishMessage(mqtt.Message{Topic: "up", QoS: 1, Properties: properties})
		there.PublishMessage(mqtt.Message{Topic: "down", QoS: 1, Properties: properties})
		for _, got := range []mqtt.Properties{here.Next().Properties, there.Next().Properties} {
			left := binary.BigEndian.Uint32(got[mqtt.MessageExpiry])
			equal(t, "the expiry counts down", left > 900 && left <= 1000, true)
			got[mqtt.MessageExpiry] = mqtt.Uint32(1000)
			equal(t, "properties", fmt.Sprint(got), fmt.Sprint(properties))
		}

		s.awaitSent()
		s.down()
		here.PublishMessage(mqtt.Message{
			Topic:      "up",
			QoS:        1,
			Properties: mqtt.Properties{mqtt.MessageExpiry: mqtt.Uint32(1)},
		})
		here.Publish("up", "lasting")
		s.wait(`"message_class":"never","timeout":"1100ms"`).Expect("timeout")
		s.up()
		there.expect("up", "lasting")
		equal(t, "dropped", s.state().Dropped, 1)
	})
}

func TestAFilterThatReceiveHasLostIsLeftThere(t *testing.T) {
	t.Parallel()
	far := peers.StartOpenMosquitto(t, "log_type all")
	s := siteAt(t, far.Address)
	s.keepData()
	s.start("receive: [a, b]")
	s.start("receive: [b]")
	far.Log.Await(t, `UNSUBSCRIBE from \S+\n\d+: \ta/#\n`)
	here, cloud := s.here("#"), s.there()
	cloud.Publish("a", "")
	cloud.Publish("b", "")
	here.expect("b", "")
}

func TestAMessageOverTheLimitHereIsDroppedAndCountedOnce(t *testing.T) {
	s := newSite(t, "")
	s.yaml = "limits: {max_packet_size: 1000}\n"
	s.start("receive: [a]")
	here, cloud := s.here("a"), s.there()
	cloud.Publish("a", strings.Repeat("x", 2000))
	cloud.Publish("a", "end")
	here.expect("a", "end")
	equal(t, "dropped", s.state().Dropped, 1)
}

func TestItLogsInOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	s := siteAt(t, peers.StartMosquitto(t).Address)
	login := func(password string) string {
		return "send: [plant], username: line1, password_file: " + testbed.File(t, "password", password)
	}
	s.launch(login("wrong"))
	s.near.Log.Await(t, "refused the login")
	equal(t, "the state says why", strings.Contains(s.state().Error, "password_file"), true)
	s.start(login(peers.Password))
	equal(t, "error", s.state().Error, "")
}

func TestTheStateTopicFollowsTheLinkOnBothSides(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		s.start(`send: ["*"], receive: ["*"], remote_prefix: milan, state_topic: site/link`)
		expect := func(state string) {
			t.Helper()
			s.here().awaitRetained("site/link", state)
			s.there().awaitRetained("milan/site/link", state)
		}
		expect("online")
		watching := s.wait(`"message_class":"site.link","where":{".":"offline"},"for":"50ms"`)
		s.down()
		watching.Expect("matched", "offline")
		expect("offline")
		s.up()
		expect("online")
		s.near.Stop()
		equal(t, "after a stop", s.there().retained("milan/site/link"), "offline")
	})
}

func TestNATSIsReachedOver311UnderAnIDWithoutDots(t *testing.T) {
	t.Parallel()
	s := siteAt(t, peers.StartNATS(t, "").Address)
	there := s.there("up/#")
	there.retain("down/state", "old")
	s.launchCutOff("send: [up], receive: [down]")
	follow := s.wait(`"message_class":"down","follow":true`)
	s.up()
	equal(t, "protocol", s.state().Protocol, "3.1.1")
	s.here().awaitRetained("down/state", "old")

	s.down()
	there.retain("down/state", "new")
	s.up()
	follow.Expect("matched", "new")
	there.retain("down/state", "newest")
	follow.Expect("matched", "newest")
	s.here().awaitRetained("down/state", "newest")

	s.here().Publish("up/a b", "NATS hangs up on a space")
	s.here().Publish("up/a", "goes on")
	there.expect("up/a", "goes on")
	equal(t, "set aside", s.state().Queued >= 1 && s.state().Dropped == 0, true)

	s.launch("send: [up], receive: [up.a]")
	s.near.Log.Await(t, `send \(up\) and receive \(up.a\) must not overlap`)
}
