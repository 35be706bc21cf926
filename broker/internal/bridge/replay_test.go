package bridge_test

// This file is retained messages: what is old, what is news, and what both sides end with.

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestAReplayOfAnySizeIsStateAndNoNews(t *testing.T) {
	const topics = 1500 // more than Mosquitto would queue
	eachFar(t, func(t *testing.T, s *site) {
		cloud := s.there()
		for i := range topics {
			cloud.PublishMessage(mqtt.Message{
				Topic:   fmt.Sprint("a/", i),
				Payload: "old",
				QoS:     byte(i % 2),
				Retain:  true,
			})
		}
		cloud.retain("a", "old")
		cloud.retain("b/exact", "old")
		s.launchCutOff(`receive: [a, "b/exact"]`)
		next := s.wait(`"message_class":"*"`)
		s.up()
		s.await("all has come", func(b wire.Bridge) bool { return b.Received == topics+2 })
		equal(t, "the state", s.here().retained("a")+s.here().retained("b/exact"), "oldold")
		cloud.retain("a/0", "new")
		next.Expect("matched", "new")
	})
}

func TestAFollowMissesNoRetainedMessageThroughACutOnASlowLink(t *testing.T) {
	eachFar(t, func(_ *testing.T, s *site) {
		cloud := s.there()
		for i := range 300 {
			cloud.retain(fmt.Sprint("a/old/", i), "old")
		}
		s.start("receive: [a]")
		follow := s.wait(`"message_class":"a","follow":true`)
		s.link.Delay(20 * time.Millisecond)
		s.down()
		s.link.Up()
		sent := 0
		for tick := time.Tick(5 * time.Millisecond); !s.state().Connected || sent%20 > 0; sent++ {
			<-tick
			cloud.retain(fmt.Sprint("a/new/", sent), strconv.Itoa(sent))
		}
		for i := range sent {
			follow.Expect("matched", strconv.Itoa(i))
		}
	})
}

func TestWhatIsRetainedThereDuringARestartIsNewsAndBeatsTheDeadline(t *testing.T) {
	const wait = `"message_class":"a","timeout":"1s"`
	eachFar(t, func(t *testing.T, s *site) {
		s.keepData()
		s.start("receive: [a]")
		reader := mqtt.Options{ClientID: "reader", Persistent: true}
		stored := s.near.Dial(reader)
		stored.Subscribe("a", 1)
		stored.Disconnect()
		s.durable(wait)
		overdue := time.After(time.Second)
		s.near.Stop()

		for i := range 5 {
			s.there().retain("a", strconv.Itoa(i))
		}
		<-overdue
		s.start(s.keys)
		s.durable(wait).Expect("matched", "0")
		client{s.near.Dial(reader), t}.expectUpTo(5)
	})
}

func TestAMessageWhoseAcknowledgementWasLostEndsNoLaterWait(t *testing.T) {
	eachFar(t, func(_ *testing.T, s *site) {
		s.keepData()
		s.start("receive: [a]")
		for _, restart := range []bool{false, true} {
			here := s.here("a")
			s.link.Delay(200 * time.Millisecond)
			s.there().Publish("a", "once")
			here.expect("a", "once")
			s.down()
			s.link.Delay(0)
			if restart {
				s.launch(s.keys)
			}
			later := s.wait(`"message_class":"a"`)
			s.up()
			s.there().Publish("a", "next")
			later.Expect("matched", "next")
		}
	})
}

func TestNothingReturnsOnASessionThatAPlainClientMade(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		plain := mqtt.Dial(t, s.far, mqtt.Options{ClientID: "up", Persistent: true})
		plain.Subscribe("a/#", 1)
		plain.Subscribe("#", 1)
		plain.Disconnect()
		there := s.there("a/ours")
		there.Publish("a/queued", "kept")

		s.launchCutOff("client_id: up, send: [a], receive: [a]")
		here := s.here()
		here.Publish("a/ours", "early")
		follow := s.wait(`"message_class":"a","follow":true`)
		s.up()
		follow.Expect("matched", "kept")
		there.expect("a/ours", "early")
		here.Publish("a/ours", "late")
		follow.Expect("matched", "late")
		there.expect("a/ours", "late")
		there.retain("a/theirs", "end")
		follow.Expect("matched", "end")
		here.awaitRetained("a/theirs", "end")
	})
}

func TestATopicThatBothSidesChangedEndsWithThisSidesValue(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		s.keepData()
		s.start("send: [a], receive: [a]")
		for round, ours := range []string{"manual", "off", ""} {
			s.down()
			here, there := s.here(), s.there()
			here.retain("a/mode", "passing")
			here.retain("a/mode", ours)
			there.retain("a/mode", "auto")
			there.retain("a/other", strconv.Itoa(round))
			if round == 1 {
				s.launch(s.keys)
			}
			subscriber := s.wait(`"message_class":"a.mode"`)
			s.up()
			subscriber.Expect("matched", "auto")
			s.awaitSent()
			equal(t, "here", s.here().retained("a/mode"), ours)
			equal(t, "there", there.retained("a/mode"), ours)
			equal(t, "what only that side changed", s.here().retained("a/other"), strconv.Itoa(round))
		}
	})
}

func TestABrokerThatGrantsOnlyTheExactFilterStillGivesItsState(t *testing.T) {
	t.Parallel()
	far := startMock(t, emqx)
	far.denied = "a/b/#"
	far.publish("a/b", "old", true)
	s := siteAt(t, far.address)
	s.launchCutOff(`receive: ["a/b"]`)
	next := s.wait(`"message_class":"a"`)
	s.up()
	far.replay()
	s.here().awaitRetained("a/b", "old")
	far.publish("a/b", "new", true)
	next.Expect("matched", "new")
	equal(t, "the state", s.here().retained("a/b"), "new")
}

// bridgeFromMosquitto starts one whose own bridge leads over a relay to a new Attesa.
func bridgeFromMosquitto(t *testing.T, more string) *site {
	near := testbed.Start(t, "data_dir: "+t.TempDir())
	link := testbed.NewRelay(t, near.Address)
	link.Down()
	s := newSite(t, "connection c\naddress "+link.Address+"\nrestart_timeout 1\n"+more)
	s.near, s.link = near, link
	return s
}

func TestASlowLinkNeverTurnsTheReplayOfMosquittosBridgeIntoNews(t *testing.T) {
	t.Parallel()
	const topics = 100
	for name, conf := range map[string]string{
		"as it comes":           "topic plant/# both 1",
		"at QoS 0":              "topic plant/# out 0",
		"at QoS 2":              "topic plant/# out 2",
		"over MQTT 5":           "topic plant/# both 1\nbridge_protocol_version mqttv50",
		"without notifications": "topic plant/# out 1\nnotifications false",
	} {
		t.Run(name, func(t *testing.T) {
			s := bridgeFromMosquitto(t, conf)
			there, here := s.there(), s.here("plant/#")
			for i := range topics {
				there.retain(fmt.Sprint("plant/door/", i), "yesterday")
			}
			follow := s.wait(`"message_class":"plant.door","follow":true`)
			s.link.Delay(150 * time.Millisecond)
			s.link.Up()
			for range topics {
				here.Next()
			}
			for tick := time.Tick(50 * time.Millisecond); follow.Sync() == 0; <-tick {
				there.retain("plant/door/7", "today") // the same each time, so that it is news only after the replay
			}
			follow.Expect("matched", "today")
			follow.Publish("plant/door/end", "end")
			for r := follow.Reply(); r.Value[0] != "end"; r = follow.Reply() {
				equal(t, "a match", r.Value[0], "today")
			}
		})
	}
}
