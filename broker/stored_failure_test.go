package broker_test

import (
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func (s site) failDisk() { s.disk.SetHook(func(disk.Call) error { return syscall.EIO }) }

func TestAQoS2PublishThatEndedADurableWaitIsNotAcknowledgedWhileTheDiskFails(t *testing.T) {
	s := startSite(t, 5, "")
	in, watcher, pub := s.inbox("a"), s.dial(), s.dial()
	watcher.Subscribe("job", 0)
	in.wait(`"id":"j","durable":true,"message_class":"job"`)
	s.failDisk()
	for _, again := range []bool{false, true} {
		pub.Send(pub.Packet(mqtt.Message{Topic: "job", Payload: "x", QoS: 2, ID: 7, Dup: again}))
		expectEqual(t, "the PUBREC refuses", len(pub.Await(mqtt.Pubrec).Body) > 2, true)
	}
	expectEqual(t, "deliveries", watcher.Sync(), 1)
	s.disk.SetHook(nil)
	in.Expect("matched", "x")
}

func TestAWillIsPublishedWhileTheDiskFails(t *testing.T) {
	s := startSite(t, 5, "")
	s.leaveSubscribed("lwt")
	in, device := s.inbox("a"), s.Dial(mqtt.Options{Will: &mqtt.Message{Topic: "lwt", Payload: "Offline", QoS: 1}})
	in.wait(`"message_class":"lwt"`)
	s.failDisk()
	in.PublishMessage(mqtt.Message{Topic: "so that the failure is known", Payload: "x", QoS: 1, Retain: true})
	device.Close()
	in.Expect("matched", "Offline")
	s.disk.SetHook(nil)
	expectEqual(t, "queued", s.Dial(s.persistent("lwt")).Next().Payload, "Offline")
}
