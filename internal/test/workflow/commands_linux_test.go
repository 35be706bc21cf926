package workflow

import (
	"context"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func (s *site) connect() *client.Client {
	c, err := client.Connect(s.t.Context(), client.Options{Broker: s.steady.Address, ConnectTimeout: mqtt.Patience})
	check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

var press = mqtt.Options{ClientID: "press", Persistent: true}

// openWitnesses makes the queues, and a device that stays offline until the end. The
// witness of commands is a queue, since a subscriber at QoS 1 may be sent one twice.
func (s *site) openWitnesses() {
	c := s.connect()
	for _, class := range []string{"command", "job"} {
		w, err := c.OpenQueue(s.t.Context(), client.Queue{Name: class}, client.Request{Filters: []string{class}})
		check(s.t, err)
		w.Close()
	}
	device := mqtt.Dial(s.t, s.server.Address, press)
	device.Subscribe("press", 1)
	device.Disconnect()
}

// send runs the same command line until it succeeds, as a supervisor would.
func (a *actor) send(ctx context.Context, n string) {
	for ctx.Err() == nil {
		cmd := a.command(ctx, "wait", "answer/"+n, "--durable", "--detach", "--id", n,
			"--publish", "command", "--payload", n)
		if a.start(cmd) != nil {
			continue
		}
		a.step()
		if cmd.Wait() == nil {
			return
		}
	}
}

func (s *site) checkCommands(count int) {
	ctx := s.t.Context()
	c, sent := s.connect(), map[string]int{}
	check(s.t, c.PublishRaw(ctx, "command", []byte("last"), false))
	w, err := c.OpenQueue(ctx, client.Queue{Name: "command"}, client.Request{Timeout: 10 * time.Minute})
	for err == nil && sent["last"] == 0 {
		var job *client.Job
		job, err = w.Next(ctx)
		check(s.t, err)
		sent[job.Value[0]]++
		err = job.Release(ctx)
	}
	check(s.t, err)
	for n := range count {
		if times := sent[strconv.Itoa(n)]; times != 1 {
			s.t.Errorf("command %d was sent %d times", n, times)
		}
	}
}
