package broker_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const answersTopic = "attesa/reply/a"

func numberedPublish(n int, class string, qos byte) mqtt.Message {
	payload := fmt.Sprintf(`{"id":"%d","reply_to":%q,"message_class":%q}`, n, answersTopic, class)
	return mqtt.Message{Topic: "attesa/publish", Payload: payload, QoS: qos}
}

// holdSyncs makes each sync take a permit from the channel, until release.
func (s site) holdSyncs() (permits chan<- struct{}, release func()) {
	c := make(chan struct{}, 16)
	s.disk.SetHook(func(call disk.Call) error {
		if call == disk.Sync {
			<-c
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(c) })
	s.t.Cleanup(release)
	return c, release
}

// sendAndCatchUp returns once the broker has handled the messages, whether or not it has acknowledged them.
func (s site) sendAndCatchUp(pub *mqtt.Client, messages ...mqtt.Message) {
	witness := s.dial()
	witness.Subscribe("handled", 0)
	for _, m := range append(messages, mqtt.Message{Topic: "handled"}) {
		pub.Send(pub.Packet(m))
	}
	witness.Next()
}

func TestPublishRequestsAndTheirStoredAnswersShareSyncs(t *testing.T) {
	const requests, syncs = 200, 8
	for qos := range byte(2) {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			s := startSite(t, 5, "data_sync: always")
			s.leaveSubscribed("job")
			s.leaveSubscribed(answersTopic)
			in, pub := s.dial(), s.dial()
			in.Subscribe(answersTopic, 0)
			var all []mqtt.Message
			for n := range requests {
				all = append(all, numberedPublish(n, "job", qos))
			}
			permits, release := s.holdSyncs()
			s.sendAndCatchUp(pub, all...)
			for range syncs {
				permits <- struct{}{}
			}
			for n := range requests {
				expectEqual(t, "the answer", in.Expect("published").ID, strconv.Itoa(n))
			}
			release()
			for range requests * int(qos) {
				pub.Await(mqtt.Puback)
			}
		})
	}
}

func TestAnswersToAClientsPublishRequestsKeepTheirOrder(t *testing.T) {
	s := startSite(t, 5, "data_sync: always")
	s.leaveSubscribed("job")
	in, pub, other := s.dial(), s.dial(), s.dial()
	in.Subscribe(answersTopic, 1)
	_, release := s.holdSyncs()
	s.sendAndCatchUp(pub, numberedPublish(1, "job", 1), numberedPublish(2, "job", 0),
		numberedPublish(3, "unstored", 1), numberedPublish(4, "no.#", 1))
	other.Send(other.Packet(numberedPublish(0, "unstored", 0)))
	expectEqual(t, "another client is not held up", in.Expect("published").ID, "0")
	release()
	for n, status := range []string{"published", "published", "published", "rejected"} {
		expectEqual(t, "the answer", in.Expect(status).ID, strconv.Itoa(n+1))
	}
}

func TestAClientIsNotReadFromWhileTooManyBytesWaitForAnswers(t *testing.T) {
	const mebibytesThatMayWait = 4
	s := startSite(t, 5, "data_sync: always")
	s.leaveSubscribed("job")
	in, pub, copies := s.dial(), s.dial(), s.dial()
	in.Subscribe(answersTopic, 0)
	copies.Subscribe("unstored", 0)
	_, release := s.holdSyncs()
	pub.Send(pub.Packet(numberedPublish(0, "job", 0)))
	for n := range mebibytesThatMayWait {
		large := numberedPublish(n+1, "unstored", 0)
		large.Payload += strings.Repeat(" ", 1<<20)
		pub.Send(pub.Packet(large))
		copies.Next()
	}
	pub.Send(pub.Packet(numberedPublish(mebibytesThatMayWait+1, "unstored", 0)))
	copies.ExpectNothing()
	release()
	for n := range mebibytesThatMayWait + 2 {
		expectEqual(t, "the answer", in.Expect("published").ID, strconv.Itoa(n))
	}
}

func TestAWillOnThePublishTopicDoesNotWaitForItsCopysSync(t *testing.T) {
	s := startSite(t, 5, "data_sync: always")
	s.leaveSubscribed("job")
	will := numberedPublish(1, "job", 1)
	device := s.Dial(mqtt.Options{Version: 5, ClientID: "device", Will: &will})
	copies := s.dial()
	copies.Subscribe("job", 0)
	s.holdSyncs()
	device.Close()
	copies.Next()

	back := s.Dial(mqtt.Options{Version: 5, ClientID: "device"}) // it is let in once the will is done with
	back.Send(back.Packet(mqtt.Message{Topic: "job", Payload: "back"}))
	expectEqual(t, "after the will", copies.Next().Payload, "back")
}

func TestAStopStoresTheAnswerToAWill(t *testing.T) {
	s := startSite(t, 5, "")
	s.leaveSubscribed("job")
	s.leaveSubscribed(answersTopic)
	will := numberedPublish(1, "job", 1)
	s.Dial(mqtt.Options{Version: 5, Will: &will})
	reader := afterStop(s, "").Dial(s.persistent(answersTopic))
	reader.Expect("published")
	reader.ExpectNothing()
}

func TestARefusalStandsThoughItsStoredAnswerCannotBeWritten(t *testing.T) {
	s := startSite(t, 5, "")
	s.leaveSubscribed("job")
	s.leaveSubscribed(answersTopic)
	pub := s.dial()
	s.failDisk()
	pub.PublishMessage(mqtt.Message{Topic: "so that the failure is known", Payload: "x", QoS: 1, Retain: true})
	for _, qos := range []byte{1, 2} {
		expectEqual(t, "the reason",
			pub.PublishMessage(numberedPublish(1, "job", qos)).Code, packets.ErrQuotaExceeded.Code)
	}
	s.disk.SetHook(nil)
}

func TestARequestThatItsClientWillSendAgainIsNotRejectedFirst(t *testing.T) {
	s := startSite(t, 4, "")
	s.leaveSubscribed("job")
	in, pub := s.dial(), s.Dial(s.persistent("writer"))
	in.Subscribe(answersTopic, 0)
	pub.Subscribe(answersTopic, 1)
	s.failDisk()
	s.Dial(mqtt.Options{Version: 5}).PublishMessage(mqtt.Message{
		Topic:   "so that the failure is known",
		Payload: "x",
		QoS:     1,
		Retain:  true,
	})
	pub.Send(pub.Packet(numberedPublish(1, "job", 1)))
	pub.ExpectClosed()
	in.ExpectNothing()
	s.disk.SetHook(nil)
}
