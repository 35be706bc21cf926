package web_test

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var metricName = regexp.MustCompile(`(?m)^# TYPE (attesa_\w+)`)

// measures requires these samples, and that the manual names every metric.
func (s site) measures(samples ...string) {
	s.t.Helper()
	text := s.get("/metrics").code(200).rest()
	for _, sample := range samples {
		if !strings.Contains(text, "\nattesa_"+sample+"\n") {
			s.t.Errorf("no sample attesa_%s", sample)
		}
	}
	manual, err := os.ReadFile("../../docs/operations.md")
	must(s.t, err)
	for _, name := range metricName.FindAllStringSubmatch(text, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			s.t.Errorf("docs/operations.md lacks %s", name[1])
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	s := start(t, fmt.Sprintf("data_dir: %q", t.TempDir()))
	s.armed(`"message_class":"never"`).hangUp()
	s.awaitPending(0)
	s.armed(`"message_class":"never","timeout":"11ms"`).has(`{"status":"timeout"}`)
	s.armed(`"message_class":"a","follow":true`)
	s.armed(`"message_class":"a"`)
	durable := s.armed(`"message_class":"a","durable":true,"id":"d"`)
	s.broker.Dial(mqtt.Options{}).Publish("a", "")
	durable.has(`{"status":"matched"}`)
	s.post("/v1/wait", "{}").code(400)
	s.measures(
		"ready 1", "store_healthy 1", "store_set_aside 0", "stored_bytes 0",
		"waits_pending 1", "outcomes_stored 1", "messages_total 1", "connections 1",
		`outcomes_total{status="matched"} 2`, `outcomes_total{status="timeout"} 1`,
		`outcomes_total{status="dropped"} 1`, `outcomes_total{status="cancelled"} 0`,
		`wait_duration_seconds_bucket{status="timeout",le="0.01"} 0`,
		`wait_duration_seconds_bucket{status="timeout",le="600"} 1`,
		`refusals_total{kind="request"} 1`, `drops_total{reason="no_subscriber"} 0`,
	)
}

func TestUpstreamHTTPIsReadyWhileTheBrokerIs(t *testing.T) {
	theirs, log := testbed.Start(t, "waiter: {prefix: theirs}"), &testbed.Log{}
	cfg := testbed.Config(t,
		withHTTP("upstream: {url: tcp://"+theirs.Address+"}\n"+users("secret")+"  - {name: sensor, publish: [plant]}"))
	b, err := upstream.Start(cfg, slog.New(slog.NewTextHandler(log, nil)))
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	s := serve(t, b).as("gw1")
	testbed.Eventually(t, "the service is ready", func() bool { return s.get("/readyz").line().Get("ready").Bool() })
	s.measures("upstream_connected 1", "upstream_losses_total 0")
	s.as("sensor").get("/v1/waits").code(401)

	wait, device := s.armed(`"message_class":"plant.door"`), theirs.Dial(mqtt.Options{})
	device.Publish("plant/door", "open")
	wait.has(`{"status":"matched","value":["open"]}`)
	device.Subscribe("plant/bell", 1)
	s.post("/v1/publish?message_class=plant.bell", "ring").code(200)
	if m := device.Next(); !strings.Contains(m.Payload, `["ring"]`) {
		t.Errorf("the subscriber got %+v", m)
	}

	wait = s.armed(`"message_class":"plant.bell","follow":true`)
	s.post("/v1/publish?topic=plant/bell&retain=true", "\xff").code(200)
	expectPublish(t, device, "plant/bell", "\xff")
	s.post("/v1/publish?topic=plant/bell", "again").code(200)
	wait.has(`{"seq":1,"value":["/w=="]}`).has(`{"seq":2,"value":["again"]}`)
	s.post("/v1/wait", `{"message_class":"plant.bell","retained":true}`).has(`{"value":["/w=="],"retained":true}`)
	s.post("/v1/publish?topic=office", "").rejected(403, "not_authorized", "office")
	s.get("/v1/clients").rejected(422, "unsupported", "only the embedded broker")
	s.view(`"tab":"clients"`).has(`{"pending":1,"clients":null,"found":0}`)

	testbed.Eventually(t, "the broker has taken the copy", func() bool {
		return s.waiter.Stats().QueuedBytes.Load() == 0
	})
	s.measures("queued_bytes 0")

	wait = s.armed(`"message_class":"plant.door"`)
	theirs.Stop()
	wait.has(`{"status":"interrupted"}`).ends()
	s.get("/readyz").code(503).has(`{"mode":"upstream","ready":false}`)
	s.get("/healthz").code(200)
	s.post("/v1/wait", `{"message_class":"plant.door","ack":true}`).code(503).has(`{"status":"interrupted"}`)
	s.post("/v1/publish?message_class=plant.bell", "ring").code(503).has(`{"status":"interrupted"}`)
	s.post("/v1/publish?topic=plant/bell", "ring").code(503).has(`{"status":"interrupted"}`)
	s.measures("ready 0", "upstream_connected 0")
}
