package bridge_test

// This file is commands that their senders have given up on.

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// sendLate publishes a command that expires and one under a fence. It returns once both are void.
func (s *site) sendLate() {
	const lock = `{"reply_to":"attesa/reply/lock","lock":"press","lease":"1s"}`
	holder := s.here("attesa/reply/lock")
	holder.Publish("attesa/wait", lock)
	fence := holder.Expect("matched").Fence
	holder.Publish("attesa/publish", fmt.Sprintf(`{"topic":"a/fenced","payload":"late","holding":%d}`, fence))
	sender := s.wait(`"message_class":"answer","timeout":"500ms","publish":{"topic":"a/expiring","payload":"late"}`)
	sender.Expect("timeout")
	holder.Publish("attesa/wait", lock)
	holder.Expect("matched")
}

func TestAnExpiredOrFencedCommandNeverCrosses(t *testing.T) {
	t.Parallel()
	hash := testbed.Hash("pw")
	users := func(granted string) string {
		return "users: [{name: site, password_hash: '" + hash + "', publish: [" + granted + "], receive: [a]}]"
	}
	for name, hinder := range map[string]func(*site, *testbed.Broker){
		"after an outage": func(s *site, _ *testbed.Broker) {
			s.down()
			s.sendLate()
		},
		"after a dead connection": func(s *site, _ *testbed.Broker) {
			s.link.Mute()
			s.sendLate()
			s.down()
		},
		"after a dead connection and a restart": func(s *site, _ *testbed.Broker) {
			s.link.Mute()
			s.sendLate()
			s.down()
			s.launch(s.keys)
		},
		"after a refusal": func(s *site, far *testbed.Broker) {
			far.Reload(testbed.Config(s, users("b")))
			s.sendLate()
			// A retry that left just before the lease ran out must still be refused.
			s.await("both are given up", func(b wire.Bridge) bool { return b.Dropped == 2 })
			far.Reload(testbed.Config(s, users("a")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			far := testbed.Start(t, users("a"))
			there := client{far.Dial(mqtt.Options{Username: "site", Password: "pw"}), t}
			there.Subscribe("a/#", 1)
			s := siteAt(t, far.Address)
			s.keepData()
			s.start("send: [a], username: site, password_file: " + testbed.File(t, "password", "pw"))

			hinder(s, far)
			s.up()
			s.await("both are dropped", func(b wire.Bridge) bool { return b.Queued == 0 && b.Dropped == 2 })
			s.here().Publish("a/fenced", "in time")
			there.expect("a/fenced", "in time")
			s.await("no topic is refused", func(b wire.Bridge) bool { return len(b.RefusedTopics) == 0 })
		})
	}
}
