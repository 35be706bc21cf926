package bridge_test

// This file is waits behind a bridge that another broker has made into this one.

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

const absence = "a clock ran out while another broker's bridge, which brings its messages, was away"

// eachInbound runs a test once a bridge from the far broker has brought a first message on "power".
func eachInbound(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	begin := func(t *testing.T, s *site) {
		here := s.here("power")
		s.link.Up()
		s.near.Log.Await(t, "a client connected.*client=inbound")
		s.there().Publish("power", "900")
		here.expect("power", "900")
		test(t, s)
	}
	t.Run("Mosquitto", func(t *testing.T) {
		begin(t, bridgeFromMosquitto(t, "topic power/# out 1\nremote_clientid inbound\nnotification_topic link"))
	})
	t.Run("Attesa", func(t *testing.T) {
		t.Parallel()
		near := testbed.Start(t, "")
		s := siteAt(t, near.Address)
		s.near = near
		s.far = testbed.Start(t, "bridges: [{name: up, url: tcp://"+s.link.Address+
			", client_id: inbound, send: [power], state_topic: link}]").Address
		begin(t, s)
	})
}

func TestNoClockRunsOutWhileAnotherBrokersBridgeIsAway(t *testing.T) {
	eachInbound(t, func(_ *testing.T, s *site) {
		idling, here := s.wait(idle), s.here("power")
		s.link.Hold() // so that no round trip lets the clock run out before the cut
		s.there().Publish("power", "2")
		here.expect("power", "2")
		s.link.Down()
		s.there().Publish("power", "1800")
		idling.expectInterrupted(absence)
		s.wait(`"message_class":"power","silent":"20ms"`).expectInterrupted(absence)

		// The link's own topic is not concerned, nor is one that has since been published here.
		s.wait(`"message_class":"link","where":{".":{"ne":""}},"retained":true,"for":"20ms"`).Expect("matched")
		idling = s.wait(idle)
		here.Publish("power", "3")
		idling.Expect("matched", "3")
	})
}

func TestAWaitIsToldOfARetainedMessageThatMosquittoMayHaveQueued(t *testing.T) {
	s := bridgeFromMosquitto(t, "topic door/# out 1")
	there, here := s.there(), s.here("door/#")
	there.retain("door/1", "shut")
	there.retain("door/2", "shut")
	s.link.Up()
	here.Next()
	here.Next()

	next := s.wait(`"message_class":"door.1"`)
	state := s.wait(`"message_class":"door","where":{".":"open"},"retained":true`)
	durable := s.durable(`"message_class":"door.1"`)
	unchanged, failing := s.wait(`"message_class":"door.2"`), s.wait(`"message_class":"door.1","where":{".":"jammed"}`)
	s.link.Down()
	there.retain("door/1", "open")
	s.link.Up()
	next.expectInterrupted("another broker's bridge has returned with a retained message that may be old or new")
	state.Expect("matched", "open")

	there.Publish("door/1", "jammed")
	there.Publish("door/2", "ajar")
	equal(t, "gap", durable.Expect("matched", "jammed").Gap, true)
	failing.Expect("matched", "jammed")
	unchanged.Expect("matched", "ajar")
}

func TestAClockRunsOutOnlyOnceAnotherBrokersBridgeHasAnswered(t *testing.T) {
	eachInbound(t, func(_ *testing.T, s *site) {
		idling, here := s.wait(idle), s.here("power")
		s.link.Hold() // which lets its messages through, but not what asks it to answer
		s.there().Publish("power", "2")
		here.expect("power", "2")
		s.wait(`"message_class":"local","silent":"600ms"`).Expect("matched")
		idling.ExpectNothing()
		s.link.Resume()
		idling.Expect("matched", "2")
	})
}
