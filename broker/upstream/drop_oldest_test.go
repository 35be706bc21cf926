package upstream_test

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// An oldestDropper makes a Mosquitto that drops nothing look like a broker that drops the
// oldest message of a full queue, and gives a packet id only to those that it sends.
type oldestDropper struct {
	address string
	room    int

	mu      sync.Mutex
	stalled bool
	clients []*dropQueue
	dropped int
	queued  int // ever
}

type dropQueue struct {
	client  net.Conn
	waiting []*packets.PublishPacket
	lastID  uint16
}

func newOldestDropper(t *testing.T, broker string, room int) *oldestDropper {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	d := &oldestDropper{address: l.Addr().String(), room: room}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", broker); err == nil {
				d.carry(near, far)
			}
		}
	}()
	return d
}

func (d *oldestDropper) carry(near, far net.Conn) {
	q := &dropQueue{client: near}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clients = append(d.clients, q)
	go relay(near, far, func(p packets.ControlPacket) bool {
		_, isPuback := p.(*packets.PubackPacket)
		return !isPuback
	})
	go relay(far, near, func(p packets.ControlPacket) bool {
		m, isMessage := p.(*packets.PublishPacket)
		if !isMessage || m.Qos == 0 {
			return true
		}
		puback := packets.NewControlPacket(packets.Puback).(*packets.PubackPacket)
		puback.MessageID = m.MessageID
		_ = puback.Write(far) // the next read fails too
		d.enqueue(q, m)
		return false
	})
}

func (d *oldestDropper) enqueue(q *dropQueue, m *packets.PublishPacket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queued++
	q.waiting = append(q.waiting, m)
	if len(q.waiting) > d.room {
		q.waiting = q.waiting[1:]
		d.dropped++
	}
	if !d.stalled {
		q.flush()
	}
}

func (q *dropQueue) flush() {
	for _, m := range q.waiting {
		q.lastID++
		m.MessageID = q.lastID
		_ = m.Write(q.client) // the other direction ends the connection
	}
	q.waiting = nil
}

func (d *oldestDropper) counts() (queued, dropped int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queued, d.dropped
}

func (d *oldestDropper) stall(stalled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stalled = stalled
	for _, q := range d.clients {
		q.flush()
	}
}

func (d *oldestDropper) awaitQueued(t *testing.T, n int) {
	t.Helper()
	testbed.Eventually(t, "the messages are queued", func() bool {
		queued, _ := d.counts()
		return queued >= n
	})
}

func TestLossesAreNoticedOnABrokerThatDropsTheOldestAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		conf            string
		room, told, all int
		sign            string
	}{
		"a full queue": {room: 1000, told: 1000, all: 1001, sign: "as long as its queue"},
		"a copy for each": {
			conf: "allow_duplicate_messages true", room: 1000, told: 1000, all: 1001, sign: "as long as its queue",
		},
		"a short queue":        {room: 100, told: 100, all: 150, sign: "as long as its queue"},
		"shorter than is told": {room: 50, told: 1000, all: 200, sign: "a loop-back message was dropped"},
		"a backlog that fits":  {room: 1000, told: 1000, all: 500},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\nmax_queued_messages 100000\n"+c.conf)
			d := newOldestDropper(t, m.Address, c.room)
			upstream := fmt.Sprintf("%s, max_queued_messages: %d", d.address, c.told)
			s := start(t, at(t, upstream, "data_dir: "+t.TempDir()))
			me, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
			me.arm(`"id":"plain","message_class":"a","where":{".":"end"}`)
			me.arm(`"id":"durable","durable":true,"message_class":"b"`)

			d.stall(true)
			queued, _ := d.counts()
			if c.told > c.room { // only a mark can show it, and a heartbeat is long in coming
				s.Plain().(interface{ CatchUp(func()) }).CatchUp(func() {})
				queued++
				d.awaitQueued(t, queued)
			}
			device.burst("a", c.all, 0, 1)
			d.awaitQueued(t, queued+c.all)
			d.stall(false)
			_, dropped := d.counts()
			equal(t, "the broker has dropped some", dropped > 0, c.sign != "")

			if c.sign == "" {
				device.Publish("a", "end")
				me.Expect("matched", "end")
			} else {
				equal(t, "id", me.Expect("interrupted").ID, "plain")
				s.log.Await(t, "has dropped messages, or may have.*"+c.sign)
				s.awaitReady(t, true)
			}
			device.Publish("b", "x")
			equal(t, "gap", me.Expect("matched", "x").Gap, c.sign != "")
		})
	}
}
