package waiter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// take asks for a hold, and requires that it comes with this value, if one is given.
func (s station) take(fields string, value ...string) mqtt.Reply {
	s.ask(fields)
	return s.Expect("matched", value...)
}

// use sends a renewal or a release, and returns its status or its error's code.
func (s station) use(op string, held mqtt.Reply) string {
	s.PublishMessage(s.request(op, fmt.Sprintf(`"fence":%d`, held.Fence)))
	r := s.Reply()
	if r.Status == "rejected" {
		return r.Error.Code
	}
	return r.Status
}

// create makes a queue, and leaves no request waiting for it.
func (s station) create(fields string) {
	s.ask(fields + `,"timeout":"1ms"`)
	s.Expect("timeout")
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestLocksAndQueuesNeedADataDir(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	for _, fields := range []string{`"lock":"press"`, `"queue":"q","message_class":"a"`} {
		s.ask(fields)
		s.ExpectRejected("unsupported")
	}
	same(t, "renew", s.use("renew", mqtt.Reply{Fence: 1}), "not_held")
}

func TestAHoldEndsWithItsLeaseAndNotWithItsConnection(t *testing.T) {
	t.Parallel()
	b := startOn(t, t.TempDir(), "")
	first, second := newStation(t, b.Address, "first"), newStation(t, b.Address, "second")
	long := first.take(`"id":"a","lock":"press","lease":"1h","timeout":"1ms"`)
	first.PublishMessage(first.request("cancel", `"id":"a"`))
	first.Disconnect()
	second.ask(`"lock":"press","timeout":"1ms"`)
	second.Expect("timeout")
	same(t, "release", second.use("release", long), "done")

	short := second.take(`"lock":"press","lease":"20ms"`)
	second.take(`"lock":"press"`)
	same(t, "renew", second.use("renew", short), "not_held")
}

func TestARequestWhoseSenderIsOfflineIsPassedOver(t *testing.T) {
	b := startOn(t, t.TempDir(), "")
	holder, stays := newStation(t, b.Address, "holder"), newStation(t, b.Address, "stays")
	options := mqtt.Options{Version: 5, ClientID: "leaves", Persistent: true}
	leaves := stationWith(t, b.Address, options)
	held := holder.take(`"lock":"press"`)
	leaves.ask(`"lock":"press"`)
	stays.ask(`"lock":"press"`)
	leaves.Disconnect()
	holder.use("release", held)
	holder.use("release", stays.Expect("matched"))
	stationWith(t, b.Address, options).Expect("matched")
}

func TestHoldsAndAcknowledgedJobsSurviveAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := serveOn(t, dir)
	s := newStation(t, server.Address, "gw")
	lock := s.take(`"id":"press","lock":"press","lease":"1h"`)
	s.create(`"queue":"q","message_class":"order","where":{"n":{"gt":0}},"select":["n"]`)
	for n := range 4 {
		s.Publish("order", fmt.Sprintf(`{"n":%d}`, n))
	}
	s.use("release", s.take(`"queue":"q"`, "1"))
	job := s.take(`"id":"job","queue":"q","lease":"1h"`, "2")
	server.Kill()

	server = serveOn(t, dir)
	s = newStation(t, server.Address, "gw")
	same(t, "the lock's fence", s.take(`"id":"press","lock":"press"`).Fence, lock.Fence)
	same(t, "the job's fence", s.take(`"id":"job","queue":"q"`, "2").Fence, job.Fence)
	last := s.take(fmt.Sprintf(`"queue":"q","timeout":"1ms","release":%d`, job.Fence), "3")
	same(t, "the fence rises", last.Fence > job.Fence, true)
	s.use("release", last)
	same(t, "a clean stop", server.Stop(), 0)

	s = newStation(t, serveOn(t, dir).Address, "gw")
	s.Publish("order", `{"n":4}`)
	next := s.take(`"queue":"q"`, "4")
	same(t, "seq", next.Seq, 4)
	same(t, "gap", next.Gap, false)
}

