package upstream_test

import (
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// holdFor holds the link, has during happen, and returns once so many seconds
// have passed on the waiter's own clock.
func (l linked) holdFor(t *testing.T, seconds float64, during func()) {
	t.Helper()
	before := l.Waiter().Size().Pending
	l.device.ask("wait", `"ack":true,"message_class":"clock","timeout":%g`, seconds)
	l.device.Expect("armed")
	l.drain(t)
	l.link.Hold()
	during()
	l.device.Expect("timeout") // what the waiter sends still gets through
	equal(t, "waits that are pending", l.Waiter().Size().Pending, before)
}

func TestForIsNotMetWhileTheMessageThatBreaksItIsHeldUp(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "", "")
	l.me.arm(`"id":"for","message_class":"door","where":{".":"open"},"for":"1s"`)
	l.device.Publish("door", "open")
	l.holdFor(t, 1.5, func() { l.device.Publish("door", "shut") })
	l.link.Resume()
	l.awaitCaughtUp(t)
	l.me.cancel("for")
}

func TestSilentIsNotMetWhileAMessageIsHeldUp(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "", "")
	l.me.arm(`"id":"silent","message_class":"sensor","silent":"1s"`)
	l.holdFor(t, 1.5, func() { l.device.Publish("sensor", "alive") })
	l.link.Resume()
	equal(t, "the silence is that after the message", l.me.Expect("matched").Topic, "sensor")
}

func TestSilentIsNotMetByALinkThatHasDied(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "", "data_dir: "+t.TempDir())
	l.me.arm(`"id":"plain","message_class":"sensor","silent":"1s"`)
	l.me.arm(`"id":"durable","durable":true,"message_class":"sensor","silent":"1s"`)
	l.holdFor(t, 1.5, func() {})
	l.link.Down()
	l.link.Resume()
	l.awaitReady(t, false)
	resumed := time.Now()
	l.link.Up()
	l.me.Expect("interrupted")
	equal(t, "gap", l.me.Expect("matched").Gap, true)
	equal(t, "its clock started again", time.Since(resumed) >= time.Second, true)
}

func TestForAndTogetherForgetWhatTheySawBeforeADrop(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "", "data_dir: "+t.TempDir())
	l.me.arm(`"id":"for","durable":true,"message_class":"door","where":{".":"open"},"for":"2s"`)
	l.me.arm(`"id":"together","durable":true,"together":true,` +
		`"all_of":[{"message_class":"door","where":{".":"open"}},{"message_class":"fan"}]`)
	l.device.Publish("door", "open")
	l.holdFor(t, 2.5, func() {
		l.device.burst("door/noise", 1200, 0, 1)
		l.device.Publish("door", "shut") // which is dropped
	})
	l.link.Resume()
	l.log.Await(t, "has dropped messages")
	l.awaitCaughtUp(t)
	l.device.Publish("fan", "on")
	l.awaitCaughtUp(t)
	l.me.cancel("for")
	l.me.cancel("together")
}

// awaitCaughtUp returns once the waiter has had all that was published, and has acted on it.
func (l linked) awaitCaughtUp(t *testing.T) {
	t.Helper()
	testbed.Eventually(t, "a silence is confirmed", func() bool { // a further drop interrupts it
		l.device.ask("wait", `"message_class":"clock","silent":"50ms"`)
		return l.device.Reply().Status == "matched"
	})
}
