package client

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A puppet plays a waiter on someone else's broker, so that a test can make it
// misbehave. To a broker with another prefix, its topics are like any.
type puppet struct {
	t       *testing.T
	address string
	mqtt    *mqtt.Client
}

func startPuppet(t *testing.T) *puppet {
	b := testbed.Start(t, "waiter: {prefix: unused}")
	p := &puppet{t, b.Address, b.Dial(mqtt.Options{})}
	p.mqtt.Subscribe("attesa/wait/#", 1)
	p.mqtt.Subscribe("attesa/cancel/#", 1)
	p.announce("online", "first")
	return p
}

func (p *puppet) announce(status, instance string) {
	p.mqtt.PublishMessage(mqtt.Message{
		Topic:   "attesa/status",
		QoS:     1,
		Retain:  true,
		Payload: fmt.Sprintf(`{"status":%q,"instance":%q}`, status, instance),
	})
}

func (p *puppet) expect(topic string) jsonpath.Result {
	p.t.Helper()
	m := p.mqtt.Next()
	if m.Topic != topic {
		p.t.Fatalf("got %s on %s, want a request on %s", m.Payload, m.Topic, topic)
	}
	return jsonpath.Parse(m.Payload)
}

func (p *puppet) answer(request jsonpath.Result, members string) {
	p.mqtt.Publish(request.Get("reply_to").Str, `{"id":`+request.Get("id").Raw+","+members+"}")
}

// arm has c send r, which must come on topic, and says armed.
func (p *puppet) arm(c *Client, topic string, r Request) (*Wait, jsonpath.Result) {
	p.t.Helper()
	var w *Wait
	done := make(chan error)
	go func() {
		var err error
		w, err = c.Arm(p.t.Context(), r)
		done <- err
	}()
	request := p.expect(topic)
	p.answer(request, `"status":"armed"`)
	check(p.t, <-done)
	return w, request
}

func TestANameHasNoEffectOnAnotherBroker(t *testing.T) {
	p := startPuppet(t)
	named := func(s *settings) { s.Name = "press" }
	first := connectTo(t, p.address, named)
	w, request := p.arm(first, "attesa/wait", on("a"))
	connectTo(t, p.address, named)
	p.answer(request, `"status":"matched","value":["undisturbed"]`)
	expectValue(t, w, "undisturbed")
}

func TestNoWaiterIsAnErrorOfItsOwnAndRawPublishNeedsNone(t *testing.T) {
	p := startPuppet(t)
	p.announce("offline", "first")
	for _, prefix := range []string{"attesa", "absent"} {
		c, err := Connect(t.Context(), Options{Broker: p.address, Prefix: prefix})
		check(t, err)
		defer c.Close()
		check(t, c.PublishRaw(t.Context(), "a", nil, false))
		c.ConnectTimeout = 50 * time.Millisecond
		_, err = c.Wait(t.Context(), on("a"))
		expectError(t, err, ErrNoWaiter)
	}
}

func TestAWaiterThatNeverAnswersIsNoWaiter(t *testing.T) {
	c := connectTo(t, startPuppet(t).address, func(s *settings) { s.answer = 50 * time.Millisecond })
	_, err := c.Arm(t.Context(), on("a"))
	expectError(t, err, ErrNoWaiter)
}

func TestAWaiterThatDiesWithoutItsWillInterrupts(t *testing.T) {
	t.Parallel()
	p := startPuppet(t)
	c := connectTo(t, p.address, func(s *settings) {
		s.probe = 500 * time.Millisecond
		s.answer = 2 * time.Second
		s.grace = time.Millisecond
	})
	w, _ := p.arm(c, "attesa/wait", on("a"))
	p.answer(p.expect("attesa/cancel"), `"status":"done","cancelled":0`)
	p.expect("attesa/cancel") // so an answer kept the wait going
	expectEnd(t, w, ErrInterrupted)
}

func TestAWaiterOnASlowLinkIsAwaitedWhileItSaysOnline(t *testing.T) {
	p := startPuppet(t)
	c := connectTo(t, p.address, func(s *settings) {
		s.probe = 10 * time.Millisecond
		s.answer = 500 * time.Millisecond
		s.grace = 500 * time.Millisecond
	})
	w, request := p.arm(c, "attesa/wait", Request{Filters: []string{"a"}, Timeout: time.Millisecond})
	p.expect("attesa/cancel")
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for range 30 { // past the timeout's grace, and the probe's
		<-tick.C
		p.announce("online", "first")
	}
	p.answer(request, `"status":"matched","value":["late"]`)
	expectValue(t, w, "late")
}

