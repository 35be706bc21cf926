package client

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestATimeoutHasItsReasonAndWhatWasMet(t *testing.T) {
	c := newClient(t)
	check(t, c.PublishRaw(t.Context(), "guard", []byte("shut"), true))
	check(t, c.PublishRaw(t.Context(), "air", []byte(`{"bar":"low"}`), true))
	reply, err := c.Wait(t.Context(), Request{Timeout: 100 * time.Millisecond, AllOf: []Condition{
		{Filters: []string{"guard"}, Retained: true},
		{Filters: []string{"air"}, Retained: true, Where: map[string]any{"bar": map[string]any{"ge": 6}}},
	}})
	expectError(t, err, ErrTimeout)
	if !strings.Contains(reply.Reason, `bar is "low"`) || len(reply.Partial) != 1 ||
		reply.Partial[0].Topic != "guard" || reply.Matches != nil {
		t.Errorf("got %s", reply.JSON)
	}
}

func TestAResumedWaitKeepsItsFirstDeadline(t *testing.T) {
	c := newClient(t)
	r := Request{Filters: []string{"a"}, Durable: true, ID: "job", Timeout: time.Hour}
	arm(t, c, r).abandon()
	r.Timeout = 48 * time.Hour
	if deadline, _ := arm(t, c, r).Deadline(); time.Until(deadline).Round(10*time.Minute) != time.Hour {
		t.Errorf("the deadline is %v", deadline)
	}
}

func TestTimesGoOnTheWireAsText(t *testing.T) {
	got, err := json.Marshal(Request{Timeout: time.Hour, AnyOf: []Condition{
		{Filters: []string{"a"}, For: 2 * time.Minute}, {Filters: []string{"b"}, Silent: 1500 * time.Millisecond},
	}})
	if want := `{"any_of":[{"message_class":["a"],"for":"2m0s"},{"message_class":["b"],` +
		`"silent":"1.5s"}],"timeout":"1h0m0s"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestConditionsOverTimeReachTheWaiter(t *testing.T) {
	c := newClient(t)
	w := arm(t, c, Request{
		Filters: []string{"washer"}, Select: []string{"1"}, For: 10 * time.Millisecond,
		From: map[string]any{"0": "running"}, Where: map[string]any{"0": "idle"},
	})
	publish(t, c, "washer", "idle", "before")
	publish(t, c, "washer", "running", "during")
	publish(t, c, "washer", "idle", "after")
	expectValue(t, w, "after")

	reply, err := c.Wait(t.Context(), Request{
		Need:  1,
		AllOf: []Condition{{Filters: []string{"a"}}, {Filters: []string{"b"}, Silent: time.Millisecond}},
	})
	if err != nil || len(reply.Matches) != 1 || reply.Matches[0].Condition != "1" ||
		!slices.Equal(reply.Missing, []string{"0"}) {
		t.Errorf("got %s, %v", reply.JSON, err)
	}
}
