package upstream_test

import (
	"errors"
	"os/exec"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// These run the real binary at both ends.

const exitInterrupted = 3

func attesa(t *testing.T, args ...string) *testbed.Process {
	t.Helper()
	cmd := exec.Command(testbed.Binary(t), args...)
	cmd.Env = []string{}
	return testbed.Run(t, cmd)
}

func serve(t *testing.T, args ...string) *testbed.Process {
	t.Helper()
	p := attesa(t, append([]string{"serve"}, args...)...)
	p.Log.Await(t, `online.* instance=`)
	return p
}

// waiting returns once the wait is armed.
func waiting(t *testing.T, args ...string) *testbed.Process {
	t.Helper()
	p := attesa(t, append(append([]string{"wait"}, args...), "--", testbed.Program(t, "echo"), "it is armed")...)
	p.Log.Await(t, "it is armed")
	return p
}

func expectExit(t *testing.T, p *testbed.Process, status int, output string) {
	t.Helper()
	defer time.AfterFunc(mqtt.Patience, p.Kill).Stop()
	equal(t, "exit status", p.Wait(), status)
	p.Log.Await(t, output)
}

func TestKillingMosquittoOrTheWaiterEndsEveryWait(t *testing.T) {
	t.Parallel()
	m := peers.StartMosquitto(t)
	flags := []string{"--config", m.File("attesa.yaml"), "--data-dir", t.TempDir()}
	as := func(args ...string) []string {
		return append(args, "--broker", m.Address, "--username", "line1", "--password-file", m.File("password"))
	}
	expectExit(t, attesa(t, as("wait", "plant.line1", "--connect-timeout", "1s")...),
		exitInterrupted, "no waiter is running")
	waiter := serve(t, flags...)
	durable := waiting(t, as("plant.line1.done", "--durable", "--id", "d", "--json", "--connect-timeout", "1m")...)

	abandoned := waiting(t, as("plant.line1.abandoned")...)
	abandoned.Kill()
	m.Log.Await(t, `attesa-\w+ plant/line1/abandoned/#`) // its will has cancelled it

	plain := waiting(t, as("plant.line1")...)
	m.Kill()
	expectExit(t, plain, exitInterrupted, "connection .* was lost")
	m.Start(t)
	waiter.Log.Await(t, `(?s)lost the upstream broker.*online.* instance=`)

	plain = waiting(t, as("plant.line1")...)
	waiter.Kill()
	expectExit(t, plain, exitInterrupted, "the waiter went offline")
	waiter = serve(t, flags...)

	plain = waiting(t, as("plant.line1.other")...)
	expectExit(t, attesa(t, as("publish", "plant.line1.done", "42")...), 0, "")
	expectExit(t, durable, 0, `"42".*"gap":true`)
	equal(t, "the waiter's exit status", waiter.Stop(), 0)
	expectExit(t, plain, exitInterrupted, "interrupted")
}

func TestKillingTheWaiterOrItsNodeEndsEveryWait(t *testing.T) {
	t.Parallel()
	c := peers.StartCluster(t)
	waiter := serve(t, "--config", c.File("north.yaml"))
	on := func(node int) []string {
		return []string{
			"north.a", "--prefix", "attesa-north", "--broker", c.Nodes[node].Address, "--connect-timeout", "1m",
		}
	}
	first := waiting(t, on(1)...)
	waiter.Kill()
	expectExit(t, first, exitInterrupted, "the waiter went offline")
	serve(t, "--config", c.File("north.yaml"))

	waits := []*testbed.Process{waiting(t, on(0)...), waiting(t, on(1)...), waiting(t, on(2)...)}
	raw := join(t, c.Nodes[1].Address, "attesa-north", "")
	raw.arm(`"message_class":"north.a"`)

	c.Nodes[0].Kill()
	for _, wait := range waits {
		expectExit(t, wait, exitInterrupted, "interrupted")
	}
	raw.Expect("interrupted")

	// A newcomer can still read the dead instance's retained status, and is then interrupted too.
	var reply client.Reply
	testbed.Eventually(t, "the other two nodes serve a new wait", func() bool {
		me, err := client.Connect(t.Context(), client.Options{Broker: c.Nodes[2].Address, Prefix: "attesa-north"})
		if err != nil {
			return false
		}
		defer me.Close()
		wait, err := me.Arm(t.Context(), client.Request{Filters: []string{"north.a"}, Timeout: mqtt.Patience})
		if err != nil {
			return false
		}
		raw.PublishMessage(mqtt.Message{Topic: "north/a", Payload: "x"})
		reply, err = wait.Next(t.Context())
		if errors.Is(err, client.ErrInterrupted) {
			return false
		}
		check(t, err)
		return true
	})
	equal(t, "value", reply.Value[0], "x")
}