func TestARestartedWorkerGetsItsJobBack(t *testing.T) {
	b := startOn(t, t.TempDir(), "")
	before, after := newStation(t, b.Address, "before"), newStation(t, b.Address, "after")
	before.ask(`"queue":"q","message_class":"order","worker":"w"`)
	after.ask(`"queue":"q","worker":"w"`)
	before.Expect("cancelled")
	before.Publish("order", "1")
	before.Publish("order", "2")
	held := after.Expect("matched", "1")
	same(t, "attempt", before.take(`"queue":"q","worker":"w"`, "1").Attempt, 2)
	same(t, "release", after.use("release", held), "not_held")
}

func TestAQueueTakesNothingFromOtherWaitsAndCollectsClocks(t *testing.T) {
	t.Parallel()
	s := newStation(t, startOn(t, t.TempDir(), "").Address, "gw")
	s.create(`"queue":"q","any_of":[{"name":"ajar","message_class":"door","where":{".":"open"},"for":"10ms"}]`)
	s.ask(`"message_class":"door"`)
	s.Publish("door", "open")
	same(t, "the other wait's fence", s.Expect("matched", "open").Fence, 0)
	same(t, "condition", s.take(`"queue":"q"`, "open").Condition, "ajar")
}

func TestAFullQueueDropsMatchesAndTheNextJobSaysGap(t *testing.T) {
	b := startOn(t, t.TempDir(), "limits: {max_stored_bytes_per_client: 1KiB}")
	s, large := newStation(t, b.Address, "gw"), strings.Repeat("x", 600)
	s.create(`"queue":"q","message_class":"order"`)
	s.Publish("order", large)
	s.Publish("order", large)
	s.Publish("order", "small")
	same(t, "the first job's gap", s.take(`"queue":"q"`, large).Gap, false)
	same(t, "the next job's gap", s.take(`"queue":"q"`, "small").Gap, true)
	b.Log.Await(t, "dropped a match.*max_stored_bytes_per_client")
}

func TestGrantsAreJudgedWhenAJobGoesOutAndARemovedUserLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	users := func(ann string) string { return "users:\n" + stationUser("bob", `"*"`, `"*"`) + ann }
	b := startOn(t, dir, users(stationUser("ann", "press", "press, order")))
	reload := func(ann string) {
		b.Reload(testbed.Config(t, fmt.Sprintf("data_dir: %q\n%s", dir, users(ann))))
	}
	ann, bob := newStation(t, b.Address, "ann"), newStation(t, b.Address, "bob")
	ann.ask(`"lock":"order"`)
	ann.ExpectRejected("not_authorized")
	lock := ann.take(`"lock":"press","lease":"1h"`)
	same(t, "another user's release", bob.use("release", lock), "not_held")
	ann.create(`"queue":"q","message_class":"order"`)
	for _, topic := range []string{"order/secret", "order/public", "order/public"} {
		bob.Publish(topic, topic)
	}
	bob.ask(`"queue":"q"`)
	bob.ExpectRejected("bad_request")
	bob.PublishMessage(bob.request("cancel", `"queue":"q","user":"ann"`))
	bob.ExpectRejected("not_authorized")

	reload(stationUser("ann", "press", "press, order.public"))
	ann = newStation(t, b.Address, "ann")
	same(t, "gap", ann.take(`"queue":"q"`, "order/public").Gap, true)

	reload(stationUser("ann", "press", "press"))
	ann = newStation(t, b.Address, "ann")
	ann.ask(`"queue":"q"`)
	ann.ExpectRejected("not_authorized")
	why := ann.answer("list", `"queue":"q"`).Get("waits.0.reason").Str
	same(t, why, strings.HasPrefix(why, "it collects nothing"), true)

	reload("")
	reload(stationUser("ann", "press", "press, order"))
	ann, bob = newStation(t, b.Address, "ann"), newStation(t, b.Address, "bob")
	ann.ask(`"queue":"q"`)
	ann.ExpectRejected("bad_request")
	same(t, "the predecessor's fence", ann.use("renew", lock), "not_held")
	bob.ask(`"lock":"press","timeout":"1ms"`) // its holder may still be acting
	bob.Expect("timeout")
}

