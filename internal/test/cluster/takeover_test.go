package cluster

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

const takeJob = `"queue":"labels","message_class":"plant.job","lease":"1m"`

func TestTheNextWaiterHasEveryWaitOutcomeHoldAndJob(t *testing.T) {
	n := startNode(t)
	first, r := n.serve(), n.requester("r")
	r.durable("pending", "plant.later").Expect("armed")
	r.durable("ended", "plant.now").Expect("armed")
	const retained = `"id":"retained","message_class":"plant.mode","retained":true,"durable":true,"ack":true`
	r.ask("wait", retained).Expect("armed")
	r.Publish("plant/now", "1")
	r.Expect("matched", "1")
	lock := r.ask("wait", `"lock":"press","lease":"1m"`).Expect("matched")
	r.ask("wait", takeJob+`,"ack":true`).Expect("armed")
	large := strings.Repeat("x", 700<<10) // more than one message of the stream of records takes
	r.Publish("plant/job", "held")
	held := r.Expect("matched", "held")
	r.Publish("plant/job", large)

	second := n.start()
	second.log.Await(t, "stands by")
	check(t, first.Close())
	second.log.Await(t, "msg=online")

	if reply := r.durable("ended", "plant.now").Expect("matched", "1"); reply.Gap {
		t.Error("an outcome from before the takeover says gap")
	}
	if !r.durable("pending", "plant.later").Expect("armed").Resumed || !r.ask("wait", retained).Expect("armed").Resumed {
		t.Error("a pending wait was armed anew")
	}
	r.ask("wait", `"lock":"press","timeout":"50ms"`).Expect("timeout")
	r.ask("renew", `"fence":%d`, lock.Fence).Expect("done")
	r.ask("release", `"fence":%d`, held.Fence).Expect("done")
	if next := r.ask("wait", takeJob).Expect("matched", large); next.Fence <= held.Fence || next.Seq != held.Seq+1 {
		t.Errorf("the job after fence %d and seq %d has %d and %d", held.Fence, held.Seq, next.Fence, next.Seq)
	}
}

func TestTheOutagesMessagesAreOfferedOnceAndOnlyToEarlierWaits(t *testing.T) {
	n := startNode(t)
	w, r := n.serve(), n.requester("r")
	r.ask("wait", takeJob+`,"timeout":"1ms"`).Expect("timeout")
	const rounds = 3
	for round := range rounds {
		id := strconv.Itoa(round)
		r.Publish("plant/v1.0/door", "before the wait")
		r.durable("earlier"+id, "plant/v1.0/door").Expect("armed")
		r.Publish("plant/job", "served "+id)
		check(t, w.Close())

		r.PublishMessage(mqtt.Message{Topic: "plant/job", Payload: "QoS 0 " + id})
		r.Publish("plant/job", "QoS 1 "+id)
		r.Publish("plant/v1.0/door", "outage")
		w = n.serve()
		if !r.Expect("matched", "outage").Gap {
			t.Error("an outcome after a takeover does not say gap")
		}
		r.durable("later"+id, "plant/v1.0/door").Expect("armed")
		r.Publish("plant/v1.0/door", "live")
		r.Expect("matched", "live")
	}
	for round := range rounds {
		for _, kind := range []string{"served ", "QoS 0 ", "QoS 1 "} {
			r.ask("wait", takeJob).Expect("matched", kind+strconv.Itoa(round))
		}
	}
	r.ask("wait", takeJob+`,"timeout":"50ms"`).Expect("timeout")
}

const guardAndAir = `"id":"safe","durable":true,"ack":true,"together":true,"all_of":[` +
	`{"message_class":"plant.guard","where":{".":"shut"}},{"message_class":"plant.air"}]`

func TestTheOutagesMessagesProveNoStateThatAMissedOneCouldHaveEnded(t *testing.T) {
	n := startNode(t)
	w, r := n.serve(), n.requester("r")
	r.ask("wait", guardAndAir).Expect("armed")
	r.ask("wait", `"id":"opens","durable":true,"ack":true,"message_class":"plant.door",`+
		`"from":{".":"shut"},"where":{".":"open"}`).Expect("armed")
	check(t, w.Close())
	r.Publish("plant/guard", "shut")
	r.Publish("plant/air", "on")
	r.Publish("plant/door", "shut")
	r.Publish("plant/door", "open")
	n.serve()
	r.Expect("matched", "open")
	r.ask("wait", guardAndAir).Expect("armed")
}

