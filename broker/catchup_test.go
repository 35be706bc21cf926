package broker_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// sendBehindTheDisk sends a message that is not read until release, since a durable request is ahead of it.
func (s site) sendBehindTheDisk(m mqtt.Message) (sender *mqtt.Client, release func()) {
	sender = s.dial()
	_, release = s.holdSyncs()
	durable := `{"id":"slow","durable":true,"message_class":"never","reply_to":"attesa/reply/sensor"}`
	sender.Send(sender.Packet(mqtt.Message{Topic: "attesa/wait", Payload: durable}), sender.Packet(m))
	return sender, release
}

func TestNoClockRunsOutWhileTheMessageThatStopsItIsUnread(t *testing.T) {
	s := startSite(t, 5, "")
	me := s.inbox("me")
	sensor, release := s.sendBehindTheDisk(mqtt.Message{Topic: "door", Payload: "shut"})
	me.wait(`"id":"for","message_class":"door","where":{".":"open"},"for":0.01`)
	me.wait(`"id":"silent","message_class":"door","where":{".":"shut"},"silent":0.01`)
	me.Publish("door", "open")
	me.wait(`"id":"clock","message_class":"never","timeout":0.05`)
	expectEqual(t, "the first to end", me.Reply().ID, "clock")
	release()
	expectEqual(t, "the silence is that after the message", me.Expect("matched").Topic, "door")
	sensor.Sync()
	me.Publish("attesa/cancel", me.request(`"id":"for"`))
	me.Expect("cancelled")
}

func TestAClientThatCannotBeReadHoldsClocksOnlyForTheStallTimeout(t *testing.T) {
	s := startSite(t, 5, "limits: {stall_timeout: 50ms}")
	me := s.inbox("me")
	stuck, release := s.sendBehindTheDisk(mqtt.Message{Topic: "other"})
	me.wait(`"message_class":"door","silent":0.01`)
	me.Expect("matched")
	release()
	stuck.ExpectClosed()
}

func TestARetainedLookupTakesNoMemoryForEachFilter(t *testing.T) {
	const messages, filters = 2000, 256
	b := testbed.Start(t, "")
	me := listen(b.Dial(mqtt.Options{}), "me")
	for n := range messages {
		me.Send(me.Packet(mqtt.Message{Topic: fmt.Sprintf("plant/%04d", n), Payload: "ON", Retain: true}))
	}
	me.Sync()
	conditions := strings.Repeat(`,{"message_class":"plant","retained":true}`, filters)[1:]
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	me.wait(`"any_of":[` + conditions + `]`)
	expectEqual(t, "the match", me.Expect("matched").Topic, "plant/0000")
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / (messages * filters); each > 32 {
		t.Errorf("it took %d bytes for each message and filter", each)
	}
}
