package client

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// twoNodes returns a client of one broker by two ways, of which it uses the first.
func twoNodes(t *testing.T, adjust ...func(*settings)) (c, direct *Client, first *testbed.Relay) {
	direct = newClient(t)
	address := direct.brokers[0].Host
	first = testbed.NewRelay(t, address)
	adjust = append(adjust, func(s *settings) { s.headStart = mqtt.Patience })
	return connectTo(t, first.Address+", "+address, adjust...), direct, first
}

func TestAListOfBrokersIsCheckedWhole(t *testing.T) {
	s, err := Options{Broker: "a, tls://b ,ws://c/mqtt"}.check()
	check(t, err)
	if got, want := s.brokers.after(s.brokers[1]).String(), "ws://c:80/mqtt, tcp://a:1883, tls://b:8883"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, list := range []string{"a,", "a,,b", "a,nats://b", "a,tcp://u:secret@b"} {
		_, err := Options{Broker: list}.check()
		if err == nil || !strings.Contains(err.Error(), "broker 2 of") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", list, err)
		}
	}
}

func TestConnectingPassesBrokersThatAreDeadPausedOrWithoutAWaiter(t *testing.T) {
	t.Parallel()
	address := testbed.Start(t, "").Address
	dead, paused := testbed.NewRelay(t, address), testbed.NewRelay(t, address)
	dead.Down()
	paused.Hold()
	cutOff := testbed.Start(t, "waiter: {prefix: other}").Address
	c := connectTo(t, strings.Join([]string{dead.Address, paused.Address, cutOff, address}, ","),
		func(s *settings) { s.ConnectTimeout = 8 * time.Second })
	w := arm(t, c, on("a"))
	publish(t, connectTo(t, address), "a", "v")
	expectValue(t, w, "v")
}

func TestADurableWaitAndAWorkerLeaveANodeThatIsDeadOrPaused(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testbed.Relay){
		"dead": (*testbed.Relay).Down, "paused": (*testbed.Relay).Hold,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, direct, first := twoNodes(t, func(s *settings) { s.silence = 3 * time.Second })
			w := arm(t, c, durably("d"))
			worker, err := c.OpenQueue(t.Context(), Queue{Name: "q", Lease: time.Hour}, on("a"))
			check(t, err)
			defer worker.Close()
			fault(first)
			publish(t, direct, "a", "v")

			expectValue(t, w, "v")
			ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
			defer cancel()
			job, err := worker.Next(ctx)
			check(t, err)
			if job.Attempt != 1 {
				t.Errorf("the job came as attempt %d", job.Attempt)
			}
			check(t, job.Release(ctx))
		})
	}
}

func TestAHoldIsRenewedThroughAnotherNodeWhileItsOwnIsPaused(t *testing.T) {
	t.Parallel()
	c, direct, first := twoNodes(t, func(s *settings) { s.silence = time.Hour })
	const lease = 3 * time.Second
	h, err := c.Lock(t.Context(), Lock{Name: "press", Lease: lease})
	check(t, err)
	first.Hold()
	_, err = direct.Lock(t.Context(), Lock{Name: "press", Timeout: lease + lease/4})
	expectError(t, err, ErrTimeout)
	check(t, context.Cause(h.Context()))
	check(t, h.Release(t.Context()))
}