func TestAWaiterThatGoesOrRestartsInterruptsAndGetsDurableWaitsAgain(t *testing.T) {
	for _, presence := range [][2]string{{"offline", "first"}, {"online", "second"}} {
		p := startPuppet(t)
		c := connectTo(t, p.address)
		plain, _ := p.arm(c, "attesa/wait", on("a"))
		p.announce(presence[0], presence[1])
		expectEnd(t, plain, ErrInterrupted)
		p.expect("attesa/cancel")

		p.announce("online", "second")
		durable, first := p.arm(c, "attesa/wait", durably("d"))
		p.announce(presence[0], "third")
		p.announce("online", "third")
		again := p.expect("attesa/wait")
		if again.Get("reply_to").Str != first.Get("reply_to").Str {
			t.Errorf("sent %s, then %s", first, again)
		}
		p.answer(again, `"status":"matched","value":["kept"]`)
		expectValue(t, durable, "kept")
	}
}

func TestTheWaiterIsToldOfALeavingClient(t *testing.T) {
	for user, suffix := range map[string]string{"": "", "gw1": "/gw1", "fleet/gw1": ""} {
		for _, polite := range []bool{true, false} {
			p := startPuppet(t)
			network := startProxy(t, p.address)
			c, err := Connect(t.Context(), Options{Broker: network.address, Username: user})
			check(t, err)
			defer c.Close()
			_, request := p.arm(c, "attesa/wait"+suffix, on("a"))
			if polite {
				c.Close()
			} else {
				network.cut()
			}
			replyTo := request.Get("reply_to").Str
			if cancel := p.expect("attesa/cancel" + suffix); cancel.Get("reply_to").Str != replyTo ||
				!strings.HasPrefix(replyTo, "attesa/reply"+suffix+"/") {
				t.Errorf("user %q sent %s, then %s", user, request, cancel)
			}
		}
	}
}

func TestFollowDropsDuplicatesAndNoticesALoss(t *testing.T) {
	p := startPuppet(t)
	w, request := p.arm(connectTo(t, p.address), "attesa/wait", Request{Filters: []string{"a"}, Follow: true})
	for _, seq := range []int{1, 1, 2, 4} {
		p.answer(request, fmt.Sprintf(`"status":"matched","seq":%d,"value":["%[1]d"]`, seq))
	}
	expectValue(t, w, "1")
	expectValue(t, w, "2")
	expectEnd(t, w, ErrInterrupted)
	p.expect("attesa/cancel")
}

func TestALostOutcomeEndsTheWaitAGraceAfterItsTimeout(t *testing.T) {
	p := startPuppet(t)
	c := connectTo(t, p.address, func(s *settings) { s.grace = time.Millisecond })
	w, _ := p.arm(c, "attesa/wait", Request{Filters: []string{"a"}, Timeout: time.Millisecond})
	expectEnd(t, w, ErrInterrupted)
}

func TestAClientThatWasPausedPastTheGraceStillReadsItsOutcome(t *testing.T) {
	p := startPuppet(t)
	c := connectTo(t, p.address, func(s *settings) { s.grace = time.Hour })
	w, request := p.arm(c, "attesa/wait", on("a"))

	w.mu.Lock()
	w.watch(time.Now().Add(-2*c.grace), 0) // its timer fires an hour late
	late := w.overdue
	w.mu.Unlock()
	testbed.Eventually(t, "the timer has fired", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.overdue != late || w.failure != nil
	})
	p.answer(request, `"status":"matched","value":["unread"]`)
	expectValue(t, w, "unread")
}

func TestAFollowLearnsThatTheEndOfABurstWasDropped(t *testing.T) {
	p := startPuppet(t)
	p.mqtt.Subscribe("attesa/list/#", 1)
	p.mqtt.PublishMessage(mqtt.Message{
		Topic:   "attesa/status",
		QoS:     1,
		Retain:  true,
		Payload: `{"status":"online","instance":"first","mode":"upstream","revision":2}`,
	})
	c := connectTo(t, p.address, func(s *settings) { s.lull, s.grace = 10*time.Millisecond, 10*time.Millisecond })
	w, request := p.arm(c, "attesa/wait", Request{Filters: []string{"a"}, Follow: true, ID: "f"})

	for burst, dropped := range []int{0, 1} {
		last := (burst + 1) * burstLength
		for seq := last - burstLength + 1; seq <= last; seq++ {
			p.answer(request, fmt.Sprintf(`"status":"matched","seq":%d,"value":["v"]`, seq))
			expectValue(t, w, "v")
		}
		p.mqtt.Publish(p.expect("attesa/list").Get("reply_to").Str,
			fmt.Sprintf(`{"status":"done","waits":[{"id":"f","reply_to":%s,"seq":%d}]}`,
				request.Get("reply_to").Raw, last+dropped))
	}
	expectEnd(t, w, ErrInterrupted)
}
