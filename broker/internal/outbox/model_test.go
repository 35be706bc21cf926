package outbox_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
)

// A model is a client that keeps MQTT's rules, and checks what an outbox sends it.
type model struct {
	*bed
	chance *rand.Rand
	box    *outbox.Outbox
	conn   *connection // nil while offline
	sent   int         // as the last Close said

	history []record
	newest  int             // of the messages that it has had
	held    map[uint16]bool // QoS 2 ids that await their PUBREL
	open    map[uint16]bool // ids that count against this connection's window
	owed    []answer
}

type record struct {
	qos     byte
	size    int
	mayMiss bool // QoS 0, and the connection was down or broke before it came
	id      uint16
	times   int // that the client has acted on it
	settled bool
}

type answer struct {
	kind    byte
	id      uint16
	message int // for a PUBACK
}

func TestAClientGetsEverythingInOrderThroughBreaksAndRestarts(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bothWays(t, func(b *bed) {
				m := &model{
					bed:    b,
					chance: rand.New(rand.NewPCG(seed, 0)),
					box:    b.newOutbox(),
					newest: -1,
					held:   map[uint16]bool{},
				}
				for range 600 {
					m.step()
				}
				m.finish()
			})
		})
	}
}

func (m *model) step() {
	if m.chance.IntN(2) == 0 { // otherwise the next step races with the store
		synctest.Wait()
	}
	switch n := m.chance.IntN(100); {
	case n < 30:
		m.publish()
	case m.conn == nil && n < 35 && m.Store != nil:
		m.restartService(n%2 == 0)
	case m.conn == nil:
		if n < 45 {
			m.connect()
		}
	case n < 33:
		m.disconnect()
	case n < 60:
		m.conn.take()
		m.receive(m.conn.whole())
	case len(m.owed) > 0:
		m.answer(m.chance.IntN(len(m.owed)))
	}
}

func (m *model) publish() {
	r := record{qos: byte(m.chance.IntN(3)), size: m.chance.IntN(300)}
	if m.chance.IntN(25) == 0 {
		r.size = m.chance.IntN(300 << 10)
	}
	next := message(len(m.history), r.qos, r.size)
	next.Reply = m.chance.IntN(4) == 0
	r.mayMiss = r.qos == 0 && m.conn == nil && !next.Reply
	m.history = append(m.history, r)
	m.send(next, m.box)
}

func (m *model) connect() {
	m.conn, m.open = m.bed.open(m.box, 1+m.chance.IntN(12)), map[uint16]bool{}
	if m.chance.IntN(2) == 0 { // some clients do not wait to be asked again
		for _, id := range slices.Sorted(maps.Keys(m.held)) {
			m.owed = append(m.owed, answer{kind: packets.Pubrec, id: id})
			m.answer(0)
		}
	}
}

func (m *model) disconnect() {
	m.sent, m.conn, m.owed = m.box.Close(), nil, nil
	for i := range m.history {
		m.history[i].mayMiss = m.history[i].qos == 0
	}
}

func (m *model) restartService(crashed bool) {
	head := saved.Head{Left: 1, Sent: m.sent}
	if crashed {
		head = saved.Head{}
	}
	m.box = m.restart(head)
	if crashed {
		m.sent = m.box.Len()
	}
}

func (m *model) receive(all []*packets.Packet) {
	for _, pk := range all {
		if pk.FixedHeader.Type == packets.Pubrel {
			delete(m.held, pk.PacketID)
			m.owed = append(m.owed, answer{kind: packets.Pubcomp, id: pk.PacketID})
		} else {
			m.receiveMessage(pk)
		}
	}
}

func (m *model) receiveMessage(pk *packets.Packet) {
	n, _ := strconv.Atoi(pk.TopicName)
	r, id := &m.history[n], pk.PacketID
	switch {
	case pk.FixedHeader.Qos != r.qos || len(pk.Payload) != r.size:
		m.t.Fatalf("message %d has QoS %d and %d bytes, want %+v", n, pk.FixedHeader.Qos, len(pk.Payload), *r)
	case r.times == 0 && n < m.newest:
		m.t.Fatalf("message %d follows %d", n, m.newest)
	case r.times > 0 && (id != r.id || !pk.FixedHeader.Dup || r.settled):
		m.t.Fatalf("message %d comes again with id %d and DUP %v, after %+v", n, id, pk.FixedHeader.Dup, *r)
	case m.open[id]:
		m.t.Fatalf("message %d has the id %d, which is in use", n, id)
	}
	m.newest, r.id = max(m.newest, n), id
	if !m.held[id] {
		r.times++
	}
	switch r.qos {
	case 0:
		return
	case 1:
		m.owed = append(m.owed, answer{packets.Puback, id, n})
	case 2:
		m.held[id] = true
		m.owed = append(m.owed, answer{kind: packets.Pubrec, id: id})
	}
	m.open[id] = true
	if len(m.open) > m.conn.Window {
		m.t.Fatalf("%d messages are unacknowledged, in a window of %d", len(m.open), m.conn.Window)
	}
}

func (m *model) answer(i int) {
	a := m.owed[i]
	m.owed = slices.Delete(m.owed, i, i+1)
	if a.kind != packets.Pubrec {
		expect(m.t, "the answer fits", m.box.Acknowledged(a.kind, a.id), true)
		delete(m.open, a.id)
		if a.kind == packets.Puback {
			m.history[a.message].settled = true
		}
		return
	}
	switch next, _ := m.box.Received(a.id); next {
	case outbox.Release, outbox.NotFound:
		m.conn.Write(func(out []byte) []byte {
			return m.conn.Peer.AppendAck(out, packets.Pubrel, a.id, packets.CodeSuccess)
		})
	case outbox.Violation:
		m.t.Fatalf("PUBREC does not fit the id %d", a.id)
	}
}

func (m *model) finish() {
	if m.conn == nil {
		m.connect()
	}
	for m.receive(m.conn.read()); len(m.owed) > 0; m.receive(m.conn.read()) {
		for len(m.owed) > 0 {
			m.answer(0)
		}
	}
	for n, r := range m.history {
		if r.times == 0 && !r.mayMiss || r.times > 1 && r.qos != 1 {
			m.t.Errorf("message %d came %d times at QoS %d", n, r.times, r.qos)
		}
	}
	expect(m.t, "ids that were never released", len(m.held), 0)
	expect(m.t, "dropped", m.box.Dropped(), 0)
	m.expectEmpty(m.box)
	m.box.Close()
}
