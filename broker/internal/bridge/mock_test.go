package bridge_test

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A profile is what a hosted broker's documentation says of it.
type profile struct {
	granted       packets.Properties // in CONNACK
	filtersAtOnce int                // it hangs up on more
	slashes       int                // likewise
	denied        string             // a filter
	strictTrees   bool               // "a/#" does not match "a", and a wildcard gets no replay
	lateReplay    bool               // it replays when the test says, by the subscription as it is then
	tls           *tls.Config
}

var (
	aws = profile{
		granted: packets.Properties{
			ReceiveMaximum:    new(uint16(100)),
			MaximumQOS:        new(byte(1)),
			MaximumPacketSize: new(uint32(128 << 10)),
			SubIDAvailable:    new(byte(0)),
		},
		filtersAtOnce: 8,
		slashes:       7,
		strictTrees:   true,
	}
	emqx = profile{granted: packets.Properties{ReceiveMaximum: new(uint16(32))}, denied: "#", lateReplay: true}
)

// A mock is a far broker with a profile, for one MQTT 5 client.
type mock struct {
	address string
	t       *testing.T

	mu sync.Mutex
	profile
	conn          net.Conn
	present       bool
	silent        bool // it acknowledges no publish
	subscriptions map[string]subscription
	retained      map[string]string
	owed          []string // filters that have yet to get their replay
	lastID        uint16
	got           []received
	pings         []time.Time
}

type subscription struct {
	packets.SubOptions
	id *int
}

type received struct {
	*packets.Publish
	at time.Time
}

func startMock(t *testing.T, p profile) *mock {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	equal(t, "error", err, nil)
	if p.tls != nil {
		l = tls.NewListener(l, p.tls)
	}
	t.Cleanup(func() { l.Close() })
	m := &mock{
		address:       l.Addr().String(),
		t:             t,
		profile:       p,
		subscriptions: map[string]subscription{},
		retained:      map[string]string{},
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			m.serve(conn)
		}
	}()
	return m
}

func (m *mock) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	m.locked(func() { m.conn = conn })
	for goOn := true; goOn; {
		p, err := packets.ReadPacket(conn)
		m.locked(func() { goOn = err == nil && m.handle(p) })
	}
}

func (m *mock) write(p io.WriterTo) { _, _ = p.WriteTo(m.conn) } // reading notices the end

func (m *mock) handle(packet *packets.ControlPacket) (goOn bool) {
	switch p := packet.Content.(type) {
	case *packets.Connect:
		m.write(&packets.Connack{SessionPresent: m.present && !p.CleanStart, Properties: &m.granted})
		m.present = true
	case *packets.Pingreq:
		m.pings = append(m.pings, time.Now())
		m.write(&packets.Pingresp{})
	case *packets.Subscribe:
		return m.subscribe(p)
	case *packets.Unsubscribe:
		for _, f := range p.Topics {
			delete(m.subscriptions, f)
		}
		m.write(&packets.Unsuback{PacketID: p.PacketID, Reasons: make([]byte, len(p.Topics))})
	case *packets.Publish:
		if m.slashes > 0 && strings.Count(p.Topic, "/") > m.slashes {
			return false
		}
		m.got = append(m.got, received{p, time.Now()})
		m.route(p.Topic, string(p.Payload), p.Retain, true)
		if p.QoS > 0 && !m.silent {
			m.write(&packets.Puback{PacketID: p.PacketID})
		}
	}
	return true
}

func (m *mock) subscribe(p *packets.Subscribe) (goOn bool) {
	id := p.Properties.SubscriptionIdentifier
	if len(p.Subscriptions) > cmp.Or(m.filtersAtOnce, 1000) || id != nil && m.granted.SubIDAvailable != nil {
		m.t.Errorf("the far broker would hang up on %v", p)
		return false
	}
	suback := &packets.Suback{PacketID: p.PacketID}
	for _, s := range p.Subscriptions {
		if s.Topic == m.denied {
			suback.Reasons = append(suback.Reasons, packets.SubackNotauthorized)
			continue
		}
		suback.Reasons = append(suback.Reasons, s.QoS)
		m.subscriptions[s.Topic] = subscription{s, id}
		replays := !m.strictTrees || !strings.ContainsAny(s.Topic, "+#")
		if s.RetainHandling == packets.RetainSendOnSubscribe && replays {
			m.owed = append(m.owed, s.Topic)
		}
	}
	m.write(suback)
	if !m.lateReplay {
		m.sendOwed()
	}
	return true
}

func (m *mock) matches(filter, topic string) bool {
	f, _ := class.FromTopicFilter(filter)
	c, _ := class.FromTopic(topic)
	return f.Matches(c) && (!m.strictTrees || filter != topic+"/#")
}

func (m *mock) replay() { m.locked(m.sendOwed) }

func (m *mock) sendOwed() {
	for _, filter := range m.owed {
		for topic, payload := range m.retained {
			if m.matches(filter, topic) {
				m.send(m.subscriptions[filter], topic, payload, true)
			}
		}
	}
	m.owed = nil
}

// publish is another client's.
func (m *mock) publish(topic, payload string, retain bool) {
	m.locked(func() { m.route(topic, payload, retain, false) })
}

func (m *mock) route(topic, payload string, retain, own bool) {
	if retain {
		m.retained[topic] = payload
	}
	for filter, s := range m.subscriptions {
		if m.matches(filter, topic) && (!own || !s.NoLocal) {
			m.send(s, topic, payload, retain && s.RetainAsPublished)
		}
	}
}

func (m *mock) send(s subscription, topic, payload string, retain bool) {
	m.lastID++
	m.write(&packets.Publish{
		Topic:      topic,
		Payload:    []byte(payload),
		QoS:        s.QoS,
		Retain:     retain,
		PacketID:   m.lastID,
		Properties: &packets.Properties{SubscriptionIdentifier: s.id},
	})
}

func (m *mock) received() (got []received) {
	m.locked(func() { got = m.got })
	return got
}
