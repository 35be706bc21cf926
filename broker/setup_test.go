package broker_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var goroutines = flag.Bool("goroutines", false, "give each connection a goroutine; without it, a whole run does both")

// bothWays runs the tests on the loops and, in a second process, with a
// goroutine for each connection.
type bothWays struct{ *testing.M }

func (m bothWays) Run() int {
	flag.Parse()
	if *goroutines {
		broker.UseGoroutines()
	}
	chosen := slices.ContainsFunc([]string{"run", "skip", "list", "bench", "fuzz"}, func(name string) bool {
		return flag.Lookup("test."+name).Value.String() != ""
	})
	if *goroutines || chosen || runtime.GOOS != "linux" {
		return m.M.Run()
	}
	var output bytes.Buffer
	other := exec.Command(os.Args[0], "-goroutines", "-test.timeout="+flag.Lookup("test.timeout").Value.String())
	other.Stdout, other.Stderr = &output, &output
	err := other.Start()
	status := m.M.Run()
	if err == nil {
		err = other.Wait()
	}
	if err != nil {
		fmt.Printf("With -goroutines: %v\n%s", err, &output)
		return 1
	}
	return status
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(bothWays{m}) }

// A scene is a broker, and the protocol version that its clients speak.
type scene struct {
	*testbed.Broker
	t       *testing.T
	version byte
}

func eachVersion(t *testing.T, test func(*testing.T, scene)) {
	for _, version := range mqtt.Versions {
		t.Run(fmt.Sprint("level", version), func(t *testing.T) { test(t, scene{testbed.Start(t, ""), t, version}) })
	}
}

func (s scene) dial() *mqtt.Client {
	s.t.Helper()
	return s.Dial(mqtt.Options{Version: s.version})
}

// An inbox is a client that subscribes to its own reply topic.
type inbox struct {
	*mqtt.Client
	topic string
}

func listen(c *mqtt.Client, name string) inbox {
	c.Subscribe("attesa/reply/"+name, 1)
	return inbox{c, "attesa/reply/" + name}
}

func (s scene) inbox(name string) inbox { return listen(s.dial(), name) }

func (in inbox) request(fields string) string {
	return fmt.Sprintf(`{"reply_to":%q,%s}`, in.topic, fields)
}

// wait arms a wait with these JSON fields.
func (in inbox) wait(fields string) { in.Publish("attesa/wait", in.request(fields)) }

// waitMany arms n waits for one filter, with their numbers as ids.
func (in inbox) waitMany(n int, filter string) {
	for i := range n {
		in.Send(in.Packet(mqtt.Message{
			Topic:   "attesa/wait",
			Payload: in.request(fmt.Sprintf(`"id":"%d","message_class":%q`, i, filter)),
		}))
	}
	in.Sync()
}

func (s scene) expectNoWaits() {
	s.t.Helper()
	testbed.Eventually(s.t, "nothing is left of the waits", func() bool { return s.Waiter().Size() == stats.Size{} })
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
