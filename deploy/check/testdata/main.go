// Someone else's program: it waits on the broker that its argument names.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

func main() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Broker: os.Args[1]})
	must(err)
	defer c.Close()

	wait, err := c.Arm(ctx, client.Request{Filters: []string{"wkf"}, Timeout: time.Minute})
	must(err)
	_, err = c.Publish(ctx, client.Message{Classes: []string{"wkf.order.approved"}, Value: []string{"42", "ok"}})
	must(err)
	reply, err := wait.Next(ctx)
	must(err)
	fmt.Println(reply.Value)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
