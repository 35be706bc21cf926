package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const firstSegment = "attesa.segment.00000001"

// cutLog returns the store as a crash would have left it when its log had this size.
func cutLog(t *testing.T, d *disk.Disk, size int64) (dir string) {
	t.Helper()
	dir = d.Copy(t)
	for name, size := range map[string]int64{firstSegment: size, "attesa.outline.00000001": 0} {
		if err := os.Truncate(filepath.Join(dir, name), size); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func logSize(t *testing.T, dir string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(dir, firstSegment))
	if err != nil {
		t.Fatal(err)
	}
	return info.Size()
}

func TestAQoS2RequestToPublishIsQueuedOnceWhereverACrashCutsIt(t *testing.T) {
	t.Parallel()
	const shortestRecord = 12
	s := startSite(t, 5, "")
	s.leaveSubscribed("job/#")
	request := mqtt.Message{
		Topic:   "attesa/publish",
		Payload: `{"message_class":["job.a","job.b"],"value":["x"]}`,
		QoS:     2,
		ID:      7,
	}
	pub := s.Dial(s.persistent("writer"))
	before := logSize(t, s.disk.Dir)
	pub.Send(pub.Packet(request))
	pub.Await(mqtt.Pubrec)

	request.Dup = true
	for end := logSize(t, s.disk.Dir); end >= before; end -= shortestRecord {
		dir := cutLog(t, s.disk, end)
		next := testbed.Start(t, fmt.Sprintf("data_dir: %q", dir))
		pub = next.Dial(s.persistent("writer"))
		pub.Send(pub.Packet(request))
		pub.Await(mqtt.Pubrec)
		historian := next.Dial(s.persistent("job/#"))
		expectEqual(t, "the copies", historian.Next().Topic+" "+historian.Next().Topic, "job/a job/b")
		historian.ExpectNothing()
		next.Stop()
	}
}

func TestAStopsWillOnThePublishTopicIsLikeAnyOtherOfAStop(t *testing.T) {
	for name, restart := range map[string]restart{"stop": afterStop, "crash": afterCrash} {
		t.Run(name, func(t *testing.T) {
			const durable = `"id":"dead","durable":true,"ack":true,"message_class":"gone"`
			s := startSite(t, 5, "")
			s.leaveSubscribed("gone")
			device := s.persistent("device")
			device.Will = &mqtt.Message{
				Topic: "attesa/publish", Payload: `{"message_class":"gone","value":["7"]}`, QoS: 1,
				Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(600)},
			}
			s.Dial(device)
			s.inbox("a").wait(durable)

			next := restart(s, "")
			ordinary := next.inbox("b")
			ordinary.wait(`"message_class":"gone"`)
			next.Dial(mqtt.Options{Version: 5, ClientID: "device"}) // a clean start ends the session, and so the delay
			ordinary.Expect("matched", "7")
			expectEqual(t, "queued", next.Dial(s.persistent("gone")).Next().Topic, "gone")
			in := next.inbox("a")
			in.wait(durable)
			in.Expect("armed")
			in.ExpectNothing()
		})
	}
}

const publishJob = `"message_class":"job","value":["x"]`

func TestAPublishRequestIsAnsweredOnlyOnceItsCopiesAreWritten(t *testing.T) {
	for name, publish := range map[string]func(site){
		"over MQTT": func(s site) {
			in := s.inbox("a")
			s.failDisk()
			in.Send(in.Packet(mqtt.Message{Topic: "attesa/publish", Payload: in.request(publishJob)}))
			in.Expect("interrupted")
		},
		"through the Go client, ending a durable wait too": func(s site) {
			s.inbox("a").wait(`"id":"j","durable":true,"message_class":"job"`)
			c, err := client.Connect(s.t.Context(), client.Options{Broker: s.Address})
			if err != nil {
				s.t.Fatal(err)
			}
			defer c.Close()
			s.failDisk()
			_, err = c.Publish(s.t.Context(), client.Message{Classes: []string{"job"}})
			expectEqual(s.t, "it may have been published", errors.Is(err, client.ErrInterrupted), true)
			expectEqual(s.t, "the cause is named", strings.Contains(fmt.Sprint(err), "data_dir"), true)
		},
		"as HTTP calls it": func(s site) {
			s.failDisk()
			_, err := s.Waiter().Call(s.Waiter().NewClient("", ""),
				link.Request{Op: wire.OpPublish, Payload: []byte("{" + publishJob + "}")})
			expectEqual(s.t, "the failure", fmt.Sprint(err), syscall.EIO.Error())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, 5, "")
			s.leaveSubscribed("job")
			s.dial().PublishMessage(mqtt.Message{
				Topic:   "so that all else is written",
				Payload: "x",
				QoS:     1,
				Retain:  true,
			})
			publish(s)
			s.disk.SetHook(nil)
			expectEqual(t, "queued", s.Dial(s.persistent("job")).Next().Topic, "job")
		})
	}
}

