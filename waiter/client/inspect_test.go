package client

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
)

func TestListFiltersAndPages(t *testing.T) {
	c := newClient(t)
	for _, class := range []string{"a.x", "b", "a.y"} {
		arm(t, c, Request{Filters: []string{class}, ID: class})
	}
	r := ListRequest{Filters: []string{"a"}, Limit: 1}
	for _, want := range []string{`["a.x"]`, `["a.y"]`} {
		page, err := c.List(t.Context(), r)
		check(t, err)
		if got := jsonpath.Get(page, "waits.#.id").Raw; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		r.Cursor = jsonpath.Get(page, "next").Str
	}
	_, err := c.List(t.Context(), ListRequest{Limit: -1})
	expectRejection(t, err, "bad_request")
}

func TestExplainTakesATopicOrClasses(t *testing.T) {
	c := newClient(t)
	arm(t, c, on("a"))
	for want, r := range map[string]ExplainRequest{
		`["ON"]`:    {Topic: "a/b", Payload: []byte("ON")},
		`["/w=="]`:  {Topic: "a/b", Payload: []byte{0xff}},
		`["1","2"]`: {Classes: []string{"a.b"}, Value: []string{"1", "2"}},
	} {
		answer, err := c.Explain(t.Context(), r)
		check(t, err)
		if jsonpath.Get(answer, "value").Raw != want || jsonpath.Get(answer, "matched").Int() != 1 {
			t.Errorf("got %s, want one match of %s", answer, want)
		}
	}
	for _, r := range []ExplainRequest{
		{}, {Topic: "a", Classes: []string{"a"}}, {Classes: []string{"a"}, Value: []string{"\xff"}},
	} {
		_, err := c.Explain(t.Context(), r)
		expectRejection(t, err, "bad_request")
	}
}