func TestALossCountsWhileOnlyTheBrokerIsAway(t *testing.T) {
	n := startNode(t)
	w, r := n.serve(), n.requester("r")
	r.ask("wait", guardAndAir).Expect("armed")
	w.mqtt.Down()
	w.log.Await(t, "lost the upstream broker")
	w.link.Down()
	js := connectJetStream(t, n.NATS)
	store := func(subject, payload string) uint64 {
		ack, err := js.Publish(t.Context(), subject, []byte(payload))
		check(t, err)
		return ack.Sequence
	}
	store("plant.guard", "shut")
	lost := store("plant.guard", "open")
	store("plant.air", "on")
	stream, err := js.Stream(t.Context(), "ATTESA_attesa_messages")
	check(t, err)
	check(t, stream.DeleteMsg(t.Context(), lost))
	w.link.Up()
	w.log.Await(t, "was full, or was purged")
	w.mqtt.Up()
	w.log.Await(t, "(?s)msg=online.*msg=online")
	r.ask("wait", guardAndAir).Expect("armed")
}

func TestAWaiterWithALeaseStandsByForOneWithOtherRecords(t *testing.T) {
	n := startNode(t)
	other := n.launch(fmt.Sprintf("data_dir: %s\nupstream: {url: tcp://%s, qos: 0}", t.TempDir(), n.Address))
	other.log.Await(t, "msg=online")
	r := n.requester("r")
	r.ask("wait", `"lock":"press","lease":"1m"`).Expect("matched")
	w := n.start()
	w.log.Await(t, "another waiter serves this prefix")
	r.ask("wait", `"lock":"press","timeout":"50ms"`).Expect("timeout")
	check(t, other.Close())
	w.log.Await(t, "msg=online")
	r.durable("d", "plant.door").Expect("armed")
}

func TestADeadlineInTheOutageCountsByWhenTheMessageCame(t *testing.T) {
	n := startNode(t)
	w, early, late := n.serve(), n.requester("early"), n.requester("late")
	const timeout = 2 * time.Second
	const request = `"id":"w","message_class":%q,"durable":true,"ack":true,"timeout":"%s"`
	asked := time.Now()
	early.ask("wait", request, "plant.early", timeout).Expect("armed")
	late.ask("wait", request, "plant.late", timeout).Expect("armed")
	check(t, w.Close())
	early.Publish("plant/early", "in time")
	if time.Since(asked) > timeout*3/4 {
		t.Skip("this machine is too busy to publish before the deadline")
	}
	<-time.After(timeout * 5 / 4)
	late.Publish("plant/late", "too late")

	n.serve()
	early.Expect("matched", "in time")
	late.Expect("timeout")
}

func TestAWaiterThatHasLostItsLeaseConfirmsNothing(t *testing.T) {
	n := startNode(t)
	first, r := n.serve(), n.requester("r")
	lock := r.ask("wait", `"lock":"press","lease":"1m"`).Expect("matched")
	device := n.Dial(t, mqtt.Options{ClientID: "device"})
	device.Subscribe("plant/press", 0)

	first.link.Down() // it still hears every request, and could answer
	r.ask("renew", `"fence":%d`, lock.Fence)
	r.durable("unstored", "plant.door")
	r.ask("publish", `"topic":"plant/press","payload":"down","holding":%d`, lock.Fence)
	second := n.serve()
	r.ask("release", `"id":"second","fence":%d`, lock.Fence)
	first.link.Up()
	first.log.Await(t, "another waiter has taken the lease")
	first.log.Await(t, "this one stands by")

	if reply := r.Expect("done"); reply.ID != "second" {
		t.Errorf("the first waiter has renewed a hold: %+v", reply)
	}
	r.ask("renew", `"fence":%d`, lock.Fence).ExpectRejected("not_held")
	r.ExpectNothing()
	device.ExpectNothing()

	check(t, second.Close())
	first.log.Await(t, "(?s)msg=online.*msg=online")
	r.ask("renew", `"fence":%d`, lock.Fence).ExpectRejected("not_held")
	if r.durable("unstored", "plant.door").Expect("armed").Resumed {
		t.Error("a wait was stored without the lease")
	}
}