func TestAFailingDiskRefusesAPublishRequestThatWouldHaveToBeStored(t *testing.T) {
	s := startSite(t, 5, "")
	s.leaveSubscribed("job")
	in := s.inbox("a")
	asker := s.inbox("b")
	old := s.Dial(mqtt.Options{Version: 4})
	device := s.Dial(mqtt.Options{
		Will: &mqtt.Message{Topic: "attesa/publish", Payload: `{"message_class":"job","value":["will"]}`, QoS: 1},
	})
	in.wait(`"message_class":"job"`)
	s.failDisk()
	in.PublishMessage(mqtt.Message{Topic: "so that the failure is known", Payload: "x", QoS: 1, Retain: true})

	request := mqtt.Message{Topic: "attesa/publish", Payload: "{" + publishJob + "}", QoS: 1}
	expectEqual(t, "MQTT 5 is told", asker.PublishMessage(request).Code, packets.ErrQuotaExceeded.Code)
	old.Send(old.Packet(request))
	old.ExpectClosed()
	request.Payload = asker.request(publishJob)
	expectEqual(t, "also with a reply_to", asker.PublishMessage(request).Code, packets.ErrQuotaExceeded.Code)
	asker.ExpectRejected("limit")
	old, request.QoS = s.Dial(mqtt.Options{Version: 4}), 2
	old.Send(old.Packet(request))
	old.ExpectClosed()
	asker.Publish("attesa/publish", asker.request(`"message_class":"unstored"`))
	asker.Expect("published") // and no "rejected" before it, for what will be sent again

	device.Close() // a will cannot be sent again, so it goes through
	in.Expect("matched", "will")
	s.disk.SetHook(nil)
	historian := s.Dial(s.persistent("job"))
	expectEqual(t, "only the will is queued", strings.Contains(historian.Next().Payload, "will"), true)
}

func TestEachCopyCountsAgainstAStoredQueuesLimit(t *testing.T) {
	s := startSite(t, 5, "limits: {max_stored_bytes_per_client: 10KiB}")
	s.leaveSubscribed("job/#")
	pub := s.dial()
	pub.Publish("attesa/publish", fmt.Sprintf(`{"message_class":["job.a","job.b","job.c"],"value":[%q]}`,
		strings.Repeat("x", 4000)))
	pub.Publish("job/end", "")
	historian := s.Dial(s.persistent("job/#"))
	for _, topic := range []string{"job/a", "job/b", "job/end"} {
		expectEqual(t, "queued", historian.Next().Topic, topic)
	}
}

func TestAnAcknowledgedPublishRequestHasItsAnswerWrittenWithoutWaitingForASync(t *testing.T) {
	s := startSite(t, 5, "data_sync: 1s")
	s.leaveSubscribed("job")
	s.leaveSubscribed("attesa/reply/a")
	pub, in := s.dial(), s.inbox("b")
	syncing, synced := make(chan struct{}), make(chan struct{})
	defer close(synced)
	noteSyncing := sync.OnceFunc(func() { close(syncing) })
	s.disk.SetHook(func(call disk.Call) error {
		if call == disk.Sync {
			noteSyncing()
			<-synced
		}
		return nil
	})
	in.Send(in.Packet(mqtt.Message{
		Topic:   "attesa/wait",
		Payload: in.request(`"id":"j","durable":true,"message_class":"other"`),
	}))
	<-syncing

	pub.Publish("attesa/publish", `{"reply_to":"attesa/reply/a",`+publishJob+`}`)
	afterCrash(s, "").Dial(s.persistent("attesa/reply/a")).Expect("published")
}
