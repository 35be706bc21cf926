package waiter_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// inBothModes runs a test against the embedded broker, and against a waiter on Mosquitto.
func inBothModes(t *testing.T, test func(t *testing.T, s station)) {
	t.Run("embedded", func(t *testing.T) { test(t, newStation(t, testbed.Start(t, "").Address, "gw")) })
	t.Run("upstream", func(t *testing.T) {
		m, log := peers.StartOpenMosquitto(t, "set_tcp_nodelay true"), &testbed.Log{}
		b, err := upstream.Start(testbed.Config(t, "upstream: {url: tcp://"+m.Address+"}"),
			slog.New(slog.NewTextHandler(log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = b.Close() })
		log.Await(t, "msg=online ")
		test(t, newStation(t, m.Address, "gw"))
	})
}

// arm returns once the wait is armed, in either mode.
func (s station) arm(fields string) {
	s.ask(`"ack":true,` + fields)
	s.Expect("armed")
}

// answer sends a request, and returns the next reply.
func (s station) answer(op, fields string) jsonpath.Result {
	s.PublishMessage(s.request(op, fields))
	return jsonpath.Parse(s.Next().Payload)
}

func TestPayloadsAreReadAsDevicesSendThem(t *testing.T) {
	cases, err := os.ReadFile("../internal/where/testdata/payloads.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	inBothModes(t, func(t *testing.T, s station) {
		for line := range strings.Lines(string(cases)) {
			var c struct {
				Name, Payload string
				Binary        []byte `json:"payload_base64"`
				Where         json.RawMessage
				Matches       bool
			}
			if err := json.Unmarshal([]byte(line), &c); err != nil {
				t.Fatal(err)
			}
			payload := c.Payload + string(c.Binary)
			s.arm(fmt.Sprintf(`"id":"w","message_class":%q,"where":%s`, c.Name, c.Where))
			explained := s.answer("explain", fmt.Sprintf(`"topic":%q,"payload":%q,"encoding":"base64"`,
				c.Name, base64.StdEncoding.EncodeToString([]byte(payload))))
			if (explained.Get("matched").Int() == 1) != c.Matches {
				t.Errorf("%s: explain says %s", c.Name, explained.Raw)
			}
			s.Publish(c.Name, payload)
			if c.Matches {
				if r := s.Expect("matched"); c.Binary == nil && r.Value[0] != payload {
					t.Errorf("%s: the value is %q", c.Name, r.Value)
				}
				continue
			}
			want := c.Name + ": " + explained.Get("near_misses.0.reasons.0").Str
			if got := s.answer("list", `"id":"l"`); got.Get("waits.0.reason").Str != want {
				t.Errorf("%s: got %s, want the reason %s", c.Name, got.Raw, want)
			}
			s.cancel("w")
			s.Expect("cancelled")
		}
	})
}

func TestAPublishedValueOfOneElementIsTestedAsThatElement(t *testing.T) {
	inBothModes(t, func(t *testing.T, s station) {
		s.arm(`"message_class":"order","where":{"id":4711}`)
		s.Publish("attesa/publish", `{"message_class":"order","value":[{"id":4711},"more"]}`)
		s.Publish("order", `[{"id":4711}]`)
		s.Publish("attesa/publish", `{"message_class":"order","value":["{\"id\":4711}"]}`)
		if r := s.Expect("matched", `{"id":4711}`); r.Topic != "" {
			t.Errorf("got %+v", r)
		}
	})
}

func TestALargePayloadEndsJustTheWaitsThatItPasses(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	var elements []string
	for n := range 5000 {
		elements = append(elements, fmt.Sprintf(`{"id":%d,"v":%d}`, n, 2*n))
	}
	for id, tests := range map[string]string{
		"pair": `{"e.*.id":4000,"e.*.v":{"ge":8000}}`, "mixed": `{"e.*.id":4000,"e.*.v":{"gt":8000}}`,
		"high": `{"kind":"x","e.*.v":{"gt":9998}}`, "tag": `{"tags":{"contains":"c"}}`, "other": `{"kind":"y"}`,
	} {
		s.arm(fmt.Sprintf(`"id":%q,"message_class":"big","where":%s,"select":["e.*.v","kind"]`, id, tests))
	}
	s.Publish("big", `{"kind":"x","tags":["a","b"],"e":[`+strings.Join(elements, ",")+`]}`)
	if r := s.Expect("matched", "8000", "x"); r.ID != "pair" {
		t.Errorf("got %+v", r)
	}
	const want = "big: e.*.v is 8000, wanted more than 8000"
	if got := s.answer("list", `"id":"l"`); got.Get(`waits.#(id=="mixed").reason`).Str != want ||
		got.Get("waits.#").Int() != 4 {
		t.Errorf("got %s", got.Raw)
	}
}
