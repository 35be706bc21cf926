package client

import (
	"context"
	"errors"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connectTo(t *testing.T, address string, adjust ...func(*settings)) *Client {
	t.Helper()
	s, err := Options{Broker: address, ConnectTimeout: mqtt.Patience}.check()
	check(t, err)
	s.answer, s.ack = mqtt.Patience, mqtt.Patience
	for _, f := range adjust {
		f(&s)
	}
	c, err := connect(t.Context(), s)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func newClient(t *testing.T, adjust ...func(*settings)) *Client {
	t.Helper()
	return connectTo(t, testbed.Start(t, "data_dir: "+t.TempDir()).Address, adjust...)
}

func on(filters ...string) Request { return Request{Filters: filters} }

func arm(t *testing.T, c *Client, r Request) *Wait {
	t.Helper()
	w, err := c.Arm(t.Context(), r)
	check(t, err)
	return w
}

func publish(t *testing.T, c *Client, class string, value ...string) (matched int) {
	t.Helper()
	matched, err := c.Publish(t.Context(), Message{Classes: []string{class}, Value: value})
	check(t, err)
	return matched
}

// next turns a hang into a failure.
func next(t *testing.T, w *Wait) (Reply, error) {
	ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
	defer cancel()
	return w.Next(ctx)
}

func expectValue(t *testing.T, w *Wait, want ...string) Reply {
	t.Helper()
	reply, err := next(t, w)
	if err != nil || !slices.Equal(reply.Value, want) {
		t.Fatalf("got %q and %v, want %q", reply.Value, err, want)
	}
	return reply
}

func expectEnd(t *testing.T, w *Wait, want error) Reply {
	t.Helper()
	reply, err := next(t, w)
	expectError(t, err, want)
	return reply
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func expectRejection(t *testing.T, err error, code string) {
	t.Helper()
	if r, ok := errors.AsType[*RejectedError](err); !ok || r.Code != code {
		t.Fatalf("got %v, want a rejection with %s", err, code)
	}
}
