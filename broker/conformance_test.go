package broker_test

// The conformance tests go through what MQTT 3.1.1 and 5 require of a server.
// Each is named by its statements' numbers, or by its section (§) if the rule
// has no number:
//
//	go test ./broker -run 'TestConformance/^5/MQTT-3.3.4-9'
//
// Statements about what this broker does not do are left out: enhanced
// authentication, aliases towards clients, and refusing QoS 2, retained
// messages, wildcards or shared subscriptions.

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A statement is one rule, with its numbers in each version that has it.
type statement struct {
	v311, v5 string
	says     string
	check    func(trial)
}

// checkStatements gives each statement a broker, for each of its versions.
// Several run at once, since some must wait for a second to pass.
func checkStatements(t *testing.T, yaml func(*testing.T) string, statements []statement) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 8)
	for _, s := range statements {
		for version, numbers := range map[byte]string{4: s.v311, 5: s.v5} {
			if numbers == "" {
				continue
			}
			if !strings.HasPrefix(numbers, "§") {
				numbers = "MQTT-" + numbers
			}
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				t.Run(map[byte]string{4: "3.1.1/", 5: "5/"}[version]+numbers+" "+s.says, func(t *testing.T) {
					s.check(trial{scene{testbed.Start(t, yaml(t)), t, version}})
				})
			})
		}
	}
	running.Wait()
}

func inMemory(*testing.T) string      { return "" }
func withDataDir(t *testing.T) string { return "data_dir: " + t.TempDir() }

func withUsers(*testing.T) string { return staff }

// A trial is a scene whose clients look at every packet.
type trial struct{ scene }

// mqttField writes a string after its length.
func mqttField(text string) string { return string(mqtt.String(text)) }

func mqttID(id uint16) string { return string(mqtt.Uint16(id)) }

// rawPacket joins the parts of a body, and puts a fixed header before them.
func rawPacket(first byte, parts ...string) mqtt.Packet {
	return mqtt.Packet{Type: first >> 4, Flags: first & 15, Body: []byte(strings.Join(parts, ""))}
}

// properties writes a list of them, or nothing before MQTT 5.
func (t trial) properties(parts ...string) string {
	if t.version < 5 {
		return ""
	}
	all := strings.Join(parts, "")
	return string(binary.AppendUvarint(nil, uint64(len(all)))) + all
}

// only5 returns text in MQTT 5, and otherwise nothing.
func (t trial) only5(text string) string {
	if t.version < 5 {
		return ""
	}
	return text
}

// connectPacket writes a CONNECT with these flags. rest starts with its properties.
func (t trial) connectPacket(flags byte, rest ...string) mqtt.Packet {
	return rawPacket(0x10, mqttField("MQTT"), string([]byte{t.version, flags, 0, 0}), strings.Join(rest, ""))
}

func (t trial) equal(what string, got, want any) {
	t.t.Helper()
	if got != want {
		t.t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// A strictClient acknowledges nothing by itself, and skips no packet.
type strictClient struct {
	*mqtt.Client
	t trial
}

func (t trial) join(o mqtt.Options) strictClient {
	t.t.Helper()
	o.Version, o.ManualAck = t.version, true
	return strictClient{t.Dial(o), t}
}

func (t trial) client() strictClient { t.t.Helper(); return t.join(mqtt.Options{}) }

// session connects the one persistent client.
func (t trial) session() strictClient {
	t.t.Helper()
	return t.join(mqtt.Options{ClientID: "lasting", Persistent: true})
}

// subscribed subscribes, and returns the client.
func (c strictClient) subscribed(filter string, options byte) strictClient {
	c.t.t.Helper()
	c.Send(rawPacket(0x82, mqttID(900), c.t.properties(), mqttField(filter), string([]byte{options})))
	c.expect(0x90, mqttID(900), c.t.properties(), string([]byte{options & 3}))
	return c
}

func (c strictClient) read() mqtt.Packet {
	c.t.t.Helper()
	p, err := c.TryRead()
	c.t.equal("error", err, nil)
	return p
}

// expect requires exactly this packet next.
func (c strictClient) expect(first byte, parts ...string) {
	c.t.t.Helper()
	c.t.equal("packet", string(c.read().Bytes()), string(rawPacket(first, parts...).Bytes()))
}

// expectQuiet requires that a round trip brings nothing else.
func (c strictClient) expectQuiet() {
	c.t.t.Helper()
	c.Send(rawPacket(0xC0))
	c.expect(0xD0)
}

// receive requires a next message with this payload.
func (c strictClient) receive(payload string) mqtt.Message {
	c.t.t.Helper()
	m := c.Next()
	c.t.equal("payload", m.Payload, payload)
	return m
}

// expectEnd requires that the broker closes the connection, after a DISCONNECT
// with this code in MQTT 5, and after nothing else.
func (c strictClient) expectEnd(code byte) {
	c.t.t.Helper()
	if c.Version == 5 {
		p := c.read()
		c.t.equal("type and code", string(append([]byte{p.Type}, p.Body[:min(1, len(p.Body))]...)),
			string([]byte{mqtt.Disconnect, code}))
	}
	if p, err := c.TryRead(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.t.Fatalf("got %q, %v; want the connection closed", p.Bytes(), err)
	}
}

// publish sends a message from a client of its own, and returns once it has been routed.
func (t trial) publish(m mqtt.Message) {
	t.t.Helper()
	c := t.dial()
	t.equal("refused", c.PublishMessage(m).Code >= 0x80, false)
	c.Sync()
}

// publishOn sends each payload on the topic "t".
func (t trial) publishOn(qos byte, payloads ...string) {
	t.t.Helper()
	for _, payload := range payloads {
		t.publish(mqtt.Message{Topic: "t", Payload: payload, QoS: qos})
	}
}

func (t trial) retain(topic, payload string) {
	t.t.Helper()
	t.publish(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

// letPass returns once this many seconds have passed for the broker.
func (t trial) letPass(seconds string) {
	t.t.Helper()
	clock := t.inbox("clock")
	clock.wait(`"message_class":"never","timeout":` + seconds)
	clock.Expect("timeout")
}

// answerTo sends packets on a new connection, and returns all that comes back before it closes.
func (t trial) answerTo(packets ...mqtt.Packet) []mqtt.Packet {
	t.t.Helper()
	conn, err := net.Dial("tcp", t.Address)
	t.equal("error", err, nil)
	defer conn.Close()
	c := mqtt.Bare(t.t, conn, t.version)
	c.Send(packets...)
	var answers []mqtt.Packet
	for {
		p, err := c.TryRead()
		if err != nil {
			t.equal("the connection stayed open", errors.Is(err, os.ErrDeadlineExceeded), false)
			return answers
		}
		answers = append(answers, p)
	}
}

// expectRefused requires one CONNACK with this code and no session, or for code 0 no answer at all.
func (t trial) expectRefused(code byte, packets ...mqtt.Packet) {
	t.t.Helper()
	got, want := "", ""
	for _, p := range t.answerTo(packets...) {
		got += string(append([]byte{p.Type}, p.Body[:min(2, len(p.Body))]...))
	}
	if code != 0 {
		want = string([]byte{mqtt.Connack, 0, code})
	}
	t.equal("types and codes", got, want)
}
