package upstream_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// watchStatus returns a function that requires the next status, and returns its instance.
func watchStatus(t *testing.T, address string) func(status string) string {
	c := mqtt.Dial(t, address, mqtt.Options{})
	c.Subscribe("attesa/status", 1)
	return func(status string) string {
		t.Helper()
		var p wire.Presence
		check(t, json.Unmarshal([]byte(c.Next().Payload), &p))
		equal(t, "status", p, wire.Presence{
			Status:   status,
			Instance: p.Instance,
			Mode:     "upstream",
			Revision: p.Revision,
			Store:    p.Store,
		})
		if status == "online" {
			equal(t, "revision", p.Revision, wire.Revision)
		}
		return p.Instance
	}
}

// drain waits until the broker has acknowledged every reply, so that none is sent again.
func (s service) drain(t *testing.T) {
	t.Helper()
	testbed.Eventually(t, "the replies are taken", func() bool { return s.Waiter().Stats().QueuedBytes.Load() == 0 })
}

func TestALostConnectionInterruptsWaitsAndGivesDurableOnesAGap(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate := newGate(t, m.Address, "")
	s := start(t, at(t, gate.address, "data_dir: "+t.TempDir()))
	status, me := watchStatus(t, m.Address), join(t, m.Address, "attesa", "")
	before := status("online")
	me.arm(`"id":"plain","message_class":"a"`)
	me.arm(`"id":"durable","durable":true,"message_class":"a"`)
	s.drain(t)
	gate.cut()
	equal(t, "the will's instance", status("offline"), before)
	equal(t, "the same instance", status("online") == before, false)
	equal(t, "id", me.Expect("interrupted").ID, "plain")
	me.Publish("a", "x")
	equal(t, "gap", me.Expect("matched", "x").Gap, true)
	equal(t, "losses", s.Waiter().Stats().UpstreamLosses.Load(), 1)
	equal(t, "rivals", s.Waiter().Stats().Rivals.Load(), 0)
}

func TestAnOutcomeThatTheBrokerNeverTookIsSentAgain(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate := newGate(t, m.Address, "")
	s := start(t, at(t, gate.address, ""))
	me := join(t, m.Address, "attesa", "")
	me.arm(`"message_class":"a"`)
	s.drain(t)
	gate.mute.Store(true)
	me.Publish("a", "x")
	<-gate.muted
	gate.mute.Store(false)
	gate.cut()
	me.Expect("matched", "x")
}

func TestAMessageIsAcknowledgedOnlyOnceItsOutcomeIsOnDisk(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate, dataDir := newGate(t, m.Address, ""), t.TempDir()
	start(t, at(t, gate.address, "data_dir: "+dataDir))
	me, onDisk := join(t, m.Address, "attesa", ""), make(chan bool, 1)
	const value = "what the outcome holds"
	testbed.Eventually(t, "the waiter has acknowledged its mark and its status", func() bool {
		return gate.pubacks.Load() == 2
	})
	look := func() {
		files, _ := filepath.Glob(filepath.Join(dataDir, "*"))
		onDisk <- slices.ContainsFunc(files, func(name string) bool {
			content, _ := os.ReadFile(name)
			return strings.Contains(string(content), value)
		})
	}
	gate.onPuback.Store(&look)
	me.arm(`"id":"d","durable":true,"message_class":"a"`)
	equal(t, "on disk before it was published", <-onDisk, false)
	gate.onPuback.Store(&look)
	me.Publish("a", value)
	equal(t, "on disk at the PUBACK", <-onDisk, true)
}

func TestAFollowEndsWhenTheBrokerTakesTooLittle(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate := newGate(t, m.Address, "")
	s := start(t, at(t, gate.address, "limits: {max_packet_size: 64KiB, max_queued_bytes_per_client: 128KiB}"))
	me := join(t, m.Address, "attesa", "")
	me.arm(`"follow":true,"message_class":"a"`)
	s.drain(t)
	gate.mute.Store(true)
	for range 5 {
		me.Publish("a", strings.Repeat("x", 50<<10))
	}
	for range 4 {
		<-gate.muted
	}
	gate.mute.Store(false)
	equal(t, "pending", s.Waiter().Size().Pending, 0)
	gate.cut()
	for seq := 1; seq <= 3; seq++ {
		equal(t, "seq", me.Expect("matched").Seq, seq)
	}
	me.Expect("interrupted")
}

func TestAReplyThatTheBrokerHangsUpOnIsGivenUp(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "max_packet_size 4096")
	s := start(t, at(t, m.Address, ""))
	me := join(t, m.Address, "attesa", "")
	me.arm(`"message_class":"a"`)
	s.drain(t)
	me.Publish("a", strings.Repeat("\xff", 4000))
	s.log.Await(t, `(?s)ended twice.*msg=online`)
	me.arm(`"message_class":"a"`)
	equal(t, "drops", s.Waiter().Stats().Drops[stats.Unreachable].Load(), 1)
}

func TestStoppingInterruptsWaitsAndStoredOnesResume(t *testing.T) {
	dataDir := "data_dir: " + t.TempDir()
	m, s, me := openMosquitto(t, dataDir)
	const live, stored = `"id":"live","durable":true,"message_class":"a"`, `"id":"stored",` +
		`"durable":true,"retained":true,"message_class":"b"`
	me.arm(live)
	me.arm(stored)
	me.arm(`"message_class":"c"`)
	status := watchStatus(t, m.Address)
	status("online")
	check(t, s.Close())
	me.Expect("interrupted")
	status("offline")

	me.retain("b", "meanwhile")
	start(t, at(t, m.Address, dataDir))
	equal(t, "gap", me.Expect("matched", "meanwhile").Gap, true)
	me.Publish("a", "x")
	equal(t, "gap", me.Expect("matched", "x").Gap, true)
}

func TestItWaitsForABrokerThatIsNotThereYet(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "")
	m.Kill()
	s := launch(t, at(t, m.Address, ""))
	s.log.Await(t, "cannot go online.*connection refused")
	m.Start(t)
	s.awaitOnline(t, 1)
	equal(t, "losses", s.Waiter().Stats().UpstreamLosses.Load(), 0)
}

func TestAStaleOrOverwrittenStatusIsPutRight(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "")
	me := join(t, m.Address, "attesa", "")
	me.retain("attesa/status", `{"status":"online","instance":"dead"}`)
	start(t, at(t, m.Address, ""))
	status := watchStatus(t, m.Address)
	instance := status("online")
	me.retain("attesa/status", `{"status":"offline","instance":"late will","mode":"upstream"}`)
	status("offline")
	equal(t, "instance", status("online"), instance)
}
