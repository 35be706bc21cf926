package deploy_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A scriptedCluster is deploy/nats/cluster.sh, and a directory for it.
type scriptedCluster struct {
	t         *testing.T
	script    string
	dir       string
	addresses []string
}

func newScriptedCluster(t *testing.T) scriptedCluster {
	testbed.Program(t, "nats-server")
	testbed.Program(t, "ps")
	c := scriptedCluster{t: t, dir: filepath.Join(t.TempDir(), "my cluster")}
	c.script, c.addresses = peers.ClusterScript(t)
	t.Cleanup(func() { c.run("stop") })
	return c
}

func (c scriptedCluster) run(verb string) (output string, ok bool) {
	cmd := exec.Command("sh", c.script, verb, c.dir)
	cmd.Env = []string{"PATH=" + filepath.Dir(testbed.Binary(c.t)) + ":" + os.Getenv("PATH")}
	said, err := cmd.CombinedOutput()
	return string(said), err == nil
}

func (c scriptedCluster) read(name string) string {
	return strings.TrimSpace(read(c.t, filepath.Join(c.dir, name)))
}

func (c scriptedCluster) expectClosed(addresses []string) {
	c.t.Helper()
	for _, address := range addresses {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			c.t.Errorf("a node still listens on %s", address)
		}
	}
}

// expectNothingOfJetStream reads what a subscriber of "#" has got, up to an outcome.
func expectNothingOfJetStream(t *testing.T, c *mqtt.Client) {
	t.Helper()
	var topics []string
	for m := c.Next(); !strings.Contains(m.Payload, `"matched"`); m = c.Next() {
		if !strings.HasPrefix(m.Topic, "attesa/") {
			topics = append(topics, m.Topic)
		}
	}
	if len(topics) > 1 {
		t.Errorf("for one message, a subscriber of # got %q", topics)
	}
}

func TestTheClusterScriptStartsWaitersThatOutliveEachOtherAndStopsThem(t *testing.T) {
	t.Parallel()
	c := newScriptedCluster(t)
	said, ok := c.run("start")
	brokers, exported := strings.CutPrefix(strings.TrimSpace(said), "export ATTESA_BROKER=")
	if !ok || !exported {
		t.Fatalf("start said: %s", said)
	}
	if said, ok := c.run("start"); ok || !strings.Contains(said, "running already") {
		t.Fatalf("a second start said: %s", said)
	}

	ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
	defer cancel()
	me, err := client.Connect(ctx, client.Options{Broker: brokers, ConnectTimeout: mqtt.Patience})
	check(t, err)
	defer me.Close()
	wait, err := me.Arm(ctx, client.Request{Filters: []string{"plant.approved"}, ID: "order", Durable: true})
	check(t, err)
	serving := "waiter2"
	if strings.Contains(c.read("waiter1.log"), "instance=") {
		serving = "waiter1"
	}
	pid, err := strconv.Atoi(c.read(serving + ".pid"))
	check(t, err)
	var onlookers []*mqtt.Client
	for _, address := range c.addresses {
		onlooker := mqtt.Dial(t, address, mqtt.Options{})
		onlooker.Subscribe("#", 0)
		onlookers = append(onlookers, onlooker)
	}
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	device := mqtt.Dial(t, c.addresses[2], mqtt.Options{})
	device.Publish("plant/approved", "42")
	device.Close()
	reply, err := wait.Next(ctx)
	check(t, err)
	if reply.Value[0] != "42" {
		t.Errorf("got %q", reply.Value)
	}
	for _, onlooker := range onlookers {
		expectNothingOfJetStream(t, onlooker)
	}

	if said, ok := c.run("stop"); !ok || said != "" {
		t.Fatalf("stop said: %s", said)
	}
	c.expectClosed(c.addresses)
}

func TestTheClusterScriptLeavesNothingRunningIfAPortIsTaken(t *testing.T) {
	t.Parallel()
	c := newScriptedCluster(t)
	taken, err := net.Listen("tcp", c.addresses[0])
	check(t, err)
	defer taken.Close()
	if said, ok := c.run("start"); ok || !strings.Contains(said, "address already in use") {
		t.Fatalf("start said: %s", said)
	}
	c.expectClosed(c.addresses[1:])
	if _, err := os.Stat(filepath.Join(c.dir, "waiter1.log")); err == nil {
		t.Error("a waiter was started")
	}
}
