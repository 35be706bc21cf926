package main

import (
	"context"
	"log"
	"sync"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// steps are what the press does to each order.
var steps = []string{"fill", "cap", "seal"}

// startDevices returns once they all listen. They stop when the client is closed.
func startDevices(ctx context.Context, c *client.Client, running *sync.WaitGroup) error {
	answers := map[string]string{"order/submitted": "order/approved"}
	for _, step := range steps {
		answers["cmnd/press/"+step] = "stat/press/" + step
	}
	for topic, answer := range answers {
		commands, err := c.Arm(ctx, client.Request{Filters: []string{topic}, Follow: true, Raw: true})
		if err != nil {
			return err
		}
		running.Go(func() { echo(ctx, c, commands, answer) })
	}
	for _, name := range []string{"left", "right"} {
		printer, err := c.OpenQueue(ctx, client.Queue{Name: "labels", Worker: name},
			client.Request{Filters: []string{"order/packed"}, Raw: true})
		if err != nil {
			return err
		}
		running.Go(func() { printLabels(ctx, c, printer, name) })
	}
	return nil
}

// echo confirms each command. The capper misses every fourth, from the first.
func echo(ctx context.Context, c *client.Client, commands *client.Wait, answer string) {
	for n := 0; ; n++ {
		command, err := commands.Next(ctx)
		if err != nil {
			return
		}
		if answer == "stat/press/cap" && n%4 == 0 {
			continue
		}
		if c.PublishRaw(ctx, answer, []byte(command.Value[0]), false) != nil {
			return
		}
	}
}

func printLabels(ctx context.Context, c *client.Client, printer *client.Worker, name string) {
	for {
		job, err := printer.Next(ctx)
		if err != nil {
			return
		}
		log.Printf("the %s printer labels %s", name, job.Value[0])
		if c.PublishRaw(ctx, "order/labelled", []byte(job.Value[0]), false) != nil || job.Release(ctx) != nil {
			return
		}
	}
}
