package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Broker: "tcp://127.0.0.1:1883"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	reply, err := c.Wait(ctx, client.Request{Filters: []string{"wkf.order"}, Timeout: 30 * time.Second})
	switch {
	case errors.Is(err, client.ErrTimeout):
		fmt.Println("no order came")
	case err != nil:
		fmt.Println(err)
	default:
		fmt.Println(reply.Value)
	}
}

// Arming before sending the command means that no confirmation is too quick.
func ExampleClient_Arm() {
	switchOn := func(ctx context.Context, c *client.Client) error {
		w, err := c.Arm(ctx, client.Request{
			Filters: []string{"stat/pump/POWER"},
			Where:   map[string]any{".": "ON"},
			Timeout: 5 * time.Second,
		})
		if err != nil {
			return err
		}
		defer w.Cancel(ctx) //nolint:errcheck // it matters only on an early return
		if err := c.PublishRaw(ctx, "cmnd/pump/POWER", []byte("ON"), false); err != nil {
			return err
		}
		_, err = w.Next(ctx)
		return err
	}
	_ = switchOn
}

func ExampleWait_Next() {
	logDoors := func(ctx context.Context, c *client.Client) error {
		w, err := c.Arm(ctx, client.Request{Filters: []string{"door.*.opened"}, Follow: true})
		for err == nil {
			var reply client.Reply
			reply, err = w.Next(ctx)
			if err == nil {
				fmt.Println(reply.Seq, reply.Topic)
			}
		}
		return err
	}
	_ = logDoors
}

// Called again after a crash, this collects the same wait and does not ask twice.
func ExampleWait_Resumed() {
	approve := func(ctx context.Context, c *client.Client, order string) error {
		w, err := c.Arm(ctx, client.Request{
			Filters: []string{"wkf.order.approved"},
			Where:   map[string]any{"0": order},
			ID:      "approval-" + order,
			Durable: true,
			Timeout: 48 * time.Hour,
		})
		if err != nil {
			return err
		}
		if !w.Resumed() {
			if _, err := c.Publish(ctx, client.Message{
				Classes: []string{"wkf.order.submitted"},
				Value:   []string{order},
			}); err != nil {
				return err
			}
		}
		reply, err := w.Next(ctx)
		if err != nil {
			return err
		}
		fmt.Println("approved:", reply.Value)
		return w.Cancel(ctx) // clears the stored outcome
	}
	_ = approve
}
