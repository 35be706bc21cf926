package survival

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var (
	crashes = flag.Int("crashes", 20,
		"how often to kill the service; its store is damaged half as often, and loses power a quarter")
	seed = flag.Uint64("seed", 12, "chooses the moments of the crashes")
)

// A plant is the clients that outlast the service's lives.
type plant struct {
	t      *testing.T
	chance *rand.Rand
	meters []*meter
	// The last historian is mostly offline, so that its queue has to be compacted.
	historians []*historian
}

func newPlant(t *testing.T) *plant {
	return &plant{
		t: t, chance: rand.New(rand.NewPCG(*seed, 1)),
		meters: []*meter{
			{topic: "plant/a", version: 4, qos: 1}, {topic: "plant/b", version: 5, qos: 1},
			{topic: "plant/c", version: 4, qos: 2}, {topic: "plant/d", version: 5, qos: 2},
			{topic: "plant/retained", version: 5, qos: 2, retain: true},
		},
		historians: []*historian{
			newHistorian(mqtt.Options{ClientID: "plain"}),
			newHistorian(mqtt.Options{
				ClientID:   "narrow",
				Version:    5,
				Properties: mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(20)},
			}),
			newHistorian(mqtt.Options{ClientID: "away"}),
		},
	}
}

func (p *plant) subscribe(address string) {
	for _, h := range p.historians {
		c := mqtt.Dial(p.t, address, h.Options)
		c.Subscribe("plant/#", 2)
		c.Disconnect()
	}
}

func (p *plant) resume(address string, h *historian) *mqtt.Client {
	c := mqtt.Dial(p.t, address, h.Options)
	if !c.SessionPresent {
		p.t.Fatalf("the session of %s has gone", h.ClientID)
	}
	return c
}

// checkRetained requires the last reading that was acknowledged, or a later one.
func (p *plant) checkRetained(address string) {
	m := p.meters[len(p.meters)-1]
	c := mqtt.Dial(p.t, address, mqtt.Options{})
	defer c.Close()
	c.Subscribe(m.topic, 0)
	if m.acknowledged == 0 {
		return
	}
	if got := c.Next().Payload; numberOf(got) < m.acknowledged || got != reading(numberOf(got)) {
		p.t.Errorf("%.20q is retained, though reading %d was acknowledged", got, m.acknowledged)
	}
}

// loadUntil runs the clients, calls crash at a random moment, and then ends their connections.
func (p *plant) loadUntil(address string, crash func()) {
	p.checkRetained(address)
	var running sync.WaitGroup
	var clients []*mqtt.Client
	progress := make(chan struct{})
	defer running.Wait()
	defer func() {
		for _, c := range clients {
			c.Close()
		}
	}()
	for i, h := range p.historians {
		if p.chance.IntN(8) < []int{7, 6, 1}[i] {
			c := p.resume(address, h)
			clients = append(clients, c)
			running.Go(func() { h.run(p.t, c, "never") })
		}
	}
	for _, m := range p.meters {
		c := mqtt.Dial(p.t, address, m.options())
		clients = append(clients, c)
		running.Go(func() { m.run(p.t, c, progress) })
	}
	for range p.chance.IntN(300) {
		select {
		case <-progress:
		case <-time.After(mqtt.Patience):
			p.t.Fatal("nothing was acknowledged")
		}
	}
	<-time.After(time.Duration(p.chance.IntN(3000)) * time.Microsecond)
	crash()
}

// catchUp completes what is in flight, requires every historian to have all of
// it, and returns how many messages that is.
func (p *plant) catchUp(address string) (total int) {
	p.checkRetained(address)
	for _, m := range p.meters {
		c := mqtt.Dial(p.t, address, m.options())
		m.run(p.t, c, nil)
		c.Close()
		total += m.sent
	}
	end := fmt.Sprint(p.chance.Uint64())
	mqtt.Dial(p.t, address, mqtt.Options{}).Publish(lastTopic, end)
	for _, h := range p.historians {
		c := p.resume(address, h)
		h.run(p.t, c, end)
		c.Close()
		for _, m := range p.meters {
			if h.last[m.topic] != m.sent {
				p.t.Errorf("%s has %d of the %d readings of %s", h.ClientID, h.last[m.topic], m.sent, m.topic)
			}
		}
	}
	return total
}

