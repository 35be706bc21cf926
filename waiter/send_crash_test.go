package waiter_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var sendKills = flag.Int("send-kills", 8, "how often to kill the service, and the command line twice that")

// A sender sends numbered commands, each until its wait has been acknowledged.
type sender struct {
	name string
	next int
}

func (s *sender) fields() string {
	return fmt.Sprintf(`"id":"%s-%d","durable":true,"message_class":"never","publish":[`+
		`{"topic":"cmnd/a","payload":"%[1]s-%[2]d-a"},{"topic":"cmnd/b","payload":"%[1]s-%[2]d-b"}]`, s.name, s.next)
}

// listen counts what a clean session is sent, until the service dies.
func listen(c *mqtt.Client, counts map[string]int) {
	for m, err := c.TryNext(); err == nil; m, err = c.TryNext() {
		counts[m.Payload]++
	}
}

func TestACommandIsSentNeitherTwiceNorNeverThroughKills(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(4, 2))
	senders := []*sender{{name: "a"}, {name: "b"}, {name: "c"}}
	live := map[string]int{}

	server := serveOn(t, dir)
	device(t, server.Address, 4).Disconnect()
	newStation(t, server.Address, "gw").create(`"queue":"q","message_class":"cmnd/b"`)
	for range *sendKills {
		var running sync.WaitGroup
		listener := mqtt.Dial(t, server.Address, mqtt.Options{})
		listener.Subscribe("cmnd/#", 0)
		running.Go(func() { listen(listener, live) })
		progress := make(chan struct{}, 1)
		for _, each := range senders {
			s := newStation(t, server.Address, each.name)
			running.Go(func() {
				for ; ; each.next++ {
					if _, err := s.TryPublish(s.request("wait", each.fields())); err != nil {
						return
					}
					select {
					case progress <- struct{}{}:
					default:
					}
				}
			})
		}
		<-progress
		<-time.After(time.Duration(random.IntN(4000)) * time.Microsecond)
		server.Kill()
		running.Wait()
		server = serveOn(t, dir)
	}

	waits := 0
	for _, each := range senders {
		newStation(t, server.Address, each.name).ask(each.fields())
		waits += each.next + 1
	}
	s, d := newStation(t, server.Address, "gw"), device(t, server.Address, 4)
	s.Publish("cmnd/b", "end")
	stored := map[string]int{}
	for m := d.Next(); m.Payload != "end"; m = d.Next() {
		stored[m.Payload]++
		d.Ack(m)
	}
	jobs := map[string]int{}
	for job := s.take(`"queue":"q"`); job.Value[0] != "end"; {
		jobs[job.Value[0]]++
		job = s.take(fmt.Sprintf(`"queue":"q","release":%d`, job.Fence))
	}
	same(t, "commands for the offline device", len(stored), 2*waits)
	same(t, "jobs", len(jobs), waits)
	for what, counts := range map[string]map[string]int{"stored": stored, "queued": jobs, "live": live} {
		for payload, n := range counts {
			same(t, what+" copies of "+payload, n, 1)
		}
	}
	t.Logf("%d waits through %d kills", waits, *sendKills)
}

func TestACommandLineThatIsKilledAndRunAgainSendsItsCommandOnce(t *testing.T) {
	t.Parallel()
	b, random := startOn(t, t.TempDir(), ""), rand.New(rand.NewPCG(4, 2))
	d := device(t, b.Address, 4)
	run := func(id string) *testbed.Process {
		return testbed.Run(t, exec.Command(testbed.Binary(t), "wait", "stat", "--broker", b.Address,
			"--durable", "--detach", "--id", id, "--publish", "cmnd/fill", "--payload", id))
	}
	var want []string
	lifetime := time.Millisecond
	for n := range 2 * *sendKills {
		id := fmt.Sprint(n)
		want = append(want, id)
		killed := run(id)
		<-time.After(time.Duration(random.Int64N(int64(lifetime))))
		killed.Kill()
		start := time.Now()
		same(t, "status", run(id).Wait(), 0)
		lifetime = time.Since(start)
	}
	expectCommands(t, newStation(t, b.Address, "gw"), d, want...)
}
