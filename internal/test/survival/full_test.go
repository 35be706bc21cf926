package survival

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// leave makes a stored session that subscribes to filter, and returns what resumes it.
func leave(t testing.TB, address, id, filter string, qos byte) mqtt.Options {
	o := mqtt.Options{ClientID: id, Persistent: true}
	c := mqtt.Dial(t, address, o)
	c.Subscribe(filter, qos)
	c.Disconnect()
	return o
}

func TestAFullDiskRefusesClearlyAndRecoversWhenAQueueIsDrained(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b := startOn(t, d.Dir, "")
	historian, stale := leave(t, b.Address, "historian", "plant/#", 1), leave(t, b.Address, "stale", "alarms", 1)
	p := b.Dial(mqtt.Options{Version: 5})
	p.Publish("alarms", "kept")
	publish := func(n int) mqtt.Ack {
		return p.PublishMessage(mqtt.Message{
			Topic:   "plant/a",
			Payload: fmt.Sprint(n, strings.Repeat(" ", 20_000)),
			QoS:     1,
		})
	}
	const accepted = 100
	for n := range accepted {
		publish(n + 1)
	}
	d.FillUp()
	// it meets that
	p.PublishMessage(mqtt.Message{Topic: "lamp", Payload: strings.Repeat(" ", 1000), QoS: 1, Retain: true})
	if ack := publish(accepted + 1); ack.Code < 0x80 ||
		!strings.Contains(ack.Properties.Text(mqtt.ReasonString), "no space left on device") {
		t.Errorf("after %d messages, got code %#x and %q", accepted, ack.Code, ack.Properties.Text(mqtt.ReasonString))
	}
	b.Log.Await(t, "data_dir cannot be written")

	live := b.Dial(mqtt.Options{})
	live.Subscribe("door", 1)
	p.Publish("door", "open")
	if live.Next().Payload != "open" {
		t.Error("a message that needs no disk was not delivered")
	}

	c := b.Dial(historian)
	for n := 1; n <= accepted; n++ {
		if got := numberOf(c.Next().Payload); got != n {
			t.Fatalf("got message %d, want %d", got, n)
		}
	}
	b.Log.Await(t, "data_dir can be written again")
	p.Publish("alarms", "later")
	b.Stop()
	c = startOn(t, d.Dir, "").Dial(stale)
	if first, second := c.Next().Payload, c.Next().Payload; first != "kept" || second != "later" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestAQueueThatWouldFillTheDiskDoesNotStopAlarms(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	d.SetCapacity(4 << 20)
	b := startOn(t, d.Dir, "")
	leave(t, b.Address, "uplink", "#", 1)
	p := b.Dial(mqtt.Options{Version: 5})
	for range 100 {
		p.Publish("camera", strings.Repeat(" ", 50_000))
	}
	b.Log.Await(t, `queue is full.*client=uplink.*limit="the free space of data_dir"`)
	siren := leave(t, b.Address, "siren", "alarms", 1)
	if ack := p.PublishMessage(mqtt.Message{Topic: "alarms", Payload: "fire", QoS: 1, Retain: true}); ack.Code >= 0x80 {
		t.Errorf("the alarm got code %#x", ack.Code)
	}
	b.Stop()
	if got := startOn(t, d.Dir, "").Dial(siren).Next().Payload; got != "fire" {
		t.Errorf("got %q", got)
	}
}

func TestAQoS2PublishThatAFullDiskRefusedIsNotDeliveredTwice(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b := startOn(t, d.Dir, "")
	historian := leave(t, b.Address, "historian", "plant/#", 2)
	meter := mqtt.Options{ClientID: "meter", Persistent: true}
	live, c := b.Dial(mqtt.Options{}), b.Dial(meter)
	live.Subscribe("plant/#", 2)
	d.SetCapacity(1)
	m := mqtt.Message{Topic: "plant/a", Payload: "once", QoS: 2, ID: 7}
	for range 3 {
		if _, err := c.TryPublish(m); err == nil {
			t.Fatal("it was acknowledged")
		}
		c, m.Dup = b.Dial(meter), true
	}
	d.SetCapacity(0)
	b.Log.Await(t, "data_dir can be written again")
	c.PublishMessage(m)
	c.Publish(lastTopic, "")
	for _, subscriber := range []*mqtt.Client{live, b.Dial(historian)} {
		if first, second := subscriber.Next(), subscriber.Next(); first.Payload != "once" || second.Topic != lastTopic {
			t.Errorf("got %+v and %+v", first, second)
		}
	}
}

func TestAPublishThatChangesNothingStoredTouchesNoDisk(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b := startOn(t, d.Dir, "")
	before, _ := d.Counts()
	c := b.Dial(mqtt.Options{})
	c.Subscribe("door", 2)
	for qos := range byte(3) {
		c.PublishMessage(mqtt.Message{Topic: "door", Payload: "open", QoS: qos})
		c.Next()
	}
	c.Disconnect()
	if after, _ := d.Counts(); after != before {
		t.Errorf("%d bytes were written", after-before)
	}
}

func TestAnOrdinaryWaitOnTheCommandLineTouchesNoDisk(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b, attesa := startOn(t, d.Dir, ""), testbed.Binary(t)
	before, _ := d.Counts()
	broker := "--broker=tcp://" + b.Address
	wait := exec.Command(attesa, "wait", "door", broker, "--", attesa, "publish", "door", "open", broker)
	if status := testbed.Run(t, wait).Wait(); status != 0 {
		t.Fatalf("it exited with %d", status)
	}
	abandoned := testbed.Run(t, exec.Command(attesa, "wait", "door", broker))
	testbed.Eventually(t, "it is armed", func() bool { return b.Waiter().Size().Pending == 1 })
	abandoned.Kill()
	testbed.Eventually(t, "all have left", func() bool { return b.Waiter().Stats().Sessions.Load() == 0 })
	if after, _ := d.Counts(); after != before {
		t.Errorf("%d bytes were written", after-before)
	}
}

func TestTheServiceSetsADamagedStoreAsideIfItMay(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"", strings.Repeat("\x00", 32<<10)} {
		marker := testbed.File(t, "attesa.db", content)
		b := startOn(t, strings.TrimSuffix(marker, "attesa.db"), "on_damaged_data: set_aside")
		b.Log.Await(t, `set aside.*moved_to=\S*damaged-`)
		b.Dial(mqtt.Options{}).PublishMessage(mqtt.Message{Topic: "lamp", Payload: "on", QoS: 1, Retain: true})
	}
}
