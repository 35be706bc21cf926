package broker_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestNoAnswerOvertakesOneThatEndedADurableWait(t *testing.T) {
	s := startSite(t, 5, "")
	waiting, in, pub := s.inbox("b"), s.dial(), s.dial()
	waiting.wait(`"id":"j","durable":true,"message_class":"job"`)
	in.Subscribe(answersTopic, 0)
	_, release := s.holdSyncs()
	s.sendAndCatchUp(pub, numberedPublish(1, "job", 0), numberedPublish(2, "other", 0), numberedPublish(3, "no.#", 0))
	in.ExpectNothing()
	release()
	for n, status := range []string{"published", "published", "rejected"} {
		expectEqual(t, "the answer", in.Expect(status).ID, strconv.Itoa(n+1))
	}
}

func TestAQoS2RequestToPublishIsAnsweredOnceWhereverACrashCutsIt(t *testing.T) {
	const shortestRecord = 12
	for class, status := range map[string]string{"job": "published", "no.#": "rejected"} {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, 5, "")
			s.leaveSubscribed(answersTopic)
			request := numberedPublish(1, class, 2)
			request.ID = 7
			pub := s.Dial(s.persistent("writer"))
			before := logSize(t, s.disk.Dir)
			pub.Send(pub.Packet(request))
			pub.Await(mqtt.Pubrec)

			request.Dup = true
			for end := logSize(t, s.disk.Dir); end >= before; end -= 2 * shortestRecord {
				dir := cutLog(t, s.disk, end)
				next := testbed.Start(t, fmt.Sprintf("data_dir: %q", dir))
				pub = next.Dial(s.persistent("writer"))
				pub.Send(pub.Packet(request))
				pub.Await(mqtt.Pubrec)
				reader := next.Dial(s.persistent(answersTopic))
				expectEqual(t, "the answer", reader.Expect(status).ID, "1")
				reader.ExpectNothing()
				next.Stop()
			}
		})
	}
}

func TestAPublishThatStoresNothingDoesNotShareAnothersFailedWrite(t *testing.T) {
	const rounds, inFlight = 40, 100
	s := startSite(t, 5, "")
	s.leaveSubscribed(answersTopic)
	in, pub, other := s.inbox("b"), s.dial(), s.dial()
	in.wait(`"message_class":"never"`) // so that every message is shown to the waiter
	s.failDisk()
	defer s.disk.SetHook(nil)

	var storing sync.WaitGroup
	defer storing.Wait()
	storing.Go(func() {
		for n := range rounds * inFlight {
			_ = other.TrySend(other.Packet(numberedPublish(n, "unstored", 0))) // its answer is stored
		}
	})
	for range rounds {
		var window []mqtt.Packet
		for range inFlight {
			window = append(window, pub.Packet(mqtt.Message{Topic: "reading", Payload: "1", QoS: 1}))
		}
		pub.Send(window...)
		for range inFlight {
			if ack := pub.Await(mqtt.Puback).Body; len(ack) > 2 && ack[2] >= 0x80 {
				t.Fatalf("a publish that stored nothing was refused with %q", ack[2:])
			}
		}
	}
}
