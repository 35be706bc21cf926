package broker_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A program can run the service itself.
func ExampleStart() {
	cfg, err := config.Parse("attesa.yaml", []byte("listeners: []"), config.Overrides{})
	if err != nil {
		panic(err)
	}
	b, err := broker.Start(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		panic(err)
	}
	defer b.Close()

	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Dial: b.Dial})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	wait, err := c.Arm(ctx, client.Request{Filters: []string{"door"}})
	if err != nil {
		panic(err)
	}
	if err := c.PublishRaw(ctx, "door/front", []byte("open"), false); err != nil {
		panic(err)
	}
	reply, err := wait.Next(ctx)
	fmt.Println(reply.Value, err)
	// Output: [open] <nil>
}