func TestAWaiterThatMayHaveMissedMessagesSaysSo(t *testing.T) {
	n := startNode(t)
	w, r := n.serve(), n.requester("r")
	r.ask("wait", `"message_class":"plant.pump","silent":"1m","ack":true`).Expect("armed")
	r.durable("d", "plant.door").Expect("armed")
	w.link.Down()
	w.log.Await(t, "cannot store")
	r.ask("wait", `"lock":"press"`) // its mark is lost, at the latest
	<-time.After(time.Second)
	w.link.Up()
	for status := ""; status != "interrupted"; {
		status = r.Reply().Status
	}
	r.Publish("plant/door", "open")
	for reply := r.Reply(); ; reply = r.Reply() {
		if reply.ID == "d" {
			if reply.Status != "matched" || !reply.Gap {
				t.Errorf("the durable wait has %+v", reply)
			}
			return
		}
	}
}

func TestWaitsOutsideTheStreamAndRetainedOnesStillWork(t *testing.T) {
	n := startNode(t)
	n.serve()
	r := n.requester("r")
	r.durable("outside", "office.door").Expect("armed")
	r.Publish("office/door", "open")
	r.Expect("matched", "open")

	r.PublishMessage(mqtt.Message{Topic: "plant/mode", Payload: "auto", QoS: 1, Retain: true})
	r.ask("wait", `"message_class":"plant.mode","retained":true`).Expect("matched", "auto")
	r.ask("wait", `"message_class":"plant.pump","silent":"20ms"`).Expect("matched")
}

func TestHTTPSaysWhichWaiterServes(t *testing.T) {
	n := startNode(t)
	first, second := n.serve(), n.start()
	second.log.Await(t, "stands by")
	const lock = `{"lock":"press","lease":"1m","timeout":"50ms"}`
	expect := func(w *waiter, path, body string, status int, text string) {
		t.Helper()
		if got, answer := w.http(path, body); got != status || !strings.Contains(answer, text) {
			t.Errorf("%s gives %d %.300s, want %d with %s", path, got, answer, status, text)
		}
	}
	expect(first, "/readyz", "", http.StatusOK, `"lease":"held"`)
	expect(first, "/v1/wait", lock, http.StatusOK, `"fence"`)
	expect(second, "/healthz", "", http.StatusOK, `"lease":"standby"`)
	expect(second, "/readyz", "", http.StatusServiceUnavailable, `"ready":false`)
	expect(second, "/v1/wait", lock, http.StatusServiceUnavailable, "stands by")
	expect(second, "/v1/renew", `{"fence":1}`, http.StatusServiceUnavailable, "stands by")
	expect(second, "/metrics", "", http.StatusOK, "attesa_jetstream_lease_held 0")

	check(t, first.Close())
	second.log.Await(t, "msg=online")
	expect(second, "/metrics", "", http.StatusOK, "attesa_jetstream_takeovers_total 1")
	expect(second, "/metrics", "", http.StatusOK, "attesa_holds 1")
}

func TestABrokerThatJetStreamDoesNotHearIsNotServed(t *testing.T) {
	n := startNode(t)
	n.NATS = peers.StartNATS(t, "").NATS
	w := n.start()
	w.log.Await(t, "does not reach JetStream")
	if strings.Contains(w.log.String(), "msg=online") {
		t.Error("the waiter went online")
	}
}

func TestAPurgedStreamIsNotTakenForANewOne(t *testing.T) {
	n := startNode(t)
	w := n.serve()
	n.requester("r").ask("wait", `"lock":"press","lease":"1m"`).Expect("matched")
	check(t, w.Close())
	js := connectJetStream(t, n.NATS)
	stream, err := js.Stream(t.Context(), "ATTESA_attesa_records")
	check(t, err)
	check(t, stream.Purge(t.Context()))

	w = n.start()
	w.log.Await(t, "delete it to start afresh")
	check(t, js.DeleteStream(t.Context(), "ATTESA_attesa_records"))
	w.log.Await(t, "msg=online")
}
