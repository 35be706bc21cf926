package broker_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// narrow returns options for a client that acknowledges for itself, and is sent that many messages at a time.
func narrow(id string, persistent bool, window uint16) mqtt.Options {
	return mqtt.Options{
		Version: 5, ClientID: id, Persistent: persistent, ManualAck: true,
		Properties: mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(window)},
	}
}

func TestAReaderLosesNothingToAPublisherThatIgnoresItsAcknowledgements(t *testing.T) {
	const messages, limits = 2000, "limits: {max_queued_bytes_per_client: 256KiB, max_stored_bytes_per_client: 256KiB}"
	padding := strings.Repeat(" ", 1000)
	for name, filter := range map[string]string{"clean": "t", "stored": "t", "group": "$share/g/t"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, 5, limits)
			reader, pub := s.Dial(narrow("reader", name == "stored", 1)), s.Dial(mqtt.Options{})
			reader.Subscribe(filter, 1)
			var all []mqtt.Packet
			for n := range messages {
				all = append(all, pub.Packet(mqtt.Message{Topic: "t", Payload: fmt.Sprint(n, padding), QoS: 1}))
			}
			var publishing sync.WaitGroup
			defer publishing.Wait()
			publishing.Go(func() { _ = pub.TrySend(all...) })
			for n := range messages {
				m := reader.Next()
				expectEqual(t, "the message", strings.TrimSpace(m.Payload), strconv.Itoa(n))
				reader.Ack(m)
			}
		})
	}
}

func retainMany(pub *mqtt.Client, count int) {
	var all []mqtt.Packet
	for n := range count {
		m := mqtt.Message{Topic: fmt.Sprintf("r/%05d", n), Payload: "old", QoS: byte(n % 2), Retain: true}
		all = append(all, pub.Packet(m))
	}
	pub.Send(all...)
	for range count / 2 {
		pub.Await(mqtt.Puback)
	}
}

func TestSeveralSubscribersAllGetMoreRetainedMessagesThanTheQueuesHold(t *testing.T) {
	t.Parallel()
	const retained = 8000
	s := scene{testbed.Start(t, "limits: {memory: 128MiB, max_queued_bytes: 2MiB}"), t, 5}
	retainMany(s.dial(), retained)
	var readers []*mqtt.Client
	for n := range 4 {
		readers = append(readers, s.dial())
		readers[n].Subscribe("#", byte(n%2))
	}
	for _, reader := range readers {
		for n := range retained {
			expectEqual(t, "the topic", reader.Next().Topic, fmt.Sprintf("r/%05d", n))
		}
		reader.ExpectNothing()
	}
}

func TestWhatIsPublishedDuringAReplayFollowsItAndIsNeverOvertaken(t *testing.T) {
	const retained, last = 600, "r/00599"
	s := scene{testbed.Start(t, ""), t, 5}
	pub, reader := s.dial(), s.Dial(narrow("reader", false, 1))
	retainMany(pub, retained)
	reader.Subscribe("#", 1)
	reader.Sync()
	for _, value := range []string{"newer", "newest"} {
		pub.PublishMessage(mqtt.Message{Topic: last, Payload: value, QoS: 1, Retain: true})
	}
	for n := range retained + 1 {
		m := reader.Next()
		reader.Ack(m)
		want := fmt.Sprintf("r/%05d old true", n)
		if n >= retained-1 {
			want = last + []string{" newer false", " newest false"}[n-retained+1]
		}
		expectEqual(t, "the message", fmt.Sprint(m.Topic, " ", m.Payload, " ", m.Retain), want)
	}
	reader.ExpectNothing()
}

func TestAStoredSessionGetsEachRetainedMessageOnceWhateverItsQoS(t *testing.T) {
	const retained = 2000
	s := startSite(t, 5, "")
	retainMany(s.dial(), retained)
	reader := s.Dial(s.persistent("reader"))
	reader.Subscribe("#", 1)
	topics := map[string]bool{}
	for range retained {
		topics[reader.Next().Topic] = true
	}
	expectEqual(t, "topics", len(topics), retained)
	reader.ExpectNothing()
}
