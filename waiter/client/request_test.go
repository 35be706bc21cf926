package client

import "testing"

func TestMergeAndTheTestsOfListsAndBitsReachTheWaiter(t *testing.T) {
	where := map[string]any{
		"faults": map[string]any{"lacks": "door"},
		"status": map[string]any{"bits_set": 0x20, "bits_clear": 0x01},
	}
	c := newClient(t)
	alone := arm(t, c, Request{Filters: []string{"press"}, Where: where, Merge: true})
	listed := arm(t, c, Request{AnyOf: []Condition{{Filters: []string{"press"}, Where: where, Merge: true}}})
	for _, payload := range []string{`{"faults":["door"]}`, `{"status":33}`, `{"faults":[]}`, `{"status":32}`} {
		check(t, c.PublishRaw(t.Context(), "press", []byte(payload), false))
	}
	for _, w := range []*Wait{alone, listed} {
		reply, err := w.Next(t.Context())
		check(t, err)
		if reply.Value[0] != `{"status":32}` {
			t.Errorf("got %s", reply.JSON)
		}
	}
}
