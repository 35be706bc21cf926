package bridge_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

var (
	seed   = flag.Uint64("seed", 1, "of the two-way test")
	faults = flag.Int("faults", 30, "how many the two-way test goes through")
)

func TestTwoWayTrafficSurvivesRandomFaults(t *testing.T) {
	t.Parallel()
	t.Run("Mosquitto", func(t *testing.T) {
		t.Parallel()
		far := peers.StartOpenMosquitto(t, "user root\nset_tcp_nodelay true\nmax_queued_messages 0\n"+
			"persistence true\npersistence_location "+t.TempDir()+"/")
		runTwoWay(siteAt(t, far.Address), func() string {
			far.Stop()
			far.Start(t)
			return far.Address
		})
	})
	t.Run("Attesa", func(t *testing.T) {
		t.Parallel()
		yaml := "data_dir: " + t.TempDir()
		far := testbed.Start(t, yaml)
		runTwoWay(siteAt(t, far.Address), func() string {
			far.Stop()
			far = testbed.Start(t, yaml)
			return far.Address
		})
	})
}

// A twoWay is one run. Every message has a number of its own, which rises.
type twoWay struct {
	*site
	random     *rand.Rand
	restartFar func() (address string)
	sides      [2]client           // here and there
	published  [2]map[string][]int // by each side, and topic
	last       int
	killable   bool // this side is the real program, and its next stop a kill

	follow  client
	matched map[int]bool
	owed    []int // published there since the follow was armed
}

var (
	observer = mqtt.Options{ClientID: "observer", Persistent: true}
	// Those whose name ends in "state" are retained.
	topicsOf = [2][]string{
		{"up/event", "up/state", "both/event", "both/1/state", "both/2/state"},
		{"down/event", "down/state", "both/event", "both/1/state", "both/2/state"},
	}
)

func runTwoWay(s *site, restartFar func() string) {
	s.Logf("-seed %d -faults %d", *seed, *faults)
	r := &twoWay{
		site:       s,
		random:     rand.New(rand.NewPCG(*seed, 0)),
		restartFar: restartFar,
		published:  [2]map[string][]int{{}, {}},
		matched:    map[int]bool{},
	}
	r.sides[1] = s.there()
	for i := range 30 {
		r.sides[1].retain(fmt.Sprint("down/old/", i), "old")
	}
	s.keepData()
	s.keys = "send: [up, both], receive: [down, both]"
	r.startHere(false)
	s.awaitConnected(true)
	for _, address := range []string{s.near.Address, s.far} {
		c := mqtt.Dial(s, address, observer)
		c.Subscribe("#", 1)
		c.Disconnect()
	}

	for range *faults {
		r.fault()
		for range r.random.IntN(16) {
			r.publish(r.random.IntN(2))
			<-time.After(time.Duration(r.random.IntN(12)) * time.Millisecond)
		}
	}
	if r.killable {
		r.restartHere(false)
	}
	s.link.Delay(0)
	s.link.Resume()
	s.up()
	r.checkCrossed(0, s.far)
	r.checkCrossed(1, s.near.Address)
	r.checkFollowed()
	s.awaitSent()
	r.checkConverged()
	equal(s, "dropped", s.state().Dropped, 0)
}

// restartHere stops or kills this side.
func (r *twoWay) restartHere(killable bool) {
	if r.killable {
		r.Logf("killed after message %d", r.last)
	} else {
		r.link.Resume() // or the stop would wait its two seconds
	}
	r.near.Stop()
	for r.readMatch() {
	}
	r.startHere(killable)
}

// startHere keeps the link down until a follow is armed.
func (r *twoWay) startHere(killable bool) {
	r.link.Down()
	r.killable = killable
	if killable {
		r.launchKillable(r.keys)
	} else {
		r.launch(r.keys)
	}
	r.sides[0] = r.here()
	r.follow, r.owed = r.wait(`"message_class":"*","follow":true,"timeout":"10h"`), nil
	r.link.Up()
}

func (r *twoWay) fault() {
	switch r.random.IntN(11) {
	case 0, 1:
		r.link.Delay(time.Duration(r.random.IntN(15)) * time.Millisecond)
	case 2:
		r.link.Hold()
	case 3:
		r.link.Down()
	case 4:
		r.link.Down()
		r.link.Up()
	case 5, 7:
		r.restartHere(r.random.IntN(2) == 0)
	case 6:
		r.link.Resume()
		r.far = r.restartFar()
		r.link.Redirect(r.far)
		r.sides[1] = r.there()
	default:
		r.link.Resume()
		r.link.Up()
	}
}

func (r *twoWay) publish(side int) {
	r.last++
	topic := topicsOf[side][r.random.IntN(len(topicsOf[side]))]
	m := mqtt.Message{Topic: topic, Payload: strconv.Itoa(r.last), QoS: 1, Retain: strings.HasSuffix(topic, "state")}
	r.sides[side].PublishMessage(m)
	r.published[side][topic] = append(r.published[side][topic], r.last)
	if side == 1 {
		r.owed = append(r.owed, r.last)
	}
}

// readMatch requires that no wait ends on an old message. It reports false at an interruption or a kill.
func (r *twoWay) readMatch() bool {
	reply, err := r.follow.TryReply()
	if err != nil && r.killable {
		return false
	}
	equal(r, "error", err, nil)
	if reply.Status == "interrupted" {
		return false
	}
	n, err := strconv.Atoi(reply.Value[0])
	if err != nil || r.matched[n] {
		r.Fatalf("a wait ended on the old message %q on %s", reply.Value, reply.Topic)
	}
	r.matched[n] = true
	return true
}

// checkCrossed requires that all of one side's messages reach the other, each topic's in order.
func (r *twoWay) checkCrossed(from int, to string) {
	c, missing := mqtt.Dial(r, to, observer), maps.Clone(r.published[from])
	defer func() {
		if r.Failed() {
			r.Logf("missing from side %d: %v", from, missing)
		}
	}()
	for len(missing) > 0 {
		m := c.Next()
		n, _ := strconv.Atoi(m.Payload)
		switch rest := missing[m.Topic]; slices.Index(rest, n) {
		case -1: // the other side's, or a repeat
		case 0:
			missing[m.Topic] = rest[1:]
			maps.DeleteFunc(missing, func(_ string, numbers []int) bool { return len(numbers) == 0 })
		default:
			r.Fatalf("on %s, %d came before %d", m.Topic, n, rest[0])
		}
	}
}

// checkFollowed requires that the follow has had all that was published there since it was armed.
func (r *twoWay) checkFollowed() {
	r.sides[0].Publish("end", strconv.Itoa(r.last+1))
	for !r.matched[r.last+1] {
		if !r.readMatch() {
			r.Log("the follow was told of a gap")
			return
		}
	}
	if missed := slices.DeleteFunc(r.owed, func(n int) bool { return r.matched[n] }); len(missed) > 0 {
		r.Fatalf("the follow missed %v of %v", missed, r.published[1])
	}
}

func (r *twoWay) checkConverged() {
	here, there := r.here(), r.there()
	for side, topic := range []string{"up/state", "down/state"} {
		if numbers := r.published[side][topic]; len(numbers) > 0 {
			here.awaitRetained(topic, strconv.Itoa(slices.Max(numbers)))
			there.awaitRetained(topic, strconv.Itoa(slices.Max(numbers)))
		}
	}
	for _, topic := range []string{"both/1/state", "both/2/state", "down/old/7"} {
		testbed.Eventually(r, topic+" is the same on both sides", func() bool {
			return here.retained(topic) == there.retained(topic)
		})
	}
}
