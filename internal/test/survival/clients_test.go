package survival

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// The clients here keep their side of a session as MQTT asks, through any number
// of connections. So whatever is lost or doubled is the broker's doing.

func packetID(p mqtt.Packet) uint16 { return binary.BigEndian.Uint16(p.Body) }

func answer(kind byte, id uint16) mqtt.Packet {
	p := mqtt.Packet{Type: kind, Body: mqtt.Uint16(id)}
	if kind == mqtt.Pubrel {
		p.Flags = 2
	}
	return p
}

func refused(p mqtt.Packet) bool { return len(p.Body) > 2 && p.Body[2] >= 0x80 }

// messageOf decodes a PUBLISH, without its properties.
func messageOf(p mqtt.Packet, version byte) mqtt.Message {
	length := int(binary.BigEndian.Uint16(p.Body))
	m, rest := mqtt.Message{Topic: string(p.Body[2 : 2+length]), QoS: p.Flags >> 1 & 3}, p.Body[2+length:]
	if m.QoS > 0 {
		m.ID, rest = binary.BigEndian.Uint16(rest), rest[2:]
	}
	if version == 5 {
		properties, n := binary.Uvarint(rest)
		rest = rest[n+int(properties):]
	}
	m.Payload = string(rest)
	return m
}

// reading is a meter's nth payload. Some are large, so that the log is compacted often.
func reading(n int) string {
	size := n % 100
	if n%23 == 0 {
		size = 40_000
	}
	return fmt.Sprint(n, " ", strings.Repeat(string(rune('a'+n%26)), size))
}

func numberOf(payload string) int {
	text, _, _ := strings.Cut(payload, " ")
	n, _ := strconv.Atoi(text)
	return n
}

// A meter publishes numbered readings, several at a time.
type meter struct {
	topic        string
	version, qos byte
	retain       bool

	sent, acknowledged int
	flights            []flight
}

type flight struct {
	number   int
	released bool
}

const meterWindow = 8

func idOf(number int) uint16 { return uint16(number%50 + 1) } // so that ids are soon used again

func (m *meter) packet(f flight, again bool) mqtt.Packet {
	if f.released {
		return answer(mqtt.Pubrel, idOf(f.number))
	}
	return mqtt.Message{
		Topic:   m.topic,
		Payload: reading(f.number),
		QoS:     m.qos,
		Retain:  m.retain,
		Dup:     again,
		ID:      idOf(f.number),
	}.Packet(m.version)
}

func (m *meter) options() mqtt.Options {
	return mqtt.Options{Version: m.version, ClientID: m.topic, Persistent: true}
}

// run sends again what was not acknowledged, and then more while there is progress
// to report. It returns when the connection ends, or with nil progress when all is done.
func (m *meter) run(t *testing.T, c *mqtt.Client, progress chan<- struct{}) {
	var out []mqtt.Packet
	for _, f := range m.flights {
		out = append(out, m.packet(f, true))
	}
	for {
		for progress != nil && len(m.flights) < meterWindow {
			m.sent++
			m.flights = append(m.flights, flight{number: m.sent})
			out = append(out, m.packet(flight{number: m.sent}, false))
		}
		if len(m.flights) == 0 || c.TrySend(out...) != nil {
			return
		}
		p, err := c.TryRead()
		if err != nil {
			return
		}
		i := slices.IndexFunc(m.flights, func(f flight) bool { return idOf(f.number) == packetID(p) })
		if i < 0 || p.Type != mqtt.Pubcomp && refused(p) { // a PUBREL that is sent again may find its id gone
			t.Errorf("%s got the packet %d %q", m.topic, p.Type, p.Body)
			return
		}
		m.acknowledged, out = max(m.acknowledged, m.flights[i].number), nil
		if p.Type == mqtt.Pubrec {
			m.flights[i].released = true
			out = append(out, m.packet(m.flights[i], false))
		} else {
			m.flights = slices.Delete(m.flights, i, i+1)
		}
		select {
		case progress <- struct{}{}:
		default:
		}
	}
}

// A historian requires every meter's readings in order, and at QoS 2 only once.
type historian struct {
	mqtt.Options
	last       map[string]int  // by topic
	unreleased map[uint16]bool // the ids of QoS 2 messages
}

func newHistorian(o mqtt.Options) *historian {
	o.Persistent = true
	return &historian{o, map[string]int{}, map[uint16]bool{}}
}

const lastTopic = "plant/end"

// run returns when the connection ends, or the payload end comes on lastTopic.
func (h *historian) run(t *testing.T, c *mqtt.Client, end string) {
	for {
		p, err := c.TryRead()
		if err != nil {
			return
		}
		switch p.Type {
		case mqtt.Pubrel:
			delete(h.unreleased, packetID(p))
			_ = c.TrySend(answer(mqtt.Pubcomp, packetID(p))) // what has arrived can still be read
		case mqtt.Publish:
			m := messageOf(p, c.Version)
			if m.Topic != lastTopic && !h.take(t, m) {
				return
			}
			c.Ack(m)
			if m.Topic == lastTopic && m.Payload == end {
				return
			}
		}
	}
}

func (h *historian) take(t *testing.T, m mqtt.Message) bool {
	if m.QoS == 2 {
		if h.unreleased[m.ID] {
			return true
		}
		h.unreleased[m.ID] = true
	}
	n, last := numberOf(m.Payload), h.last[m.Topic]
	if m.Payload != reading(n) || n > last+1 || m.QoS == 2 && n <= last {
		t.Errorf("%s got %.20q on %s at QoS %d, after reading %d", h.ClientID, m.Payload, m.Topic, m.QoS, last)
		return false
	}
	h.last[m.Topic] = max(n, last)
	return true
}
