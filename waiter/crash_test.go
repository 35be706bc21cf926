package waiter_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func serveCommand(t *testing.T, dir string) *exec.Cmd {
	return exec.Command(testbed.Binary(t), "serve", testbed.Listen, "--data-dir", dir)
}

func serveOn(t *testing.T, dir string) *testbed.Server {
	t.Helper()
	return testbed.Serve(t, testbed.Listen, "--data-dir", dir)
}

// A crashWait is an acknowledged wait, and all that its clients saw of it.
type crashWait struct {
	id, fields string
	owner      string
	messages   []*crashMessage // those sent after it was armed
	value      string          // as first heard
}

// A crashMessage has the ticks at which it was sent and, unless 0, acknowledged.
type crashMessage struct {
	value       string
	sent, acked int64
}

// A crashRun loads one data_dir through many lives of the service.
type crashRun struct {
	t    *testing.T
	tick atomic.Int64
}

func (c *crashRun) publish(from *mqtt.Client, w *crashWait, m *crashMessage) error {
	m.sent = c.tick.Add(1)
	m.value = fmt.Sprint(m.sent)
	ack, err := from.TryPublish(mqtt.Message{Topic: w.id, Payload: m.value, QoS: 1})
	if err == nil && ack.Code < 0x80 {
		m.acked = c.tick.Add(1)
	}
	return err
}

// load arms waits, and has publishers race to end them, until the service dies.
func (c *crashRun) load(
	s station, owner string, publishers []*mqtt.Client, armed chan<- struct{},
) (waits []*crashWait) {
	for n := 0; ; n++ {
		w := &crashWait{id: fmt.Sprint(owner, "-", n), owner: owner}
		w.fields = fmt.Sprintf(`"id":%q,"durable":true,"message_class":%[1]q`, w.id)
		if n%3 == 1 { // the value is then kept as progress
			w.fields = fmt.Sprintf(`"id":%q,"durable":true,`+
				`"all_of":[{"message_class":%[1]q},{"message_class":"last"}]`, w.id)
		}
		if _, err := publishers[0].TryPublish(mqtt.Message{Topic: w.id, Payload: "too early", QoS: 1}); err != nil {
			break
		}
		if _, err := s.TryPublish(s.request("wait", w.fields)); err != nil {
			break
		}
		waits = append(waits, w)
		select {
		case armed <- struct{}{}:
		default:
		}
		var racing sync.WaitGroup
		for _, p := range publishers[:(n+2)%(len(publishers)+1)] {
			m := &crashMessage{}
			w.messages = append(w.messages, m)
			racing.Go(func() { _ = c.publish(p, w, m) }) // the next publish meets the same error
		}
		racing.Wait()
	}
	for r, err := s.TryReply(); err == nil; r, err = s.TryReply() {
		if i := slices.IndexFunc(waits, func(w *crashWait) bool {
			return w.id == r.ID
		}); i < 0 || waits[i].value != "" {
			c.t.Errorf("an outcome of no wait, or a second one: %+v", r)
		} else {
			c.judge(waits[i], r)
		}
	}
	return waits
}

// judge requires the value of the first acknowledged message, or of one that
// may have come before it; and the same value every time.
func (c *crashRun) judge(w *crashWait, r mqtt.Reply) {
	if r.Matches != nil {
		r.Value = r.Matches[0].Value
	}
	i := slices.IndexFunc(w.messages, func(m *crashMessage) bool { return slices.Equal(r.Value, []string{m.value}) })
	switch {
	case r.ID != w.id || r.Status != "matched" || i < 0:
		c.t.Errorf("wait %s ended in %+v", w.id, r)
	case slices.ContainsFunc(w.messages, func(m *crashMessage) bool {
		return m.acked != 0 && m.acked < w.messages[i].sent
	}):
		c.t.Errorf("wait %s got message %s, though an earlier one had been acknowledged", w.id, r.Value)
	case w.value != "" && w.value != r.Value[0]:
		c.t.Errorf("wait %s ended in %s, and later in %s", w.id, w.value, r.Value)
	default:
		w.value = r.Value[0]
	}
}

// collect gives each wait a last message, and asks for its outcome.
func (c *crashRun) collect(address string, waits []*crashWait) {
	p := mqtt.Dial(c.t, address, mqtt.Options{})
	defer p.Close()
	for _, w := range waits {
		m := &crashMessage{}
		w.messages = append(w.messages, m)
		if c.publish(p, w, m) != nil {
			c.t.Fatal("the service has gone")
		}
	}
	p.Publish("last", "")
	p.Subscribe("attesa/reply/#", 0)
	for _, w := range waits {
		station{p, "attesa/reply/" + w.owner}.ask(w.fields + `,"ack":true`)
		c.judge(w, p.Reply())
	}
}

func TestEveryAcknowledgedWaitSurvivesAHundredKills(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(9, 100))
	c := &crashRun{t: t}
	var all []*crashWait
	for kill, collected := 0, 0; kill < 100 && !t.Failed(); kill++ {
		if kill%10 == 0 { // these come on top, during start-up
			p := testbed.Run(t, serveCommand(t, dir))
			<-time.After(time.Duration(random.IntN(20_000)) * time.Microsecond)
			p.Kill()
		}
		server := serveOn(t, dir)
		if random.IntN(3) == 0 { // other waits stay pending through several kills
			c.collect(server.Address, all[collected:])
			collected = len(all)
		}
		armed, results := make(chan struct{}), make(chan []*crashWait)
		var clients []*mqtt.Client
		const workers = 4
		for worker := range workers {
			owner := fmt.Sprint("w", kill, "-", worker)
			s, publishers := newStation(t, server.Address, owner), []*mqtt.Client{
				mqtt.Dial(t, server.Address, mqtt.Options{}), mqtt.Dial(t, server.Address, mqtt.Options{}),
			}
			clients = append(append(clients, s.Client), publishers...)
			go func() { results <- c.load(s, owner, publishers, armed) }()
		}
		for range 1 + random.IntN(12) {
			select {
			case <-armed:
			case <-time.After(mqtt.Patience):
				t.Error("no wait was armed")
			}
		}
		<-time.After(time.Duration(random.IntN(3000)) * time.Microsecond)
		server.Kill()
		for range workers {
			all = append(all, <-results...)
		}
		for _, client := range clients {
			client.Close()
		}
	}
	c.collect(serveOn(t, dir).Address, all)
	t.Logf("%d acknowledged waits", len(all))
}
