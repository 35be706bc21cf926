package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

const firstSegment = "attesa.segment.00000001"

func logSize(t *testing.T, dir string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(dir, firstSegment))
	if err != nil {
		t.Fatal(err)
	}
	return info.Size()
}

func TestAQoS2RequestToPublishIsQueuedOnceWhereverACrashCutsIt(t *testing.T) {
	const shortestRecord = 12
	s := startSite(t, 5, "")
	s.leaveSubscribed("job/#")
	request := mqtt.Message{Topic: "attesa/publish", Payload: `{"message_class":["job.a","job.b"],"value":["x"]}`, QoS: 2, ID: 7}
	pub := s.Dial(s.persistent("writer"))
	before := logSize(t, s.disk.Dir)
	pub.Send(pub.Packet(request))
	pub.Await(mqtt.Pubrec)

	request.Dup = true
	for end := logSize(t, s.disk.Dir); end >= before; end -= shortestRecord {
		dir := s.disk.Copy(t)
		if err := os.Truncate(filepath.Join(dir, firstSegment), end); err != nil {
			t.Fatal(err)
		}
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