func TestListAndExplainShowHoldsQueuesAndRequests(t *testing.T) {
	s := newStation(t, startOn(t, t.TempDir(), "").Address, "gw")
	s.create(`"queue":"q","message_class":"order"`)
	s.Publish("order", "1")
	s.Publish("order", "2")
	s.take(`"queue":"q","worker":"w"`)
	lock := s.take(`"lock":"press"`)
	s.ask(`"lock":"press"`)

	page := s.answer("list", `"message_class":"order"`)
	for path, want := range map[string]string{
		"waits.0.mode": `"queue"`, "waits.0.queue": `"q"`, "waits.0.jobs": "2", "waits.1": "",
		"holds.0.worker": `"w"`, "holds.0.seq": "1", "holds.1": "",
	} {
		same(t, path, page.Get(path).Raw, want)
	}
	same(t, "by name", s.answer("list", `"queue":"q"`).Get("holds.#").Int(), 1)
	same(t, "by another name", s.answer("list", `"queue":"r"`).Get("waits").Raw, "[]")
	page = s.answer("list", `"message_class":"press","limit":1`)
	same(t, "reason", page.Get("waits.0.reason").Str, "the lock is held")
	page = s.answer("list", `"message_class":"press","cursor":`+page.Get("next").Raw)
	same(t, "fence", page.Get("holds.0.fence").Int(), lock.Fence)

	found := s.answer("explain", `"topic":"order"`).Get("matches.0")
	same(t, "effect", found.Get("effect").Str+" "+found.Get("queue").Str, "queues q")
}

// BenchmarkQueuedJobs reports what the heap has grown by once b.N jobs are queued.
func BenchmarkQueuedJobs(b *testing.B) {
	s := newStation(b, startOn(b, b.TempDir(), "").Address, "gw")
	s.create(`"queue":"q","message_class":"order"`)
	runtime.GC()
	before := liveBytes()
	for sent := 0; sent < b.N; sent += 500 {
		var burst []mqtt.Packet
		for i := range 499 {
			burst = append(burst, s.Packet(mqtt.Message{Topic: "order", Payload: strconv.Itoa(sent + i)}))
		}
		s.Send(burst...)
		s.Publish("order", "last")
	}
	s.take(`"queue":"q"`, "0")
	b.ReportMetric(float64(liveBytes()-before), "heap-bytes")
}

func TestARestoredStoreTrustsNoHoldAndGivesNoneForAWhile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	before := s.take(`"lock":"press","lease":"1h"`)
	b.Stop()
	if err := os.WriteFile(filepath.Join(dir, "attesa.restored"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 { // a restart does not end the pause
		b = startOn(t, dir, "")
		s = newStation(t, b.Address, "gw")
		same(t, "renew", s.use("renew", before), "not_held")
		why := s.answer("wait", `"lock":"saw","timeout":"1ms","explain":true`).Get("reason").Str
		same(t, why, strings.Contains(why, "no hold is given for another"), true)
		b.Stop()
	}
}

func TestConcurrentWorkersGetEachJobOnce(t *testing.T) {
	t.Parallel()
	const workers, each = 4, 50
	b := startOn(t, t.TempDir(), "")
	newStation(t, b.Address, "gw").create(`"queue":"q","message_class":"order"`)
	var (
		all  sync.WaitGroup
		seen sync.Map
	)
	for i := range workers {
		device, worker := newStation(t, b.Address, fmt.Sprint("d", i)), newStation(t, b.Address, fmt.Sprint("w", i))
		all.Go(func() {
			for n := range each {
				device.PublishMessage(mqtt.Message{Topic: "order", Payload: fmt.Sprint(i, ":", n), QoS: 2})
			}
		})
		all.Go(func() {
			job := mqtt.Reply{Fence: 1}
			for range each {
				job = worker.take(fmt.Sprintf(`"queue":"q","lease":"1h","release":%d`, job.Fence))
				if _, twice := seen.LoadOrStore(job.Value[0], true); twice {
					t.Errorf("%s came twice", job.Value)
				}
			}
			worker.use("release", job)
		})
	}
	all.Wait()
	size := b.Waiter().Size()
	same(t, "what is left", size.Jobs+size.Holds, 0)
}
