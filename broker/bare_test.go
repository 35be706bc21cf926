package broker_test

import (
	"flag"
	"log/slog"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"

	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

// A test that passes with -bare shows a fault that mochi has mended. Run one
// at a time, since the faults include panics and deadlocks:
//
//	go test ./broker -run TestFault07 -timeout 30s -bare
var bare = flag.Bool("bare", false, "run the TestFault tests against mochi alone")

// A target is the broker that a fault is looked for in.
type target struct {
	t       testing.TB
	address string
	ours    *testbed.Broker // nil with -bare
}

func start(t *testing.T, yaml string) target {
	if *bare {
		return startBare(t, nil)
	}
	b := testbed.Start(t, yaml)
	return target{t, b.Address, b}
}

// startBare starts mochi with its defaults and, if there is one, its ledger of users.
func startBare(t testing.TB, ledger *auth.Ledger) target {
	server := mochi.New(&mochi.Options{Logger: slog.New(slog.DiscardHandler)})
	hook, options := mochi.Hook(new(auth.AllowHook)), any(nil)
	if ledger != nil {
		hook, options = new(auth.Hook), &auth.Options{Ledger: ledger}
	}
	tcp := listeners.NewTCP(listeners.Config{ID: "tcp", Address: "127.0.0.1:0"})
	for _, err := range []error{server.AddHook(hook, options), server.AddListener(tcp), server.Serve()} {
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
