package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var parser = wire.Parser{Prefix: wire.DefaultPrefix, Limits: new(limits.Default())}

func wait(t *testing.T, request string) wire.Wait {
	t.Helper()
	w, err := parser.Wait([]byte(request))
	if err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return w
}

func publish(t *testing.T, request string) wire.Publish {
	t.Helper()
	p, err := parser.Publish([]byte(request))
	if err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return p
}

func TestAWaitIsReadAsItWasSent(t *testing.T) {
	w := wait(t, "\ufeff"+`{"id":"job-7","message_class":["wkf.order","a/+"],`+
		`"reply_to":"attesa/reply/a","ack":true,"raw":true,"max_reply":99,"where":null}`+"\r\n")
	if w.Envelope != (wire.Envelope{ID: "job-7", ReplyTo: "attesa/reply/a", MaxReply: 99}) || !w.Ack || !w.Raw ||
		w.Mode != wire.Single ||
		fmt.Sprint(w.Conditions[0].Filters) != "[wkf.order a/+]" {
		t.Errorf("got %+v", w)
	}
	w = wait(t, `{"any_of":[{"name":"ok","message_class":"a"},{"message_class":"b","retained":true}]}`)
	if w.Mode != wire.AnyOf || w.Conditions[0].Name != "ok" || w.Conditions[1].Name != "1" || !w.WantsRetained() {
		t.Errorf("got %+v", w)
	}
	for text, want := range map[string]time.Duration{
		`"1.5s"`: 1500 * time.Millisecond,
		`"0.3"`:  300 * time.Millisecond,
		`"2d"`:   48 * time.Hour,
		"2":      2 * time.Second,
		"1e-12":  1,
		"1e999":  wire.MaxTimeout,
		"null":   0,
	} {
		if got := wait(t, `{"message_class":"a","timeout":`+text+`}`).Timeout; got != want {
			t.Errorf("timeout %s is %v, want %v", text, got, want)
		}
	}
}

// with is a good wait and these fields.
func with(fields string) string { return `{"message_class":"a",` + fields + "}" }

