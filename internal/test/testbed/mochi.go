package testbed

import (
	"log/slog"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"

	"github.com/attesa-mqtt/attesa/broker/mochihook"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A Mochi is a stock mochi server with the waiter's hook. It stops when the test ends.
type Mochi struct {
	*mochi.Server
	Hook    *mochihook.Hook
	Address string
	Log     *Log

	t testing.TB
}

// StartMochi starts one, and gives the hook the YAML that [Config] reads.
func StartMochi(t testing.TB, yaml string) *Mochi {
	t.Helper()
	log := &Log{}
	server := mochi.New(&mochi.Options{InlineClient: true, Logger: slog.New(slog.NewTextHandler(log, nil))})
	hook, tcp := mochihook.New(server), listeners.NewTCP(listeners.Config{ID: "tcp", Address: "127.0.0.1:0"})
	for _, err := range []error{
		server.AddHook(new(auth.AllowHook), nil),
		server.AddHook(hook, Config(t, yaml)),
		server.AddListener(tcp),
		server.Serve(),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	log.showOnFailure(t)
	t.Cleanup(func() {
		// the test's clients have closed, and Close can deadlock with one that is leaving
		server.Listeners.ClientsWg.Wait()
		server.Close()
	})
	return &Mochi{server, hook, tcp.Address(), log, t}
}

// Dial connects a client.
func (m *Mochi) Dial(o mqtt.Options) *mqtt.Client {
	m.t.Helper()
	return mqtt.Dial(m.t, m.Address, o)
}
