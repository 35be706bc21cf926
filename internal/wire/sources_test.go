package wire_test

import (
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func matchOn(topic string) *wire.Match {
	c, _ := class.FromTopic(topic)
	return &wire.Match{Value: wire.ValueOf([]byte("saffron"), false), Classes: []class.Class{c}}
}

func TestAReplyStoredWithoutSourcesHasThoseThatItNames(t *testing.T) {
	progress := []wire.Progress{{Condition: "x", Match: matchOn("a")}, {Condition: "y", Match: matchOn("spBv1.0/*")}}
	for _, r := range []wire.Reply{
		{Status: wire.Armed},
		{Status: wire.Matched, Match: matchOn("/a.b//c")},
		{Status: wire.Matched, AllOf: progress},
		{Status: wire.Timeout, AllOf: progress},
		{Status: wire.Timeout, AllOf: progress, Explain: true},
	} {
		if got, want := wire.SourcesOf(r.Encode(nil, 0), "id"), r.Sources(nil, "id", 0); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", r.Encode(nil, 0).Bytes(), got, want)
		}
	}
}

func TestWhatReplacesAWithheldReplyKeepsToMaxReply(t *testing.T) {
	half := []wire.Progress{{Condition: "x", Match: matchOn("a")}, {Condition: "y"}}
	for want, r := range map[string]wire.Reply{
		`{"id":"w","status":"rejected","error":{"code":"not_authorized"},"truncated":true}`: {
			ID: "w", Status: wire.Matched, Match: matchOn("a"),
		},
		`{"status":"timeout","missing":["y"],"truncated":true,"gap":true}`: {
			Status: wire.Timeout, AllOf: half, Explain: true, Gap: true,
		},
		``: {Status: wire.Matched, Match: matchOn("a"), Seq: 1},
	} {
		got, ok := r.Sources(nil, "", 100).Withhold(r.Encode(nil, 100), 0)
		if string(got.Bytes()) != want || ok != (want != "") {
			t.Errorf("got %s, %t; want %s", got.Bytes(), ok, want)
		}
	}
}
