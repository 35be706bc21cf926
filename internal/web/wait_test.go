package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAWaitIsAnsweredWithItsOutcome(t *testing.T) {
	s := start(t, "")
	wait := s.post("/v1/wait", `{"message_class":"door","where":{"1":"wide"}}`)
	s.awaitPending(1)
	device := s.broker.Dial(mqtt.Options{})
	device.Publish("door/front", `["open","a little"]`)
	device.Publish("door/back", `["open","wide"]`)
	wait.code(200).header("Content-Type", "application/json").has(`{"status":"matched",` +
		`"value":["open","wide"],"topic":"door/back"}`).ends()

	s.post("/v1/wait", `{"id":"a","message_class":"door","timeout":"1ms"}`).code(200).has(
		`{"id":"a","status":"timeout"}`).ends()
}

func TestAckAndFollowGiveALineForEachReply(t *testing.T) {
	s := start(t, "")
	acked := s.armed(`"message_class":"tick"`).header("Content-Type", "application/x-ndjson")
	follow := s.post("/v1/wait", `{"id":"f","message_class":"tick","follow":true}`).code(200)
	for n := 1; n <= 3; n++ {
		s.post("/v1/publish", fmt.Sprintf(`{"message_class":"tick","value":[%d]}`, n)).code(200)
		follow.has(fmt.Sprintf(`{"seq":%d,"value":["%[1]d"]}`, n))
	}
	acked.has(`{"status":"matched","value":["1"]}`).ends()
	s.post("/v1/cancel", `{"id":"f"}`).code(200).has(`{"status":"done","cancelled":1}`)
	follow.has(`{"status":"cancelled"}`).ends()
}

func TestHangingUpEndsAWait(t *testing.T) {
	s := start(t, "")
	for _, fields := range []string{``, `,"id":"a"`, `,"follow":true`, `,"ack":true`} {
		wait := s.post("/v1/wait", `{"message_class":"never"`+fields+`}`)
		s.awaitPending(1)
		wait.hangUp()
		s.awaitPending(0)
	}
}

func TestRequestsWithOneIDShareAWait(t *testing.T) {
	s := start(t, "")
	const request = `{"id":"a","message_class":"door","ack":true}`
	first := s.post("/v1/wait", request).has(`{"status":"armed","resumed":null}`)
	second := s.post("/v1/wait", request).has(`{"status":"armed","resumed":true}`)
	third := s.post("/v1/wait", request).has(`{"status":"armed","resumed":true}`)
	s.post("/v1/wait", `{"id":"a","message_class":"window"}`).rejected(409, "id_in_use", "a different wait")
	third.hangUp()

	s.post("/v1/publish", `{"message_class":"door"}`).has(`{"matched":1}`)
	first.has(`{"status":"matched"}`).ends()
	second.has(`{"status":"matched"}`).ends()
	s.armed(`"id":"a","message_class":"window"`)
}

func TestARejectionOverMQTTLeavesTheHTTPWaitAlone(t *testing.T) {
	s := start(t, "")
	wait, topic := s.armed(`"id":"a","message_class":"door"`), s.broker.Config.Waiter.Prefix.ReplyTopicForID("", "a")
	rival := s.broker.Dial(mqtt.Options{})
	rival.Subscribe(topic, 1)
	rival.Publish("attesa/wait", `{"id":"a","message_class":"window","reply_to":"`+topic+`"}`)
	rival.ExpectRejected("id_in_use")
	rival.Publish("door", "open")
	wait.has(`{"status":"matched"}`)
}

func TestADurableWaitOutlivesItsRequestAndTheService(t *testing.T) {
	yaml := fmt.Sprintf("data_dir: %q", t.TempDir())
	const fields = `"id":"order-42","message_class":"order","durable":true`
	s := start(t, yaml)
	s.armed(fields).hangUp()
	durable, plain := s.armed(fields), s.post("/v1/wait", `{"message_class":"order"}`)
	s.awaitPending(2)
	s.stop()
	durable.has(`{"status":"interrupted","reason":"the service is stopping; ` +
		`the wait goes on, so send the request again"}`).ends()
	plain.code(503).has(`{"status":"interrupted"}`).ends()
	s.broker.Stop()

	s = start(t, yaml)
	s.post("/v1/publish", `{"message_class":"order","value":["ok"]}`).has(`{"matched":1}`)
	for range 2 {
		s.post("/v1/wait", "{"+fields+"}").code(200).has(`{"status":"matched","value":["ok"],"gap":true}`).ends()
	}
	s.post("/v1/wait", `{"id":"order-42","message_class":"other","durable":true}`).rejected(409,
		"id_in_use", "order-42")
	s.post("/v1/cancel", `{"id":"order-42"}`).has(`{"cancelled":1}`)
	s.armed(fields)
}

func TestABarrierCountsOpenRequests(t *testing.T) {
	s := start(t, "")
	s.armed(`"id":"gone","barrier":"shift","parties":2`).hangUp()
	s.awaitPending(0)
	first := s.armed(`"id":"a","barrier":"shift","parties":2`)
	s.post("/v1/wait", `{"id":"b","barrier":"shift","parties":2}`).has(`{"value":["a","b"]}`)
	first.has(`{"value":["a","b"]}`)
}

// flood publishes large messages until the one wait has ended, and returns how many it matched.
func (s site) flood() (matched int64) {
	message := `{"message_class":"bulk","value":["` + strings.Repeat("x", 256<<10) + `"]}`
	testbed.Eventually(s.t, "the wait ends", func() bool {
		n := s.post("/v1/publish", message).line().Get("matched").Int()
		matched += n
		return n == 0
	})
	return matched
}

func TestAFollowThatFallsBehindIsInterruptedAndSkipsNothing(t *testing.T) {
	s := start(t, "limits: {max_packet_size: 512KiB, max_queued_bytes_per_client: 1MiB}")
	follow := s.armed(`"message_class":"bulk","follow":true`)
	for n := range s.flood() {
		follow.has(fmt.Sprintf(`{"seq":%d}`, n+1))
	}
	follow.has(`{"status":"interrupted"}`).ends()
}

func TestAReaderThatTakesNothingIsDisconnected(t *testing.T) {
	s := start(t, "limits: {stall_timeout: 1s}")
	s.armed(`"message_class":"bulk","follow":true`)
	s.reload("") // the publisher gets its usual time
	s.flood()
	testbed.Eventually(t, "the drop is counted", func() bool {
		return s.waiter.Stats().Drops[stats.SlowReader].Load() == 1
	})
}

func TestAWaitOutlastsTheConnectionsTimeouts(t *testing.T) {
	s := start(t, "limits: {stall_timeout: 1s, connect_timeout: 1s}")
	s.armed(`"message_class":"never","timeout":"1.5s"`).has(`{"status":"timeout"}`).ends()
}
