package bridge_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestRefusedTopicsStepAsideAndCrossInOrderOnceTheyAreAllowed(t *testing.T) {
	t.Parallel()
	const each = 600 // together more than the window
	hash := testbed.Hash("pw")
	users := func(granted string) string {
		return "users: [{name: site, password_hash: '" + hash + "', publish: [" + granted + "], receive: [a]}]"
	}
	for _, stored := range []bool{false, true} {
		t.Run("stored "+strconv.FormatBool(stored), func(t *testing.T) {
			t.Parallel()
			far := testbed.Start(t, users("a.open"))
			s := siteAt(t, far.Address)
			if stored {
				s.keepData()
			}
			s.start("send: [a], username: site, password_file: " + testbed.File(t, "password", "pw"))
			reader := func(topic string) client {
				c := far.Dial(mqtt.Options{Username: "site", Password: "pw"})
				c.Subscribe(topic, 1)
				return client{c, t}
			}
			open := reader("a/open")
			one := reader("a/1")
			two := reader("a/2")
			here := s.here()
			for i := range each {
				for _, topic := range []string{"a/1", "a/2"} {
					here.Send(here.Packet(mqtt.Message{Topic: topic, Payload: strconv.Itoa(i), QoS: 1}))
				}
			}
			here.Publish("a/open", "goes on")
			open.expect("a/open", "goes on")
			s.await("both are shown", func(b wire.Bridge) bool {
				return len(b.RefusedTopics) == 2 && b.SetAside == 2*each
			})
			state := s.state()
			equal(t, "refused and dropped", [2]int64{state.Refused, state.Dropped}, [2]int64{2, 0})
			s.near.Log.Await(t, `steps aside.*topic=a/1.*not authorized`)
			if stored {
				s.start(s.keys)
				s.await("both step aside again", func(b wire.Bridge) bool { return b.SetAside == 2*each })
			}

			far.Reload(testbed.Config(t, users("a")))
			one.expectUpTo(each)
			two.expectUpTo(each)
			s.await("all has crossed", func(b wire.Bridge) bool { return b.Queued == 0 && len(b.RefusedTopics) == 0 })
		})
	}
}

func TestAMessageOverTheFarLimitStepsAsideWithoutAHangUp(t *testing.T) {
	s := newSite(t, "max_packet_size 1000")
	cloud := s.there("a/#")
	s.start("send: [a]")
	since, here := s.state().Since, s.here()
	here.Publish("a/large", strings.Repeat("x", 2000))
	here.Publish("a/large", "keeps its place")
	here.Publish("a/small", "x")
	cloud.expect("a/small", "x")
	s.near.Log.Await(t, `topic=a/large bytes=2000 reason="packet too large`)
	equal(t, "connected since", s.state().Since, since)
}
