package bridge_test

// This file is what a kill, or an upgrade, leaves to the next run.

import (
	"os"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// startKillable starts the real program, and returns once its bridge is connected.
func (s *site) startKillable() {
	s.keepData()
	s.launchKillable("receive: [a]")
	s.near.Log.Await(s, "a bridge is connected")
}

// kill leaves the link down, and the next run started.
func (s *site) kill() {
	s.near.Stop()
	s.launchCutOff(s.keys)
}

func TestAMessageThatEndedAWaitEndsNoOtherAfterAKill(t *testing.T) {
	const wait = `"message_class":"a.job"`
	eachFar(t, func(_ *testing.T, s *site) {
		s.startKillable()
		first := s.wait(wait)
		s.link.Mute()
		s.there().Publish("a/job", "once")
		first.Expect("matched", "once")
		here := s.here("a/mark")
		s.there().Publish("a/mark", "all of that is done")
		here.Next()
		s.durable(wait)
		s.kill()

		durable, later := s.durable(wait), s.wait(wait)
		s.up()
		s.there().Publish("a/job", "next")
		durable.Expect("matched", "next")
		later.Expect("matched", "next")
	})
}

func TestWhatWasStoredIsNotPublishedAgainAfterAKill(t *testing.T) {
	eachFar(t, func(t *testing.T, s *site) {
		s.startKillable()
		stored := mqtt.Dial(t, s.near.Address, mqtt.Options{ClientID: "reader", Persistent: true})
		stored.Subscribe("a/stored", 1)
		s.link.Mute()
		s.there().Publish("a/passing", "old")
		s.there().Publish("a/stored", "old")
		equal(t, "the message", stored.Next().Payload, "old")
		here := s.here("a/mark")
		s.there().Publish("a/mark", "all of that is done")
		here.Next()
		s.durable(`"message_class":"other"`) // and is on disk
		s.kill()

		here = s.here("a/passing", "a/stored")
		s.up()
		s.there().Publish("a/stored", "next")
		here.expect("a/stored", "next")
	})
}

func TestWhatMayHaveComeBeforeAKillMeetsOnlyOlderWaits(t *testing.T) {
	const wait = `"message_class":"a.job"`
	eachFar(t, func(t *testing.T, s *site) {
		s.startKillable()
		s.durable(wait)
		s.link.Hold()
		watcher := s.there("a/job")
		s.there().Publish("a/job", "on its way")
		watcher.Next()
		s.kill()
		s.link.Resume()

		older, here := s.durable(wait), s.here("a/job")
		younger, youngerDurable := s.wait(wait), s.wait(wait+`,"id":"y","durable":true`)
		s.up()
		older.Expect("matched", "on its way")
		here.expect("a/job", "on its way")
		younger.expectInterrupted(`the bridge "up" may have missed messages: ` +
			"the far broker sent one again that may be from before this service started")
		s.there().Publish("a/job", "next")
		equal(t, "gap", youngerDurable.Expect("matched", "next").Gap, true)
	})
}

// testdata/released is what the release of commit 92d7528 left when it was killed with four
// messages queued for the bridge "up". Every later version must open it, so never write it again.
func TestTheQueueAndFarSessionOfTheReleaseCarryOver(t *testing.T) {
	const bridgeLevel = 0x84
	eachFar(t, func(t *testing.T, s *site) {
		there := s.there()
		there.retain("a/door", "yesterday")
		released := mqtt.Dial(t, s.far, mqtt.Options{Version: bridgeLevel, ClientID: "up", Persistent: true})
		released.Version = 4 // which all later packets have
		released.Subscribe("a/#", 1)
		released.Next()
		released.Disconnect()
		there.Publish("a/order", "queued there")
		there.Subscribe("a/+", 1)
		there.expect("a/door", "yesterday")

		dir := t.TempDir()
		equal(t, "error", os.CopyFS(dir, os.DirFS("testdata/released")), nil)
		s.yaml = "data_dir: " + dir + "\n"
		s.launchCutOff("client_id: up, send: [a], receive: [a]")
		follow := s.wait(`"message_class":"a","follow":true`)
		s.up()

		there.expect("a/event", "first")
		there.expect("a/reading", "at QoS 0")
		there.expect("a/mode", "manual")
		there.expect("a/event", "last")
		there.retain("a/door", "today")
		follow.Expect("matched", "queued there")
		follow.Expect("matched", "today")
		equal(t, "the state there", s.there().retained("a/mode"), "manual")
		equal(t, "sessions lost", s.state().SessionsLost, 0)
	})
}
