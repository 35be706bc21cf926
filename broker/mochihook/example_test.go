package mochihook_test

import (
	"context"
	"fmt"
	"log/slog"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"

	"github.com/attesa-mqtt/attesa/broker/mochihook"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	capabilities := mqtt.NewDefaultServerCapabilities()
	capabilities.MaximumPacketSize = 1 << 20
	capabilities.TopicAliasMaximum = 0
	capabilities.MaximumMessageExpiryInterval = 0
	capabilities.Compatibilities.NoInheritedPropertiesOnAck = true
	server := mqtt.New(&mqtt.Options{
		Capabilities: capabilities,
		InlineClient: true,
		Logger:       slog.New(slog.DiscardHandler),
	})
	tcp := listeners.NewTCP(listeners.Config{ID: "tcp", Address: "127.0.0.1:0"})
	must(server.AddHook(new(auth.AllowHook), nil))
	must(server.AddHook(mochihook.New(server), nil))
	must(server.AddListener(tcp))
	must(server.Serve())
	defer server.Close()
	defer server.Listeners.ClientsWg.Wait()

	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Broker: tcp.Address()})
	must(err)
	defer c.Close()
	wait, err := c.Arm(ctx, client.Request{Filters: []string{"door"}})
	must(err)
	must(server.Publish("door/front", []byte("open"), false, 0))
	reply, err := wait.Next(ctx)
	fmt.Println(reply.Value, err)
	// Output: [open] <nil>
}
