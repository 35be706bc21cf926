package mochihook_test

import (
	"fmt"
	"log/slog"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"
	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/broker/mochihook"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const replyTopic = "attesa/reply/me"

// A requester reads replyTopic.
type requester struct{ *mqtt.Client }

func join(m *testbed.Mochi, o mqtt.Options) requester {
	c := m.Dial(o)
	c.Subscribe(replyTopic, 1)
	return requester{c}
}

func request(op, fields string) mqtt.Message {
	return mqtt.Message{Topic: "attesa/" + op, Payload: fmt.Sprintf(`{"reply_to":%q,%s}`, replyTopic, fields), QoS: 1}
}

func (r requester) wait(fields string) { r.PublishMessage(request("wait", fields)) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// expectPending waits until this many waits are pending.
func expectPending(t *testing.T, m *testbed.Mochi, want int) {
	t.Helper()
	c := m.Dial(mqtt.Options{})
	c.Subscribe("attesa/reply/count", 0)
	testbed.Eventually(t, fmt.Sprint(want, " waits are pending"), func() bool {
		c.Publish("attesa/list", `{"reply_to":"attesa/reply/count"}`)
		return strings.Count(c.Next().Payload, replyTopic) == want
	})
}

func TestAWaitIsArmedAtItsPubackAndMeetsNothingAcknowledgedBefore(t *testing.T) {
	m := testbed.StartMochi(t, "")
	me, device := join(m, mqtt.Options{}), m.Dial(mqtt.Options{})
	for round := range 1000 {
		device.Publish("round", "before")
		me.wait(`"message_class":"round"`)
		device.Publish("round", strconv.Itoa(round))
		me.Expect("matched", strconv.Itoa(round))
	}
}

func TestARetainedWaitNeverMissesAMessageThatIsBeingStored(t *testing.T) {
	m := testbed.StartMochi(t, "")
	me, device := join(m, mqtt.Options{}), m.Dial(mqtt.Options{})
	for round := range 500 {
		var racer sync.WaitGroup
		racer.Go(func() {
			device.PublishMessage(mqtt.Message{Topic: "state", Payload: strconv.Itoa(round), QoS: 1, Retain: true})
		})
		me.wait(fmt.Sprintf(`"message_class":"state","retained":true,"where":{".":%d}`, round))
		racer.Wait()
		me.Expect("matched", strconv.Itoa(round))
	}
	device.PublishMessage(mqtt.Message{Topic: "state", QoS: 1, Retain: true})
	me.wait(`"message_class":"state","retained":true,"timeout":0.001`)
	me.Expect("timeout")
}

func TestABurstPastMochisLimitsArrivesWholeAndInOrder(t *testing.T) {
	m := testbed.StartMochi(t, "")
	me := join(m, mqtt.Options{})
	me.wait(`"message_class":"n","follow":true`)
	count := int(m.Options.Capabilities.MaximumInflight) + 1000
	payload := make([]byte, 0, 10)
	for i := range count {
		must(m.Publish("n", strconv.AppendInt(payload, int64(i), 10), false, 0))
	}
	for i := range count {
		me.Expect("matched", strconv.Itoa(i))
	}
}

func TestAReaderThatFallsBehindIsToldAndOneThatStallsIsDisconnected(t *testing.T) {
	flood := func(yaml string) (*testbed.Mochi, requester) {
		m := testbed.StartMochi(t, yaml)
		m.Options.Capabilities.MaximumInflight = 10
		me := join(m, mqtt.Options{})
		me.wait(`"message_class":"n","follow":true`)
		for range 100 {
			must(m.Publish("n", make([]byte, 20_000), false, 0))
		}
		return m, me
	}
	_, me := flood("limits: {max_queued_bytes_per_client: 1MiB}")
	reply := me.Reply()
	for seq := 1; reply.Status == "matched"; seq++ {
		equal(t, "seq", reply.Seq, seq)
		reply = me.Reply()
	}
	equal(t, "outcome", reply.Status, "interrupted")

	m, me := flood("limits: {stall_timeout: 20ms}")
	me.ExpectClosed()
	m.Log.Await(t, "does not take its replies")
}

func TestAReplyHasItsCorrelationDataAndFitsItsReader(t *testing.T) {
	m := testbed.StartMochi(t, "")
	me := join(m, mqtt.Options{Version: 5, Properties: mqtt.Properties{mqtt.MaximumPacketSize: mqtt.Uint32(120)}})
	me.PublishMessage(mqtt.Message{Topic: "attesa/wait",
		Payload: `{"message_class":"big"}`,
		QoS:     1,
		Properties: mqtt.Properties{
			mqtt.ResponseTopic: mqtt.String(replyTopic), mqtt.CorrelationData: mqtt.String("\x00\x01"),
		}})
	m.Dial(mqtt.Options{}).Publish("big", strings.Repeat("x", 1000))
	reply := me.Next()
	equal(t, "reply", reply.Payload, `{"status":"matched","truncated":true}`)
	equal(t, "correlation", reply.Properties.Text(mqtt.CorrelationData), "\x00\x01")
}

func TestOnlyRequestsMayBePublishedUnderThePrefixAndTheyGoNoFurther(t *testing.T) {
	m := testbed.StartMochi(t, "")
	onlooker, v5 := m.Dial(mqtt.Options{}), m.Dial(mqtt.Options{Version: 5})
	onlooker.Subscribe(replyTopic, 0)
	onlooker.Subscribe("attesa/wait", 0)
	for qos := byte(1); qos <= 2; qos++ {
		equal(t, "a forged reply", v5.PublishMessage(mqtt.Message{Topic: replyTopic, QoS: qos}).Code, 0x87)
		equal(t, "a request with no reply topic",
			v5.PublishMessage(mqtt.Message{Topic: "attesa/wait", Payload: "{}", QoS: qos, Retain: true}).Code, 0x83)
	}
	v4 := m.Dial(mqtt.Options{})
	v4.Publish("attesa/wait", "{}")
	v4.Send(v4.Packet(mqtt.Message{Topic: replyTopic, QoS: 1}))
	v4.ExpectClosed()
	onlooker.Subscribe("attesa/wait", 0)
	onlooker.ExpectNothing()
}

func TestAWaitLastsWhileItsRequesterOrItsReaderDoes(t *testing.T) {
	m := testbed.StartMochi(t, "")
	reader, asker := join(m, mqtt.Options{}), requester{m.Dial(mqtt.Options{})}
	asker.wait(`"message_class":"job"`)
	asker.Disconnect()
	expectPending(t, m, 1)
	reader.Unsubscribe(replyTopic)
	expectPending(t, m, 0)

	leaver := join(m, mqtt.Options{})
	leaver.wait(`"message_class":"job"`)
	leaver.Close()
	expectPending(t, m, 0)
}

func TestAnOfflineSessionKeepsItsWaitUntilItEnds(t *testing.T) {
	for _, filter := range []string{replyTopic, replyTopic + "/#"} {
		m, sleeper := testbed.StartMochi(t, ""), mqtt.Options{ClientID: "sleeper", Persistent: true}
		me := requester{m.Dial(sleeper)}
		me.Subscribe(filter, 1)
		me.wait(`"message_class":"job"`)
		me.wait(`"message_class":"never"`)
		me.Disconnect()
		m.Dial(mqtt.Options{}).Publish("job", "x")
		testbed.Eventually(t, "the reply is queued", func() bool {
			cl, _ := m.Clients.Get("sleeper")
			return cl.State.Inflight.Len() == 1
		})
		m.Dial(sleeper).Expect("matched", "x")
		expectPending(t, m, 1)
		m.Dial(mqtt.Options{ClientID: "sleeper"})
		expectPending(t, m, 0)
	}
}

func TestAWillIsAMessage(t *testing.T) {
	m := testbed.StartMochi(t, "")
	me := join(m, mqtt.Options{})
	for _, delay := range []uint32{0, 1} {
		me.wait(`"message_class":"gone"`)
		will := &mqtt.Message{
			Topic:      "gone",
			Payload:    fmt.Sprint(delay),
			Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(delay)},
		}
		m.Dial(mqtt.Options{Version: 5, ClientID: will.Payload, Persistent: true, Will: will}).Close()
		me.Expect("matched", will.Payload)
	}
}

func TestTheProgramCanWaitAndReactThroughItsInlineClient(t *testing.T) {
	m := testbed.StartMochi(t, "waiter: {prefix: w}")
	must(m.Subscribe("w/reply/program", 1, func(_ *mochi.Client, _ packets.Subscription, reply packets.Packet) {
		must(m.Publish("reaction", reply.Payload, false, 0))
	}))
	must(m.Publish("w/wait", []byte(`{"reply_to":"w/reply/program","message_class":"job"}`), false, 0))
	c := m.Dial(mqtt.Options{})
	c.Subscribe("reaction", 0)
	c.Publish("job", "x")
	c.Expect("matched", "x")
}

func TestTheCommandLineWorksAndLearnsWhyAWaitTimedOut(t *testing.T) {
	m, attesa := testbed.StartMochi(t, ""), testbed.Binary(t)
	run := func(args ...string) (string, int) {
		cmd := exec.Command(attesa, args...)
		cmd.Env = []string{"ATTESA_BROKER=" + m.Address}
		p := testbed.Run(t, cmd)
		status := p.Wait()
		return p.Log.String(), status
	}
	said, status := run("wait", "wkf", "--timeout", "1m", "--", attesa, "publish", "wkf.order", "42", "ok")
	equal(t, said, status == 0 && strings.Contains(said, "42\nok\n"), true)
	said, status = run("wait", "wkf", "--timeout", "1ms")
	equal(t, said, status != 0 && strings.Contains(said, "wkf.order last came"), true)
	said, status = run("status")
	equal(t, said, status, 0)
	said, status = run("clients")
	equal(t, said, status != 0, true)
}

func TestStopInterruptsTheWaitsAndLeavesTheServerRunning(t *testing.T) {
	m := testbed.StartMochi(t, "")
	status := func() string {
		c := m.Dial(mqtt.Options{})
		c.Subscribe("attesa/status", 0)
		return c.Reply().Status
	}
	m.Topics.Retained.Delete("attesa/status") // as when it expires
	equal(t, "status", status(), "online")
	me := join(m, mqtt.Options{Version: 5})
	me.wait(`"message_class":"job"`)
	var stopping sync.WaitGroup
	stopping.Go(func() { must(m.Hook.Stop()) })
	me.Expect("interrupted")
	stopping.Wait()
	equal(t, "status", status(), "offline")
	equal(t, "a later request", me.PublishMessage(request("wait", `"message_class":"job"`)).Code, 0x80)
	me.Publish("job", "x")
}

func TestWhatTheHookCannotDoIsRefused(t *testing.T) {
	for says, options := range map[string]any{
		"http":         testbed.Config(t, "http: {address: 127.0.0.1:0}"),
		"not a string": "prefix: x",
	} {
		server := mochi.New(&mochi.Options{Logger: slog.New(slog.DiscardHandler)})
		if err := server.AddHook(mochihook.New(server), options); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
	me := join(testbed.StartMochi(t, ""), mqtt.Options{})
	me.wait(`"message_class":"job","id":"j","durable":true`)
	me.ExpectRejected("unsupported")
}
