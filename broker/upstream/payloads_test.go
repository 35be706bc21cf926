package upstream_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/testbed/peers"
)

// A payloadCase is one line of the cases that the waiter's own tests use too.
type payloadCase struct {
	Name    string          `json:"name"`
	Where   json.RawMessage `json:"where"`
	Text    string          `json:"payload"`
	Bytes   []byte          `json:"payload_base64"`
	Matches bool            `json:"matches"`
}

func TestPayloadsAreReadAsOnTheEmbeddedBroker(t *testing.T) {
	lines, err := os.ReadFile("testdata/payloads.jsonl")
	check(t, err)
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	start(t, at(t, m.Address, ""))
	for line := range strings.Lines(string(lines)) {
		var c payloadCase
		check(t, json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			me, topic, payload := join(t, m.Address, "attesa", ""), "case/"+c.Name, c.Text+string(c.Bytes)
			expect := func() {
				t.Helper()
				if c.Matches {
					me.Expect("matched")
				} else {
					me.cancel("w")
				}
			}
			me.arm(`"id":"w","message_class":%q,"where":%s`, topic, c.Where)
			me.retain(topic, payload)
			expect()
			if payload != "" { // or nothing is stored
				me.arm(`"id":"w","retained":true,"message_class":%q,"where":%s`, topic, c.Where)
				expect()
			}
		})
	}
}
