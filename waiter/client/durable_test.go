package client

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func durably(id string) Request { return Request{Filters: []string{"a"}, ID: id, Durable: true} }

// behindProxy returns a client whose network can break, and one whose cannot.
func behindProxy(t *testing.T, adjust ...func(*settings)) (p *proxy, fragile, direct *Client) {
	direct = newClient(t)
	p = startProxy(t, direct.brokers[0].Host)
	return p, connectTo(t, p.address, adjust...), direct
}

func TestADropInterruptsPlainWaitsAndDurableOnesAreCollected(t *testing.T) {
	p, c, direct := behindProxy(t)
	plain, durable := arm(t, c, on("a")), arm(t, c, durably("d"))
	target := p.target.Swap(nil)
	p.cut()
	expectEnd(t, plain, ErrInterrupted)
	publish(t, direct, "a", "meanwhile")
	p.target.Store(target)

	expectValue(t, durable, "meanwhile")
	if durable.Resumed() {
		t.Error("reconnecting changed Resumed")
	}
	if n := publish(t, c, "a"); n != 0 {
		t.Errorf("%d waits were armed again", n)
	}
}

func TestManyDurableWaitsAreEachCollectedThroughRepeatedDrops(t *testing.T) {
	p, c, direct := behindProxy(t)
	waits := make([]*Wait, 100)
	for i := range waits {
		r := durably(strconv.Itoa(i))
		r.Where = map[string]any{"0": r.ID}
		waits[i] = arm(t, c, r)
	}
	for i := range waits {
		if i%10 == 0 {
			p.cut()
		}
		publish(t, direct, "a", strconv.Itoa(i))
		if i%25 == 0 { // so that the next drop meets the others on their way back
			expectValue(t, waits[i], strconv.Itoa(i))
		}
	}
	for i, w := range waits {
		expectValue(t, w, strconv.Itoa(i))
	}
}

func TestADurableWaitOutlivesTheBroker(t *testing.T) {
	yaml := "data_dir: " + t.TempDir()
	b := testbed.Start(t, yaml)
	p := startProxy(t, b.Address)
	c := connectTo(t, p.address)
	plain, durable := arm(t, c, on("a")), arm(t, c, durably("d"))
	p.target.Store(nil)
	b.Stop()
	expectEnd(t, plain, ErrInterrupted)

	address := testbed.Start(t, yaml).Address
	p.target.Store(&address)
	publish(t, connectTo(t, address), "a", "later")
	if r := expectValue(t, durable, "later"); !r.Gap {
		t.Errorf("no gap in %s", r.JSON)
	}
}

func TestADurableWaitIsResumedUntilItIsCleared(t *testing.T) {
	direct := newClient(t)
	run := func(resumed bool) *Wait {
		t.Helper()
		w := arm(t, connectTo(t, direct.brokers[0].Host), durably("d"))
		if w.Resumed() != resumed {
			t.Fatalf("Resumed is %t", !resumed)
		}
		return w
	}
	run(false).client.Close()
	run(true).client.Close()
	publish(t, direct, "a", "kept")
	expectValue(t, run(true), "kept")
	w := run(true)
	expectValue(t, w, "kept")
	check(t, w.Cancel(t.Context()))
	run(false)
}

// loseOnce drops the connection in place of the next reply of this status.
func (p *proxy) loseOnce(status string) {
	once := func(b []byte) bool {
		return bytes.Contains(b, []byte(strconv.Quote(status))) && p.cutAt.Swap(nil) != nil
	}
	p.cutAt.Store(&once)
}

func TestArmDoesNotGuessWhoArmedAWaitWhoseFirstAnswerWasLost(t *testing.T) {
	p, c, _ := behindProxy(t)
	p.loseOnce("armed")
	_, err := c.Arm(t.Context(), durably("d"))
	expectError(t, err, ErrInterrupted)

	publish(t, c, "a", "kept")
	p.loseOnce("matched")
	_, err = c.Arm(t.Context(), durably("d"))
	expectError(t, err, ErrInterrupted)
	expectValue(t, arm(t, c, durably("d")), "kept")
}

func TestWaitNeedNotKnowWhoArmedIt(t *testing.T) {
	p, c, direct := behindProxy(t)
	arm(t, direct, durably("d"))
	publish(t, direct, "a", "kept")
	p.loseOnce("matched")
	_, err := c.Wait(t.Context(), durably("d"))
	check(t, err)
}

func TestADurableWaitCancelledWhileAwayIsNotArmedAgain(t *testing.T) {
	p, c, direct := behindProxy(t)
	plain, w := arm(t, c, on("b")), arm(t, c, durably("d"))
	target := p.target.Swap(nil)
	p.cut()
	expectEnd(t, plain, ErrInterrupted)
	if n, err := direct.Cancel(t.Context(), "", "d"); n != 1 {
		t.Fatalf("cancelled %d: %v", n, err)
	}
	p.target.Store(target)

	expectEnd(t, w, ErrInterrupted)
	expectEnd(t, w, ErrLost)
	c.Close() // as a program does that exits on the error
	if n := publish(t, direct, "a"); n != 0 {
		t.Errorf("%d waits were left", n)
	}
}

func TestAnotherProcessMisusingTheIDDoesNotEndADurableWait(t *testing.T) {
	c := newClient(t)
	w := arm(t, c, durably("d"))
	_, err := connectTo(t, c.brokers[0].Host).Arm(t.Context(),
		Request{Filters: []string{"other"}, ID: "d", Durable: true})
	expectRejection(t, err, "id_in_use")
	publish(t, c, "a", "mine")
	expectValue(t, w, "mine")
}

func TestADurableWaitEndsAGraceAfterItsTimeoutWithNoBroker(t *testing.T) {
	p, c, _ := behindProxy(t, func(s *settings) { s.grace = 10 * time.Millisecond })
	r := durably("d")
	r.Timeout = 300 * time.Millisecond
	outcome := func(b []byte) bool {
		return bytes.Contains(b, []byte(`"timeout"`)) && !bytes.Contains(b, []byte(`"armed"`))
	}
	p.cutAt.Store(&outcome)
	p.target.Store(nil)
	expectEnd(t, arm(t, c, r), ErrInterrupted)
}

func TestASilentNetworkIsNoticed(t *testing.T) {
	t.Parallel()
	p, c, _ := behindProxy(t, func(s *settings) { s.keepAlive, s.ack = time.Second, time.Second })
	w := arm(t, c, on("a"))
	p.mute.Store(true)
	expectEnd(t, w, ErrInterrupted)
}
