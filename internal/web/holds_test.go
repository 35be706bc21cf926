package web_test

import (
	"fmt"
	"strings"
	"testing"
)

func fenceOf(r *response) string {
	return fmt.Sprintf(`{"fence":%s}`, r.code(200).line().Get("fence").Raw)
}

func TestALockOutlastsItsResponseUntilItIsReleased(t *testing.T) {
	s := start(t, "data_dir: "+t.TempDir())
	fence := fenceOf(s.post("/v1/wait", `{"id":"a","lock":"press","lease":"1m"}`))
	if again := fenceOf(s.post("/v1/wait", `{"id":"a","lock":"press"}`)); again != fence {
		t.Errorf("the same request got %s, and then %s", fence, again)
	}
	s.post("/v1/wait", `{"lock":"press","timeout":"1ms"}`).has(`{"status":"timeout","reason":"the lock is held"}`)
	next := s.armed(`"lock":"press"`)
	s.post("/v1/renew", fence).code(200).has(`{"status":"done"}`)
	s.post("/v1/release", fence).code(200).has(`{"status":"done"}`)
	next.has(`{"status":"matched","slot":0,"lease":10}`).ends()
	s.post("/v1/renew", fence).rejected(409, "not_held", "is not held")
	s.post("/v1/release", `{}`).rejected(400, "bad_request", "fence")
}

func TestAQueueIsWorkedCountedAndCancelledOverHTTP(t *testing.T) {
	s := start(t, "data_dir: "+t.TempDir())
	worker := s.armed(`"queue":"labels","message_class":"order","attempts":1`)
	s.post("/v1/publish?topic=order/packed", "42").has(`{"matched":1}`)
	s.post("/v1/publish?topic=order/packed", "43").has(`{"matched":1}`)
	job := worker.line()
	worker.ends()
	s.post("/v1/release", `{"failed":true,"fence":"`+job.Get("fence").Raw+`"}`).code(200)
	s.post("/v1/wait", `{"queue":"labels"}`).has(`{"value":["43"],"seq":2,"attempt":1}`).ends()

	metrics := s.get("/metrics").rest()
	for _, want := range []string{
		"attesa_holds 1", "attesa_queues 1", "attesa_jobs 1", "attesa_jobs_collected_total 2",
		"attesa_holds_total 2", `attesa_drops_total{reason="job_given_up"} 1`,
	} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	s.post("/v1/cancel", `{"queue":"labels"}`).code(200).has(`{"cancelled":1}`)
	s.post("/v1/wait", `{"queue":"labels"}`).rejected(400, "bad_request", "there is no queue")
}
