package upstream_test

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An oddity makes Mosquitto behave like another broker, for one connection. It
// gets each message on its way to the waiter, with the filters that are held.
type oddity func(m *packets.PublishPacket, filters []string, deliver func())

// startOdd starts a waiter on such a broker, and a client on the real one.
func startOdd(t *testing.T, odd oddity, yaml string) (service, *peer) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	return start(t, at(t, oddBroker(t, m.Address, odd), yaml)), join(t, m.Address, "attesa", "")
}

func oddBroker(t *testing.T, broker string, odd oddity) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", broker); err == nil {
				relayOddly(near, far, odd)
			}
		}
	}()
	return l.Addr().String()
}

func relayOddly(near, far net.Conn, odd oddity) {
	var (
		mu      sync.Mutex
		filters []string // in the order of subscribing
		ids     uint16
	)
	go relay(near, far, func(p packets.ControlPacket) bool {
		mu.Lock()
		defer mu.Unlock()
		switch p := p.(type) {
		case *packets.SubscribePacket:
			filters = append(filters, p.Topics...)
		case *packets.UnsubscribePacket:
			filters = slices.DeleteFunc(filters, func(f string) bool { return slices.Contains(p.Topics, f) })
		}
		return true
	})
	go relay(far, near, func(p packets.ControlPacket) bool {
		m, ok := p.(*packets.PublishPacket)
		if !ok {
			return true
		}
		mu.Lock()
		defer mu.Unlock()
		if m.Qos > 0 { // what is withheld here is no drop
			ack := packets.NewControlPacket(packets.Puback).(*packets.PubackPacket)
			ids++
			ack.MessageID, m.MessageID = m.MessageID, 30_000+ids
			_ = ack.Write(far)
		}
		odd(m, filters, func() { _ = m.Write(near) })
		return false
	})
}

func TestATreesOwnTopicArrivesFromABrokerThatSkipsIt(t *testing.T) {
	_, me := startOdd(t, func(m *packets.PublishPacket, filters []string, deliver func()) {
		reaches := func(f string) bool {
			return f == m.TopicName || strings.HasSuffix(f, "/#") && strings.HasPrefix(m.TopicName, f[:len(f)-1]) ||
				strings.Contains(f, "+")
		}
		if slices.ContainsFunc(filters, reaches) {
			deliver()
		}
	}, "")
	me.arm(`"id":"exact","follow":true,"message_class":"a/b"`)
	me.arm(`"id":"tree","message_class":"a.b"`)
	for seq := 1; seq <= 2; seq++ { // the exact topic outlasts the tree that spelled it out
		me.retain("a/b", "x")
		me.Expect("matched", "x")
		if seq == 1 {
			me.Expect("matched", "x")
		}
		me.arm(`"id":"later","message_class":"later"`)
		me.cancel("later")
	}
	me.cancel("exact")
	me.arm(`"retained":true,"message_class":"a.b"`)
	equal(t, "retained", me.Expect("matched", "x").Retained, true)
}

func TestRetainedWaitsAreRefusedWhereAWildcardReplaysNothing(t *testing.T) {
	s, me := startOdd(t, func(m *packets.PublishPacket, filters []string, deliver func()) {
		if !m.Retain || !strings.ContainsAny(filters[len(filters)-1], "+#") {
			deliver()
		}
	}, "")
	s.log.Await(t, "replays no retained message to a wildcard")
	me.retain("a/b", "x")
	me.ask("wait", `"retained":true,"message_class":"a.b"`)
	me.ExpectRejected("unsupported")
	me.arm(`"retained":true,"message_class":"a/b"`)
	me.Expect("matched", "x")
	me.arm(`"message_class":"a.b"`)
}

// replayLate lets the next live message overtake each replayed one.
func replayLate() oddity {
	var (
		mu   sync.Mutex
		held []func()
	)
	return func(m *packets.PublishPacket, _ []string, deliver func()) {
		mu.Lock()
		defer mu.Unlock()
		if m.Retain {
			held = append(held, deliver)
			return
		}
		deliver()
		for _, late := range held {
			late()
		}
		held = nil
	}
}

func replayNothing(m *packets.PublishPacket, _ []string, deliver func()) {
	if !m.Retain {
		deliver()
	}
}

func TestRetainedWaitsAreRefusedWhereAReplayIsLateOrMissing(t *testing.T) {
	t.Parallel()
	for _, odd := range []oddity{replayLate(), replayNothing} {
		_, me := startOdd(t, odd, "")
		me.ask("wait", `"retained":true,"message_class":"a/b"`)
		me.ExpectRejected("unsupported")
		me.arm(`"message_class":"a/b"`)
	}
}

func dotsToSlashes(m *packets.PublishPacket, _ []string, deliver func()) {
	m.TopicName = strings.ReplaceAll(m.TopicName, ".", "/")
	deliver()
}

func TestADotIsRefusedWhereItDoesNotSurvive(t *testing.T) {
	dataDir := "data_dir: " + t.TempDir()
	m, s, me := openMosquitto(t, dataDir)
	me.arm(`"id":"stored","durable":true,"message_class":"a/+/v1.0"`)
	check(t, s.Close())

	start(t, at(t, oddBroker(t, m.Address, dotsToSlashes), dataDir))
	equal(t, "id", me.ExpectRejected("unsupported").ID, "stored")
	me.ask("wait", `"message_class":"spBv1.0/#"`)
	me.ExpectRejected("unsupported")
	me.arm(`"message_class":"a.b"`)
}

func TestTheProbeLeavesNothingRetained(t *testing.T) {
	_, _, me := openMosquitto(t, "")
	me.Subscribe("#", 0)
	equal(t, "topic", me.Next().Topic, "attesa/status")
	me.ExpectNothing()
}

func TestAPlainPublishReachesSubscribersAndWaitsOnce(t *testing.T) {
	m := peers.StartMosquitto(t)
	w := start(t, load(t, m.File("attesa.yaml"))).Plain()
	me := join(t, m.Address, "attesa", "line1")
	me.arm(`"id":"f","follow":true,"message_class":"plant.line1"`)
	_, err := w.PublishPlain("line1", "plant/line1/a", []byte("x"), true)
	equal(t, "error", err, nil)
	me.Expect("matched", "x")
	me.cancel("f")
	me.Subscribe("plant/line1/a", 1)
	equal(t, "retained", me.Next().Retain, true)
	for topic, code := range map[string]wire.Code{
		"plant/line2/a":        wire.NotAuthorized,
		"attesa/wait/operator": wire.BadRequest,
		"plant/line1/#":        wire.BadRequest,
		"plant/line1/\n":       wire.Unsupported,
	} {
		_, err := w.PublishPlain("line1", topic, nil, false)
		equal(t, topic, err.Code, code)
	}
}
