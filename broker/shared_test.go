package broker_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const workers = "$share/workers/t"

func (s scene) join(o mqtt.Options, qos byte) *mqtt.Client {
	c := s.Dial(o)
	c.Subscribe(workers, qos)
	return c
}

// eachKindOfMember runs with members that are clean, that last in memory, and that are stored.
func eachKindOfMember(t *testing.T, test func(t *testing.T, s scene, persistent bool)) {
	t.Run("clean", func(t *testing.T) { test(t, startSite(t, 5, "").scene, false) })
	t.Run("in memory", func(t *testing.T) { test(t, scene{testbed.Start(t, ""), t, 5}, true) })
	t.Run("stored", func(t *testing.T) { test(t, startSite(t, 5, "").scene, true) })
}

func TestWhatAMemberHadNotAcknowledgedGoesToTheOthersInOrder(t *testing.T) {
	eachKindOfMember(t, func(t *testing.T, s scene, persistent bool) {
		dying := s.join(narrow("dying", persistent, 500), 1)
		publishNumbers(s.dial(), 500)
		expectNumbers(t, dying, 500)
		other := s.join(mqtt.Options{Version: 5, ClientID: "other", Persistent: persistent}, 1)
		dying.Close()
		expectNumbers(t, other, 500)
		s.Dial(narrow("dying", persistent, 500)).ExpectNothing()
	})
}

func TestMessagesThatNoMemberHasRoomForGoToTheNextThatHas(t *testing.T) {
	eachKindOfMember(t, func(t *testing.T, s scene, persistent bool) {
		hung := s.join(narrow("hung", persistent, 1), 1)
		publishNumbers(s.dial(), 100)
		expectEqual(t, "its window", hung.Next().Payload, "0")
		late := s.join(mqtt.Options{Version: 4}, 1)
		for n := 1; n < 100; n++ {
			expectEqual(t, "the message", late.Next().Payload, strconv.Itoa(n))
		}
	})
}

func TestAMemberThatHangsLosesItsTurnBeforeItsWindowIsFull(t *testing.T) {
	s := scene{testbed.Start(t, ""), t, 4}
	hung, pub := s.join(mqtt.Options{ManualAck: true}, 1), s.dial()
	pub.Publish("t", "stuck")
	healthy := s.join(mqtt.Options{}, 1)
	for range 20 {
		pub.Publish("t", "x")
		healthy.Next()
		healthy.Sync()
	}
	expectEqual(t, "messages for the hung one", hung.Sync(), 1)
}

func TestAMemberThatNeverAnswersIsDisconnectedAndItsMessageGoesOn(t *testing.T) {
	t.Parallel()
	s := scene{testbed.Start(t, "limits: {stall_timeout: 1s}"), t, 5}
	hung, pub := s.join(narrow("hung", false, 1), 1), s.dial()
	pub.Publish("t", "stuck")
	healthy := s.join(mqtt.Options{}, 1)
	for range 2 { // so that its turn comes
		pub.Publish("t", "next")
		expectEqual(t, "the message", healthy.Next().Payload, "next")
	}
	hung.ExpectClosed()
	expectEqual(t, "the message", healthy.Next().Payload, "stuck")
}

func TestMessagesWaitForTheNextMemberWhileAnyMembersSessionLasts(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		away := s.join(narrow("away", true, 10), 1)
		publishNumbers(s.dial(), 50)
		expectNumbers(t, away, 10)
		next := restart(s, "")
		expectNumbers(t, next.join(mqtt.Options{Version: next.version}, 1), 50)
		next.Dial(narrow("away", true, 10)).ExpectNothing()
	})
}

func TestAGroupEndsWithItsLastMemberAndCountsTheLoss(t *testing.T) {
	s := startSite(t, 5, "")
	s.join(s.persistent("away"), 1).Disconnect()
	publishNumbers(s.dial(), 10)
	s.join(mqtt.Options{Version: 5, ClientID: "away"}, 1).ExpectNothing() // a clean start
	expectEqual(t, "drops", s.Waiter().Stats().Drops[stats.SessionExpired].Load(), 1)
	expectEqual(t, "stored bytes", s.Waiter().Store().QueuedBytes(), 0)
}

