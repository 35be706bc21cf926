// Line runs three orders through a simulated packaging line, on a service of its own:
//
//	go run ./deploy/line
//
// order.go is the workflow, and order.sh the same in shell. With -stay, the service,
// its console and the devices go on until Ctrl-C.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"sync"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const settings = `
listeners: [{address: 127.0.0.1:0}]
http: {address: 127.0.0.1:0}
`

func main() {
	stay := flag.Bool("stay", false, "keep the service and the devices running")
	flag.Parse()
	log.SetOutput(os.Stdout)
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *stay)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, stay bool) error {
	dataDir, err := os.MkdirTemp("", "attesa-line")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dataDir)
	cfg, err := config.Parse("settings", fmt.Appendf(nil, "%sdata_dir: %q", settings, dataDir), config.Overrides{})
	if err != nil {
		return err
	}
	warnings := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	service, err := broker.Start(cfg, slog.New(warnings))
	if err != nil {
		return err
	}
	defer service.Close()
	log.Printf("the broker is at tcp://%s, and the console at http://%s", service.Addrs()[0], service.HTTPAddr())

	c, err := client.Connect(ctx, client.Options{Dial: service.Dial})
	if err != nil {
		return err
	}
	var devices sync.WaitGroup
	defer devices.Wait()
	defer c.Close() // which stops them
	if err := startDevices(ctx, c, &devices); err != nil {
		return err
	}

	var orders sync.WaitGroup
	failures := make([]error, 3)
	for i := range failures {
		orders.Go(func() { failures[i] = runOrder(ctx, c, 41+i) })
	}
	orders.Wait()
	if err := errors.Join(failures...); err != nil || !stay {
		return err
	}
	log.Printf("try: ATTESA_BROKER=%s deploy/line/order.sh 44", service.Addrs()[0])
	<-ctx.Done()
	return nil
}