func list(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

var rejections = []struct {
	request string
	code    wire.Code
	hint    string
}{
	{"wkf.order", wire.BadRequest, "not valid JSON"},
	{"[]", wire.BadRequest, "must be a JSON object"},
	{"{}", wire.BadRequest, "say what to wait for"},
	{strings.Repeat("[", 9999), wire.BadRequest, "levels deep"},
	{with(`"timout":1`), wire.BadRequest, `did you mean "timeout"`},
	{with(`"colour":1`), wire.BadRequest, `unknown field "colour"`},
	{with(`"id":"a","id":"b"`), wire.BadRequest, "given twice"},
	{with(`"id":7`), wire.BadRequest, "id must be a string"},
	{with(`"ack":"true"`), wire.BadRequest, "true or false"},
	{with(`"timeout":0`), wire.BadRequest, "above zero"},
	{with(`"timeout":"-1s"`), wire.BadRequest, "above zero"},
	{with(`"max_reply":1.5`), wire.BadRequest, "whole number"},
	{with(`"max_reply":5`), wire.BadRequest, "must be at least"},
	{with(`"where":{"a":{"is":1}}`), wire.BadRequest, "unknown operator"},
	{with(`"durable":true`), wire.BadRequest, "needs an id"},
	{with(`"durable":true,"id":"a","follow":true`), wire.BadRequest, "does not combine"},
	{with(`"parties":2`), wire.BadRequest, "go together"},
	{with(`"barrier":"b"`), wire.BadRequest, "only one of"},
	{`{"all_of":[{"message_class":"a"}],"follow":true}`, wire.BadRequest, "does not combine"},
	{`{"any_of":[{"message_class":"a"}],"retained":true}`, wire.BadRequest, "inside each condition"},
	{`{"any_of":[{"any_of":[]}]}`, wire.BadRequest, "unknown field"},
	{`{"any_of":[{}]}`, wire.BadRequest, "no message_class"},
	{`{"any_of":[]}`, wire.BadRequest, "list of conditions"},
	{`{"message_class":[["a"]]}`, wire.BadRequest, "list of strings"},
	{`{"message_class":{"a":"b"}}`, wire.BadRequest, "list of strings"},
	{`{"message_class":[]}`, wire.BadFilter, "empty list"},
	{`{"message_class":"a.#"}`, wire.BadFilter, `drop ".#"`},
	{`{"message_class":"attesa.reply"}`, wire.BadFilter, "reserved"},
	{`{"message_class":"` + strings.Repeat("a.", 64) + `a"}`, wire.Limit, "max_topic_depth"},
	{`{"message_class":` + list(`"a"`, 33) + "}", wire.Limit, "max_filters"},
	{`{"any_of":` + list(`{"message_class":"a"}`, 2049) + "}", wire.Limit, "max_conditions"},
	{with(`"id":"` + strings.Repeat("a", 257) + `"`), wire.Limit, "at most 256"},
	{with(`"ack":true` + strings.Repeat(" ", 512<<10)), wire.Limit, "max_request_size"},
}

func TestAFaultyWaitGetsItsCodeAndAHint(t *testing.T) {
	for _, c := range rejections {
		if _, err := parser.Wait([]byte(c.request)); err == nil ||
			err.Code != c.code || !strings.Contains(err.Message, c.hint) {
			t.Errorf("%.70s: got %#v, want %s with %q", c.request, err, c.code, c.hint)
		}
	}
}

func TestAFaultyPublishGetsItsCode(t *testing.T) {
	for request, code := range map[string]wire.Code{
		`{"value":["a"]}`: wire.BadRequest, with(`"value":"a"`): wire.BadRequest,
		`{"message_class":"a.*"}`: wire.BadFilter, `{"message_class":"a..b"}`: wire.BadFilter,
		`{"message_class":["a","attesa.wait"]}`: wire.BadFilter, `{"message_class":"$SYS.a"}`: wire.BadFilter,
		with(`"source_des":"` + strings.Repeat("a", 1025) + `"`): wire.Limit,
	} {
		if _, err := parser.Publish([]byte(request)); err == nil || err.Code != code {
			t.Errorf("%.70s: got %#v, want %s", request, err, code)
		}
	}
}

func TestARejectionCanStillBeAddressed(t *testing.T) {
	got := wire.SalvageEnvelope([]byte(`{"id":7,"reply_to":"attesa/reply/a","message_class":["a`))
	if got != (wire.Envelope{ID: "7", ReplyTo: "attesa/reply/a"}) {
		t.Errorf("got %+v", got)
	}
}

func TestARequestSentAgainMayDifferOnlyInSpellingAndTime(t *testing.T) {
	first := wait(t, with(`"where":{"a":1,"b":2},"timeout":1`))
	for request, want := range map[string]bool{
		`{"message_class":["a/#"],"where":{"b":2,"a":1},"ack":true,"explain":true}`: true,
		with(`"where":{"a":1,"b":2},"for":1`):                                       false,
		with(`"where":{"a":1,"b":2},"from":{"a":0}`):                                false,
		with(`"where":{"a":1,"b":2},"select":"a"`):                                  false,
		`{"message_class":"b","where":{"a":1,"b":2}}`:                               false,
		with(`"where":{"a":1,"b":2},"raw":true`):                                    false,
		with(`"where":{"a":1}`):                                                     false,
	} {
		if again := wait(t, request); first.Equal(&again.Terms) != want {
			t.Errorf("%s is the same wait = %t", request, !want)
		}
	}
}

func TestWhatMakesNoSenseIsRefusedWithTheReason(t *testing.T) {
	const two = `[{"message_class":"a"},{"message_class":"b"}]`
	for request, hint := range map[string]string{
		with(`"for":1`):                                          "for needs where",
		with(`"for":1,"where":{}`):                               "for needs where",
		with(`"from":{"a":1}`):                                   "from needs where",
		with(`"from":{},"where":{"a":1}`):                        "from has no tests",
		with(`"from":{"a":[]},"where":{"a":1}`):                  `from "a": eq takes`,
		with(`"for":1,"silent":1,"where":{"a":1}`):               "exclude each other",
		with(`"from":{"a":0},"silent":1,"where":{"a":1}`):        "exclude each other",
		with(`"silent":"5 parsecs"`):                             "no unit",
		with(`"silent":true`):                                    "number of seconds",
		with(`"need":1`):                                         "has no all_of",
		with(`"select":[]`):                                      "list of paths",
		with(`"select":["a..b"]`):                                "a path is",
		with(`"select":["a"],"raw":true`):                        "exclude each other",
		with(`"select":["a"],"silent":1`):                        "has none",
		`{"barrier":"b","parties":2,"select":["a"]}`:             "has none",
		`{"any_of":` + two + `,"in_order":true}`:                 "has no all_of",
		`{"any_of":` + two + `,"silent":1}`:                      "inside each condition",
		`{"all_of":` + two + `,"need":3}`:                        "only 2 conditions",
		`{"all_of":` + two + `,"need":1,"in_order":true}`:        "does not combine",
		`{"all_of":` + two + `,"together":true,"in_order":true}`: "exclude each other",
	} {
		if _, err := parser.Wait([]byte(request)); err == nil ||
			err.Code != wire.BadRequest || !strings.Contains(err.Message, hint) {
			t.Errorf("%s: got %#v, want the hint %q", request, err, hint)
		}
	}
}

func TestOnlyExactRequestTopicsCarryRequests(t *testing.T) {
	for topic, want := range map[string]string{
		"attesa/wait": "wait:", "attesa/cancel/gw1": "cancel:gw1",
		"attesa":          ":",
		"attesa/wait/":    ":",
		"attesa/wait/a/b": ":",
		"attesa/waits":    ":",
		"attesa2/wait":    ":",
		"attesa/reply/a":  ":",
	} {
		op, user, ok := wire.DefaultPrefix.ParseRequestTopic(topic)
		if string(op)+":"+user != want || ok != (want != ":") ||
			ok && wire.DefaultPrefix.RequestTopic(op, user) != topic {
			t.Errorf("%s is %q from %q, %t", topic, op, user, ok)
		}
	}
}

func TestTheReplyTopicOfAStoredWaitNeverChanges(t *testing.T) {
	if got := wire.DefaultPrefix.ReplyTopicForID("gw1",
		"abc"); got != "attesa/reply/gw1/id/ba7816bf8f01cfea414140de5dae2223" {
		t.Errorf("got %s", got)
	}
}

func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		with(`"value":["a",1],"source_guid":"s"`),
		`{"barrier":"a","parties":2}`,
		`{"id":"a","ack":true}`,
		with(`"where":{"a":{"in":[1]}}`),
	} {
		f.Add([]byte(seed))
	}
	for _, c := range rejections {
		f.Add([]byte(c.request))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		w, waitErr := parser.Wait(request)
		_, cancelErr := parser.Cancel(request)
		p, publishErr := parser.Publish(request)
		if waitErr == nil &&
			((w.Mode == wire.Barrier) != (len(w.Conditions) == 0) || w.Timeout < 0 || !w.Equal(&w.Terms)) {
			t.Errorf("accepted %+v", w)
		}
		if publishErr == nil && (len(p.Classes) == 0 || !json.Valid(wire.ValueOf(p.Payload, false).JSON)) {
			t.Errorf("accepted %+v", p)
		}
		for _, err := range []*wire.Error{waitErr, cancelErr, publishErr} {
			reply := wire.Reply{ID: wire.SalvageEnvelope(request).ID, Status: wire.Rejected, Error: err}
			if text := reply.Encode(nil, 0).Bytes(); !json.Valid(text) || len(text) > 32<<10 {
				t.Errorf("the rejection has %d bytes: %.200s", len(text), text)
			}
		}
	})
}
