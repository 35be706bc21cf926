package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// runOrder takes one order from approval to its label.
func runOrder(ctx context.Context, c *client.Client, order int) error {
	// A durable wait asks once, however often the program is restarted before the answer.
	approval := ask(order, "order/submitted", "order/approved", 48*time.Hour)
	approval.Durable, approval.ID = true, fmt.Sprint("approval-", order)
	if _, err := c.Wait(ctx, approval); err != nil {
		return fmt.Errorf("order %d was not approved: %w", order, err)
	}
	log.Printf("order %d is approved", order)

	if err := pack(ctx, c, order); err != nil {
		return fmt.Errorf("order %d: %w", order, err)
	}

	// The printers share a queue of packed orders.
	if _, err := c.Wait(ctx, ask(order, "order/packed", "order/labelled", time.Minute)); err != nil {
		return fmt.Errorf("order %d has no label: %w", order, err)
	}
	log.Printf("order %d is done", order)
	_, err := c.Cancel(ctx, "", approval.ID)
	return err
}

// pack drives the press, which takes one order at a time.
func pack(ctx context.Context, c *client.Client, order int) error {
	press, err := c.Lock(ctx, client.Lock{Name: "press"})
	if err != nil {
		return err
	}
	log.Printf("order %d has the press", order)
	for _, step := range steps {
		if err = confirm(c, press, order, step); err != nil {
			break
		}
		log.Printf("order %d: %s is confirmed", order, step)
	}
	return errors.Join(err, press.Release(ctx))
}

// confirm sends a step's command until the press answers. A command expires with its
// wait, and is refused once the lock is lost, so none arrives late.
func confirm(c *client.Client, press *client.Hold, order int, step string) (err error) {
	request := ask(order, "cmnd/press/"+step, "stat/press/"+step, 500*time.Millisecond)
	request.Holding = []uint64{press.Fence}
	for range 3 {
		_, err = c.Wait(press.Context(), request)
		if !errors.Is(err, client.ErrTimeout) {
			break
		}
		log.Printf("order %d: %s has no answer", order, step)
	}
	return err
}

// ask sends a message about an order, and waits for the answer about that order.
func ask(order int, topic, answer string, timeout time.Duration) client.Request {
	return client.Request{
		Publish: []client.Publication{{Topic: topic, Payload: fmt.Appendf(nil, `{"order":%d}`, order)}},
		Filters: []string{answer},
		Where:   map[string]any{"order": order},
		Timeout: timeout,
	}
}