// Historians are slower than the meters. They catch up after this many crashes,
// long before a queue is full.
const catchUpEvery = 40

func TestEveryAcknowledgedMessageSurvivesKills(t *testing.T) {
	t.Parallel()
	p, args := newPlant(t), []string{testbed.Listen, "--data-dir", t.TempDir()}
	server := testbed.Serve(t, args...)
	p.subscribe(server.Address)
	for kill := range *crashes {
		p.loadUntil(server.Address, server.Kill)
		if t.Failed() {
			t.Fatalf("at kill %d", kill)
		}
		if kill%10 == 0 { // these come on top, during start-up
			starting := testbed.Run(t, exec.Command(testbed.Binary(t), append([]string{"serve"}, args...)...))
			<-time.After(time.Duration(p.chance.IntN(30_000)) * time.Microsecond)
			starting.Kill()
		}
		server = testbed.Serve(t, args...)
		if (kill+1)%catchUpEvery == 0 {
			p.catchUp(server.Address)
		}
	}
	t.Logf("%d kills, %d messages", *crashes, p.catchUp(server.Address))
}

func startOn(t testing.TB, dir, yaml string) *testbed.Broker {
	t.Helper()
	return testbed.Start(t, fmt.Sprintf("data_dir: %q\n%s", dir, yaml))
}

func TestEveryAcknowledgedMessageSurvivesPowerCuts(t *testing.T) {
	t.Parallel()
	p, d := newPlant(t), disk.New(t)
	b := startOn(t, d.Dir, "")
	p.subscribe(b.Address)
	for cut := range *crashes / 4 {
		// The disk stands still from the cut on, so nothing that follows is safe.
		still := make(chan struct{})
		d.SetSyncTime(time.Millisecond)
		p.loadUntil(b.Address, func() {
			d.SetHook(func(disk.Call) error { <-still; return nil })
			<-time.After(5 * time.Millisecond) // for whatever the broker would send too early
		})
		after := d.CutPower(t, p.chance)
		close(still)
		b.Stop()
		if err := os.RemoveAll(d.Dir); err != nil || t.Failed() {
			t.Fatalf("at cut %d: %v", cut, err)
		}
		d = disk.Under(t, after)
		b = startOn(t, d.Dir, "")
		if (cut+1)%catchUpEvery == 0 {
			p.catchUp(b.Address)
		}
	}
	t.Logf("%d cuts, %d messages", *crashes/4, p.catchUp(b.Address))
}

func TestWithADelayAPowerCutLosesOnlyTheLastMessages(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b, away := startOn(t, d.Dir, "data_sync: 50ms"), mqtt.Options{ClientID: "away", Persistent: true}
	subscriber, publisher := b.Dial(away), b.Dial(mqtt.Options{})
	subscriber.Subscribe("plant/#", 1)
	subscriber.Disconnect()
	// Once a second sync has ended, the first began after the message before it.
	sent, safe := 0, 0
	for range 2 {
		safe = sent
		_, before := d.Counts()
		testbed.Eventually(t, "the log is synced unasked", func() bool {
			_, syncs := d.Counts()
			sent++
			publisher.Publish("plant/a", fmt.Sprint(sent))
			return syncs > before
		})
	}
	for range 50 {
		sent++
		publisher.Publish("plant/a", fmt.Sprint(sent))
	}
	chance := rand.New(rand.NewPCG(*seed, 2))
	for range 8 {
		after := startOn(t, disk.Under(t, d.CutPower(t, chance)).Dir, "")
		after.Dial(mqtt.Options{}).Publish(lastTopic, "")
		c, kept := after.Dial(away), 0
		for m := c.Next(); m.Topic != lastTopic; m = c.Next() {
			kept++
			if m.Payload != fmt.Sprint(kept) {
				t.Fatalf("message %d is %s", kept, m.Payload)
			}
		}
		after.Stop()
		if kept < safe {
			t.Errorf("%d messages were kept, though %d were synced", kept, safe)
		}
	}
}
