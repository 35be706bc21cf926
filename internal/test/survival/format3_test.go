package survival

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// testdata/format3 is what a crash left of the site in format3_write_test.go. Every later
// version must open it, so once it is released never write it again. The tests of
// broker/internal/saved read its bridge's state, and internal/store has a mended log of this format.
const format3Fixture = "testdata/format3"

// forAges keeps what is in the fixture from expiring.
const forAges = "limits: {session_expiry: 33000d}\nwaiter: {result_ttl: 33000d}\n"

// bridgesTo names a bridge whose link had broken, and one that was connected at the crash.
func bridgesTo(broken, live *testbed.Broker) string {
	return fmt.Sprintf(`bridges:
  - {name: broken, client_id: broken, url: "tcp://%s", state_topic: link/broken, receive: [orders], send: [alarms]}
  - {name: live, client_id: live, url: "tcp://%s", state_topic: link/live, receive: [prices]}
`, broken.Address, live.Address)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func payloadsOf(c *mqtt.Client, count int) (payloads []string) {
	for range count {
		payloads = append(payloads, c.Next().Payload)
	}
	c.ExpectNothing()
	return payloads
}

func TestADirectoryOfFormat3StillOpens(t *testing.T) {
	t.Parallel()
	far := testbed.Start(t, "")
	cloud := far.Dial(mqtt.Options{})
	cloud.Subscribe("alarms", 1)
	b := startOn(t, copyOf(t, format3Fixture), forAges+bridgesTo(far, far))
	equal(t, "damage", b.Waiter().Service("").Damage, nil)
	equal(t, "the bridge's queue", cloud.Next().Payload, "fire")

	// One had been given back, one was with a stored member, one with a clean one, and one with none.
	shared := payloadsOf(b.Dial(lasting("keeper")), 4)
	slices.Sort(shared)
	equal(t, "the group's messages", fmt.Sprint(shared), "[fresh given lent returned]")

	// Of the device's commands one has expired, one lost its hold, and the last had yet to be sent.
	device := b.Dial(lasting("device"))
	lasts := device.Next()
	equal(t, "the command", lasts.Payload, "lasts")
	equal(t, "it expires", lasts.Properties[mqtt.MessageExpiry] != nil, true)
	equal(t, "further commands", fmt.Sprint(payloadsOf(device, 2)), "[held unsent]")
	equal(t, "expired", b.Waiter().Stats().Drops[stats.MessageExpired].Load(), 1)
	equal(t, "recalled", b.Waiter().Stats().Drops[stats.LeaseRanOut].Load(), 1)

	w := newWorker(b)
	equal(t, "the wait that sent it", w.ask("wait", sendingWait).Resumed, true)
	equal(t, "the wait that damage took", w.ask("wait", lostWait).Status, "interrupted")
	equal(t, "the outcome", fmt.Sprint(w.ask("wait", collectedWait).Value), "[yes]")
	device.ExpectNothing()

	equal(t, "another's turn at the lock", w.ask("wait", `"lock":"press","timeout":"1ms"`).Status, "timeout")
	lock := w.ask("wait", pressLock)
	equal(t, "the lock", w.ask("release", `"fence":%d`, lock.Fence).Status, "done")
	held := w.ask("wait", heldJob)
	equal(t, "the held job", fmt.Sprint(held.Value, held.Attempt), "[held] 1")
	attempts := map[string]int{}
	for range 2 {
		job := w.ask("wait", `"queue":"q"`)
		attempts[job.Value[0]] = job.Attempt
		equal(t, "the fence rises", job.Fence > max(lock.Fence, held.Fence), true)
	}
	equal(t, "the attempts", maps.Equal(attempts, map[string]int{"failed": 2, "waiting": 1}), true)
	equal(t, "a further job", w.ask("wait", `"queue":"q","timeout":"1ms"`).Status, "timeout")
}

func TestADirectoryOfFormat3StillSaysWhichOutcomeWasRead(t *testing.T) {
	t.Parallel()
	s, contents, err := store.Open(copyOf(t, format3Fixture), store.Options{})
	must(t, err)
	read := map[string]bool{}
	for _, wait := range contents.Waits {
		read[wait.ID] = wait.Read
	}
	equal(t, "read", fmt.Sprint(read), "map[collected:true lost:false sending:false]")
	must(t, s.Close())
}
