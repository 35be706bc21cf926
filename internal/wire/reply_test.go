package wire_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Properties see the same input on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestAPayloadsValueFollowsTheTable(t *testing.T) {
	for _, c := range []struct {
		payload     string
		raw, base64 bool
		want        []string
	}{
		{payload: `["42","a\"\u00e8"]`, want: []string{"42", `a"è`}},
		{
			payload: " [1.10, 12345678901234567890,true,null, {\"a\": [1]} ]\n",
			want:    []string{"1.10", "12345678901234567890", "true", "null", `{"a": [1]}`},
		},
		{payload: "[]"},
		{payload: ""},
		{payload: " ON\x00\n", want: []string{" ON\x00\n"}},
		{payload: `"ON"`, want: []string{`"ON"`}},
		{payload: `{"a": [1]}`, want: []string{`{"a": [1]}`}},
		{payload: `["cut`, want: []string{`["cut`}},
		{payload: "[1] ok", want: []string{"[1] ok"}},
		{payload: "[1, 2]", raw: true, want: []string{"[1, 2]"}},
		{payload: "\xff\x00", base64: true, want: []string{"/wA="}},
	} {
		var got []string
		value := wire.ValueOf([]byte(c.payload), c.raw)
		if err := json.Unmarshal(value.JSON, &got); err != nil ||
			!slices.Equal(got, c.want) || value.Base64 != c.base64 {
			t.Errorf("%q has the value %s, base64 %t; want %q", c.payload, value.JSON, value.Base64, c.want)
		}
	}
}

func TestAReplyLosesItsDetailsFirstAndThenItsValue(t *testing.T) {
	m := publish(t, `{"message_class":["a.b","c","a.b"],"value":["42",1],"source_guid":"g","source_des":"d"}`)
	reply := wire.Reply{ID: "j", Status: wire.Matched, Match: &wire.Match{
		Value: wire.ValueOf(m.Payload, false), Classes: m.Classes, SourceGUID: m.SourceGUID, SourceDes: m.SourceDes,
	}}
	limit := 0
	for _, want := range []string{
		`{"id":"j","status":"matched","value":["42","1"],` +
			`"message_class":["a.b","c"],"source_guid":"g","source_des":"d"}`,
		`{"id":"j","status":"matched","value":["42","1"],"truncated":true}`,
		`{"id":"j","status":"matched","truncated":true}`,
	} {
		for _, limit := range []int{limit, len(want)} {
			if got := reply.Encode(nil, limit).Bytes(); string(got) != want {
				t.Errorf("within %d bytes:\n got %s\nwant %s", limit, got, want)
			}
		}
		limit = len(want) - 1
	}
}

