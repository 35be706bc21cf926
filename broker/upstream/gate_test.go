package upstream_test

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// A gate stands between a waiter and a real broker, to do what those do rarely.
// It keeps back any SUBSCRIBE for one filter, and lets the test answer it.
type gate struct {
	address  string
	held     chan func(code byte)
	mute     atomic.Bool // drop what the waiter publishes
	muted    chan struct{}
	pubacks  atomic.Int64
	onPuback atomic.Pointer[func()] // runs once, before the broker gets it

	mu    sync.Mutex
	conns []net.Conn
}

func newGate(t *testing.T, broker, filter string) *gate {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	g := &gate{address: l.Addr().String(), held: make(chan func(byte), 16), muted: make(chan struct{}, 16)}
	t.Cleanup(func() { l.Close(); g.cut() })
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", broker)
			if err != nil {
				near.Close()
				continue
			}
			g.mu.Lock()
			g.conns = append(g.conns, near, far)
			g.mu.Unlock()
			go relay(far, near, func(packets.ControlPacket) bool { return true })
			go relay(near, far, func(p packets.ControlPacket) bool { return g.passes(p, near, filter) })
		}
	}()
	return g
}

func (g *gate) passes(p packets.ControlPacket, waiter net.Conn, filter string) bool {
	switch p := p.(type) {
	case *packets.PublishPacket:
		if g.mute.Load() {
			select {
			case g.muted <- struct{}{}:
			default: // nobody is counting
			}
			return false
		}
	case *packets.PubackPacket:
		if acked := g.onPuback.Swap(nil); acked != nil {
			(*acked)()
		}
		g.pubacks.Add(1)
	case *packets.SubscribePacket:
		if slices.Contains(p.Topics, filter) {
			g.held <- func(code byte) {
				suback := packets.NewControlPacket(packets.Suback).(*packets.SubackPacket)
				suback.MessageID, suback.ReturnCodes = p.MessageID, []byte{code}
				_ = suback.Write(waiter) // the test sees the lack of it
			}
			return false
		}
	}
	return true
}

func relay(from, to net.Conn, passes func(packets.ControlPacket) bool) {
	defer to.Close()
	for {
		p, err := packets.ReadPacket(from)
		if err != nil || passes(p) && p.Write(to) != nil {
			return
		}
	}
}

// cut ends the connections that there are.
func (g *gate) cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range g.conns {
		c.Close()
	}
	g.conns = nil
}
