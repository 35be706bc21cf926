package upstream_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func TestAStandbyRefusesWhatOnlyTheFirstKnowsUntilItIsRestarted(t *testing.T) {
	t.Parallel()
	m, first, me := openMosquitto(t, "data_dir: "+t.TempDir())
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	second := launch(t, cfg)
	second.log.Await(t, standsBy)
	check(t, first.Close())
	second.awaitOnline(t, 1)

	for _, request := range [][2]string{
		{"wait", `"id":"d","durable":true,"message_class":"a"`},
		{"wait", `"lock":"press"`},
		{"wait", `"queue":"q","message_class":"a"`},
		{"renew", `"fence":1`},
		{"release", `"fence":1`},
		{"publish", `"message_class":"a","holding":[1]`},
		{"cancel", `"id":"d","ack":true`},
		{"cancel", `"queue":"q","ack":true`},
		{"list", `"queue":"q"`},
	} {
		me.ask(request[0], "%s", request[1])
		why := me.ExpectRejected("unsupported").Error.Message
		equal(t, request[1]+" says why", strings.Contains(why, "a standby serves"), true)
	}
	me.arm(`"id":"ordinary","message_class":"a"`)
	me.cancel("ordinary")

	// A waiter with yet another store is not the first, however new it is.
	third := launch(t, at(t, m.Address, "data_dir: "+t.TempDir()))
	third.log.Await(t, standsBy)
	check(t, third.Close())

	check(t, second.Close())
	start(t, cfg)
	me.arm(`"id":"d","durable":true,"message_class":"a"`)
}

func TestWaitsHoldsAndWorkersSitOutAStandbyAndGoOnWithTheFirst(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	// Both have one client id, as when they are given the same file.
	cfg := at(t, m.Address+", client_id: shared", "data_dir: "+t.TempDir())
	first := start(t, cfg)
	second := launch(t, at(t, m.Address+", client_id: shared", "data_dir: "+t.TempDir()))
	second.log.Await(t, standsBy)

	c, ctx := connect(t, m.Address)
	wait, err := c.Arm(ctx, client.Request{Filters: []string{"a"}, ID: "d", Durable: true})
	check(t, err)
	lock, err := c.Lock(ctx, client.Lock{Name: "press", Lease: time.Minute})
	check(t, err)
	worker, err := c.OpenQueue(ctx, client.Queue{Name: "q"}, client.Request{Filters: []string{"a"}})
	check(t, err)
	defer worker.Close()
	check(t, first.Close())
	second.awaitOnline(t, 1)

	_, err = c.Lock(ctx, client.Lock{Name: "press"})
	refusal, _ := errors.AsType[*client.RejectedError](err)
	equal(t, "a new request is refused", refusal != nil && refusal.Code == "unsupported", true)
	check(t, context.Cause(lock.Context()))
	released := make(chan error)
	go func() { released <- lock.Release(ctx) }()
	check(t, c.PublishRaw(ctx, "a", []byte("meanwhile"), false))

	start(t, cfg)
	second.log.Await(t, "the first waiter is back")
	check(t, <-released)
	reply, err := wait.Next(ctx)
	check(t, err)
	equal(t, "the wait's value", reply.Value[0], "meanwhile")
	job, err := worker.Next(ctx)
	check(t, err)
	equal(t, "the job", job.Value[0], "meanwhile")
	check(t, job.Release(ctx))
	equal(t, "connections that the standby lost", second.Waiter().Stats().UpstreamLosses.Load(), 0)
}