func TestAllOfListsMatchesOrWhatIsMissing(t *testing.T) {
	c, _ := class.FromTopic("a/b")
	met := &wire.Match{Value: wire.ValueOf([]byte("ON"), false), Classes: []class.Class{c}, Plain: true, Retained: true}
	for want, reply := range map[string]wire.Reply{
		`{"status":"timeout","missing":["y","z"]}`: {
			Status: wire.Timeout,
			AllOf:  []wire.Progress{{Condition: "x", Match: met}, {Condition: "y"}, {Condition: "z"}},
		},
		`{"status":"matched","matches":[{"condition":"x","value":["ON"],` +
			`"message_class":["a.b"],"topic":"a/b","retained":true}]}`: {
			Status: wire.Matched, AllOf: []wire.Progress{{Condition: "x", Match: met}},
		},
	} {
		if got := reply.Encode(nil, 0).Bytes(); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAWaiterKnowsOnlyItsOwnCopies(t *testing.T) {
	m := publish(t, `{"message_class":["a","b.c"],"value":[1],"source_guid":"g"}`)
	got := wire.DefaultPrefix.Copy(&m.Message, m.Classes[1], wire.ValueOf(m.Payload, false)).Bytes()
	if string(got) != `{"via":"attesa","message_class":["b.c"],"value":["1"],"source_guid":"g"}` {
		t.Errorf("the copy is %s", got)
	}
	p, c := wire.DefaultPrefix, m.Classes[1]
	if !p.IsCopy(c, got) || p.IsCopy(m.Classes[0], got) || wire.Prefix("att").IsCopy(c, got) ||
		p.IsCopy(c, []byte(`{"via":"attesa"}`)) {
		t.Error("IsCopy must hold for this prefix's copies, and nothing else")
	}
}

var awkwardText = rapid.OneOf(rapid.String(), rapid.StringMatching(`["\\<\x01\x7f\x{2028}aè]{0,8}`))

func drawMatch(t *rapid.T) *wire.Match {
	c, _ := class.FromTopic(rapid.StringMatching(`[a"\\./]{1,6}`).Draw(t, "topic"))
	m := &wire.Match{
		Classes:   []class.Class{c},
		SourceDes: awkwardText.Draw(t, "source"),
		Plain:     rapid.Bool().Draw(t, "plain"),
	}
	if rapid.Bool().Draw(t, "kept") {
		array := rapid.SliceOfBytesMatching(`\[(1|"\\n"|\{"a":\[\]\})(, null){0,2}\]?`)
		m.Value = wire.ValueOf(rapid.OneOf(rapid.SliceOf(rapid.Byte()), array).Draw(t, "payload"), false)
	}
	return m
}

func TestEveryReplyIsValidJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		reply := wire.Reply{
			ID: awkwardText.Draw(t, "id"), Condition: awkwardText.Draw(t, "condition"),
			Seq: rapid.Uint64().Draw(t, "seq"), Gap: rapid.Bool().Draw(t, "gap"),
		}
		matched, allOf, rejected, done := reply, reply, reply, reply
		matched.Status, matched.Match = wire.Matched, drawMatch(t)
		allOf.Status = rapid.SampledFrom([]wire.Status{wire.Matched, wire.Timeout}).Draw(t, "status")
		allOf.AllOf = []wire.Progress{{Condition: reply.Condition, Match: drawMatch(t)}, {Match: drawMatch(t)}}
		rejected.Status, rejected.Error = wire.Rejected, wire.Errorf(wire.Limit, "\xff%s", reply.ID)
		done.Status, done.Body = wire.Done, []byte(rapid.SampledFrom([]string{"{}", `{"cancelled":1}`}).Draw(t, "body"))
		for _, r := range []wire.Reply{matched, allOf, rejected, done} {
			var got struct{ ID, Status string }
			text := r.Encode(make([]byte, 8), rapid.IntRange(0, 300).Draw(t, "limit")).Bytes()
			if err := json.Unmarshal(text, &got); err != nil || !utf8.Valid(text) ||
				got.ID != r.ID || got.Status != string(r.Status) {
				t.Fatalf("%s: %v", text, err)
			}
		}
	})
}

func TestAnAcceptedMaxReplyIsNeverExceeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		quoted := rapid.Map(rapid.StringMatching(`a{0,9}|["<\x01]{0,5}`), func(s string) []byte {
			text, _ := json.Marshal(s)
			return text
		})
		request := fmt.Sprintf(`{"id":%s,"any_of":[{"name":%s,`+
			`"message_class":"a"},{"name":%s,"message_class":"b"}],"max_reply":`,
			quoted.Draw(t, "id"), quoted.Draw(t, "first"), quoted.Draw(t, "second"))
		for limit := 1; limit < 200; limit++ {
			w, err := parser.Wait(fmt.Appendf(nil, "%s%d}", request, limit))
			if err != nil {
				continue
			}
			for _, c := range w.Conditions {
				reply := wire.Reply{ID: w.ID, Status: wire.Matched, Condition: c.Name, Match: drawMatch(t)}
				if got := reply.Encode(nil, limit); got.Len() > limit {
					t.Fatalf("%s is over %d bytes", got.Bytes(), limit)
				}
			}
			return
		}
		t.Skip("no max_reply is accepted")
	})
}
