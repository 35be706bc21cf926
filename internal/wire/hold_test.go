package wire_test

import (
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestAClaimThatMakesNoSenseIsRefusedWithItsCause(t *testing.T) {
	p := wire.Parser{Prefix: "attesa", Limits: new(limits.Default())}
	for request, hint := range map[string]string{
		`{"message_class":"a","lease":5}`:                 `need a "lock" or a "queue"`,
		`{"lock":"a","queue":"q"}`:                        "waits for nothing else",
		`{"lock":"a","message_class":"b"}`:                "waits for nothing else",
		`{"lock":"a","where":{"x":1}}`:                    "beside a message_class",
		`{"lock":"a","worker":"w"}`:                       "belong to a queue",
		`{"lock":"a.*"}`:                                  "*",
		`{"lock":""}`:                                     "empty",
		`{"lock":7}`:                                      "must be a string",
		`{"lock":"a","slots":0}`:                          "above zero",
		`{"lock":"a","slots":1000000}`:                    "limits.max_holds",
		`{"lock":"a","lease":"2h"}`:                       "limits.max_lease",
		`{"lock":"a","lease":0.0001}`:                     "at least 1ms",
		`{"lock":"a","durable":true,"id":"x"}`:            "do not combine",
		`{"lock":"a","max_reply":40}`:                     "max_reply must be at least",
		`{"queue":""}`:                                    "give it a name",
		`{"queue":"q","slots":2}`:                         "belongs to a lock",
		`{"queue":"q","raw":true}`:                        "beside a queue's",
		`{"queue":"q","message_class":"a","follow":true}`: "do not combine",
		`{"queue":"q","all_of":[{"message_class":"a"}]}`:  "not all_of",
		`{"queue":"q","release":1.798690958e15}`:          "all its digits",
	} {
		if _, err := p.Wait([]byte(request)); err == nil || !strings.Contains(err.Message, hint) {
			t.Errorf("%s: got %v, want %q", request, err, hint)
		}
	}
}

func TestTheDefaultLeaseKeepsToTheLimit(t *testing.T) {
	l := limits.Default()
	l.MaxLease = time.Second
	w, err := wire.Parser{Prefix: "attesa", Limits: &l}.Wait([]byte(`{"lock":"press"}`))
	if err != nil || w.Mode != wire.Lock || w.Claim.Lease != time.Second || w.Claim.Slots != 1 {
		t.Errorf("got %+v, %v", w.Claim, err)
	}
}

func TestAShortReplyKeepsItsHold(t *testing.T) {
	reply := wire.Reply{
		Status: wire.Matched,
		Hold:   &wire.Hold{Fence: 7, Lease: 1500 * time.Millisecond, Seq: 3, Attempt: 2},
		Match:  &wire.Match{Value: wire.Value{JSON: []byte(`["` + strings.Repeat("x", 200) + `"]`)}},
	}
	const want = `{"status":"matched","fence":7,"lease":1.5,"seq":3,"attempt":2,"truncated":true}`
	if got := string(reply.Encode(nil, 100).Bytes()); got != want {
		t.Errorf("got %s", got)
	}
}
