package broker_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// afterPowerCuts runs check on several of the states in which a power cut could leave the site now.
func (s site) afterPowerCuts(check func(scene)) {
	var dirs []string
	for seed := range uint64(2) {
		dirs = append(dirs, s.disk.CutPower(s.t, rand.New(rand.NewPCG(seed, 0))))
	}
	for _, dir := range dirs {
		next := testbed.Start(s.t, fmt.Sprintf("data_dir: %q", dir))
		check(scene{next, s.t, s.version})
		next.Stop()
	}
}

func TestEachAcknowledgementFollowsItsSync(t *testing.T) {
	t.Parallel()
	s := startSite(t, 5, "data_sync: always")
	reader := s.Dial(s.persistent("reader"))
	s.afterPowerCuts(func(next scene) {
		expectEqual(t, "the session", next.Dial(s.persistent("reader")).SessionPresent, true)
	})
	reader.Subscribe("t", 2)
	s.afterPowerCuts(func(next scene) {
		next.dial().Publish("t", "subscribed")
		expectEqual(t, "the message", next.Dial(s.persistent("reader")).Next().Payload, "subscribed")
	})
	reader.Disconnect()
	for qos := byte(1); qos <= 2; qos++ {
		s.dial().PublishMessage(mqtt.Message{Topic: "t", Payload: fmt.Sprint(qos), QoS: qos})
		s.afterPowerCuts(func(next scene) {
			back := next.Dial(s.persistent("reader"))
			for n := range qos {
				expectEqual(t, "the message", back.Next().Payload, fmt.Sprint(n+1))
			}
		})
	}
	s.Dial(mqtt.Options{Version: 5, ClientID: "reader"})
	s.afterPowerCuts(func(next scene) {
		expectEqual(t, "the session after a clean start", next.Dial(s.persistent("reader")).SessionPresent, false)
	})
}

func TestACleanSessionsWaitTouchesNoDisk(t *testing.T) {
	s := startSite(t, 5, "data_sync: always")
	s.failDisk()
	defer s.disk.SetHook(nil)
	in := s.inbox("a")
	in.wait(`"message_class":"t"`)
	s.dial().Publish("t", "x")
	in.Expect("matched", "x")
	in.Disconnect()
	expectEqual(t, "stored bytes", s.Waiter().Store().QueuedBytes(), 0)
	expectEqual(t, "the disk's failure was met", s.Waiter().Store().Err() != nil, false)
}

func TestAFailingDiskConfirmsNoNewStoredSessionOrSubscription(t *testing.T) {
	for _, version := range mqtt.Versions {
		s := startSite(t, version, "")
		s.leaveSubscribed("old")
		s.failDisk()
		_, err := mqtt.TryDial(t, s.Address, s.persistent("new"))
		refusal, _ := errors.AsType[mqtt.Refusal](err)
		expectEqual(t, "the CONNACK", byte(refusal), map[byte]byte{4: 3, 5: 0x88}[version])

		back := s.Dial(s.persistent("old"))
		expectEqual(t, "what it had is confirmed", back.SubscribeWith("old", 1, nil), 1)
		expectEqual(t, "a new one is not", back.SubscribeWith("new", 1, nil), 0x80)
		s.dial().PublishMessage(mqtt.Message{Topic: "new", Payload: "x", QoS: 1})
		back.ExpectNothing()

		s.disk.SetHook(nil)
		expectEqual(t, "the refused session", afterStop(s, "").Dial(s.persistent("new")).SessionPresent, false)
	}
}
