package broker_test

import (
	"log/slog"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A target is the broker that a test or a benchmark talks to.
type target struct {
	t       testing.TB
	address string
	ours    *testbed.Broker // nil for mochi
}

func start(t *testing.T, yaml string) target {
	b := testbed.Start(t, yaml)
	return target{t, b.Address, b}
}

// startMochi starts mochi's server with its defaults, to compare with.
func startMochi(t testing.TB) target {
	server := mochi.New(&mochi.Options{Logger: slog.New(slog.DiscardHandler)})
	tcp := listeners.NewTCP(listeners.Config{ID: "tcp", Address: "127.0.0.1:0"})
	for _, err := range []error{server.AddHook(new(auth.AllowHook), nil), server.AddListener(tcp), server.Serve()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { server.Close() })
	return target{t: t, address: tcp.Address()}
}

func (b target) dial(o mqtt.Options) *mqtt.Client {
	b.t.Helper()
	return mqtt.Dial(b.t, b.address, o)
}