func TestAQoS2MessageThatWasSentStaysWithItsSession(t *testing.T) {
	eachKindOfMember(t, func(t *testing.T, s scene, persistent bool) {
		first, pub := s.join(narrow("first", persistent, 1), 2), s.dial()
		for _, payload := range []string{"sent", "unsent"} {
			pub.PublishMessage(mqtt.Message{Topic: "t", Payload: payload, QoS: 2})
		}
		first.Next()
		other := s.join(mqtt.Options{Version: 5}, 2)
		first.Disconnect()
		expectEqual(t, "the other's", other.Next().Payload, "unsent")
		other.ExpectNothing()
		if persistent {
			expectEqual(t, "its own", s.Dial(narrow("first", true, 1)).Next().Payload, "sent")
		}
	})
}

func TestARefusingPubackDiscardsASharedMessage(t *testing.T) {
	eachKindOfMember(t, func(t *testing.T, s scene, persistent bool) {
		first, pub := s.join(narrow("first", persistent, 1), 1), s.dial()
		pub.Publish("t", "refused")
		other := s.join(mqtt.Options{Version: 5}, 1)
		first.Send(mqtt.Packet{
			Type: mqtt.Puback,
			Body: append(mqtt.Uint16(first.Next().ID), packets.ErrUnspecifiedError.Code),
		})
		first.Disconnect()
		pub.Publish("t", "next")
		expectEqual(t, "the other's", other.Next().Payload, "next")
	})
}

func TestAGroupLosesNothingWhileItsMembersComeAndGo(t *testing.T) {
	eachKindOfMember(t, func(t *testing.T, s scene, persistent bool) {
		const messages = 1500
		s.join(s.persistent("keeper"), 1).Disconnect()
		var publishing sync.WaitGroup
		defer publishing.Wait()
		pub := s.dial()
		publishing.Go(func() {
			for n := range messages {
				_ = pub.TrySend(pub.Packet(mqtt.Message{Topic: "t", Payload: strconv.Itoa(n), QoS: 1}))
			}
		})
		done, chance := map[string]bool{}, rand.New(rand.NewPCG(1, 2))
		for round := 0; len(done) < messages; round++ {
			idle := s.join(narrow(fmt.Sprint("idle", round%2), persistent, 20), 1)
			worker := s.join(narrow(fmt.Sprint("worker", round%3), persistent, 50), 1)
			idle.Close()
			for n := chance.IntN(100); n > 0 && len(done) < messages; n-- {
				m := worker.Next()
				expectEqual(t, "done before", done[m.Payload], false)
				done[m.Payload] = true
				worker.Ack(m)
			}
			worker.Disconnect()
		}
	})
}

func TestWhatACleanMemberHadNotAcknowledgedOutlastsTheService(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		s.join(s.persistent("keeper"), 1).Disconnect()
		clean, pub := s.join(narrow("clean", false, 100), 1), s.dial()
		pub.Publish("t", "finished")
		clean.Ack(clean.Next())
		clean.Sync()
		publishNumbers(pub, 50)
		expectNumbers(t, clean, 50)
		keeper := restart(s, "").Dial(s.persistent("keeper"))
		expectNumbers(t, keeper, 50)
		keeper.ExpectNothing()
	})
}

func TestACleanMemberIsServedThoughItsGroupCannotStore(t *testing.T) {
	s := startSite(t, 5, "limits: {max_stored_bytes_per_client: 64KiB}")
	s.join(s.persistent("keeper"), 1).Disconnect()
	clean := s.join(mqtt.Options{}, 1)
	s.dial().Publish("t", strings.Repeat("x", 100<<10))
	expectEqual(t, "its size", len(clean.Next().Payload), 100<<10)
}
