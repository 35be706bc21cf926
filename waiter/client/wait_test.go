package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestAWaitGetsTheFirstMessageAfterArmingWithAllItsFields(t *testing.T) {
	c := newClient(t)
	publish(t, c, "wkf.order", "before")
	w := arm(t, c, on("wkf", "site"))
	m := Message{
		Classes:    []string{"wkf.order", "site.milan"},
		Value:      []string{"42", "<\"ü\n>"},
		SourceGUID: "g",
		SourceDes:  "Orders",
	}
	if matched, err := c.Publish(t.Context(), m); matched != 1 || err != nil {
		t.Fatalf("matched %d, %v", matched, err)
	}
	publish(t, c, "wkf.order", "after")
	for range 2 {
		if r := expectValue(t, w, m.Value...); !slices.Equal(r.Classes, m.Classes) ||
			r.SourceGUID != "g" || r.SourceDes != "Orders" {
			t.Fatalf("got %s", r.JSON)
		}
	}
}

func TestThousandsOfWaitsShareOneConnectionAndLeaveNothing(t *testing.T) {
	b := testbed.Start(t, "")
	c := connectTo(t, b.Address)
	publish(t, c, "job")
	idle := goleak.IgnoreCurrent()
	waits := make([]*Wait, 3000)
	var group sync.WaitGroup
	for i := range waits {
		group.Go(func() {
			var err error
			waits[i], err = c.Arm(t.Context(), Request{Filters: []string{"job"}, Where: map[string]any{"0": i}})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if t.Failed() {
		return
	}
	if pending, connections := b.Waiter().Size().Pending,
		b.Waiter().Stats().Connections.Load(); pending != len(waits) || connections != 1 {
		t.Fatalf("%d waits on %d connections", pending, connections)
	}
	for i := range waits {
		group.Go(func() {
			if n, err := c.Publish(t.Context(),
				Message{Classes: []string{"job"}, Value: []string{strconv.Itoa(i)}}); n != 1 {
				t.Errorf("message %d matched %d: %v", i, n, err)
			}
		})
	}
	group.Wait()
	for i, w := range waits {
		expectValue(t, w, strconv.Itoa(i))
		check(t, w.awaitGone(t.Context()))
	}
	if len(c.waits) > 0 || len(c.current.routes) > 0 {
		t.Errorf("%d waits and %d routes are left", len(c.waits), len(c.current.routes))
	}
	if size := b.Waiter().Size(); size.Pending > 0 || size.Filters > 0 {
		t.Errorf("the waiter still holds %+v", size)
	}
	testbed.Eventually(t, "the waits' goroutines end", func() bool { return goleak.Find(idle) == nil })
}

func TestRawGivesThePayloadsExactBytes(t *testing.T) {
	c := newClient(t)
	for _, payload := range []string{"", "ON\r\n", ` [1, "a"] `, "\xff\x00\xfe", "\ufeff<\u2028>\x00"} {
		w := arm(t, c, Request{Filters: []string{"a/b"}, Raw: true})
		check(t, c.PublishRaw(t.Context(), "a/b", []byte(payload), false))
		reply, err := next(t, w)
		check(t, err)
		if got, err := reply.Payload(); err != nil || !bytes.Equal(got, []byte(payload)) || reply.Topic != "a/b" {
			t.Errorf("sent %q, got %q, %v from %s", payload, got, err, reply.JSON)
		}
	}
}

func TestConditionsAreNamedInTheReply(t *testing.T) {
	c := newClient(t)
	check(t, c.PublishRaw(t.Context(), "gw/1", []byte("up"), true))
	conditions := []Condition{{Name: "one", Filters: []string{"gw.1"}, Retained: true}, {Filters: []string{"gw.2"}}}

	if r := expectValue(t, arm(t, c, Request{AnyOf: conditions}), "up"); r.Condition != "one" || !r.Retained {
		t.Errorf("any_of: %s", r.JSON)
	}
	if r := expectEnd(t, arm(t, c, Request{AllOf: conditions, Timeout: 50 * time.Millisecond}),
		ErrTimeout); !slices.Equal(r.Missing, []string{"1"}) {
		t.Errorf("all_of at its timeout: %s", r.JSON)
	}
	w := arm(t, c, Request{AllOf: conditions})
	publish(t, c, "gw.2", "late")
	if r := expectValue(t, w); len(r.Matches) != 2 || r.Matches[0].Condition != "one" ||
		r.Matches[1].Value[0] != "late" {
		t.Errorf("all_of: %s", r.JSON)
	}
}

func TestABarrierGivesItsMembersOwnIDs(t *testing.T) {
	c := newClient(t)
	member := func(id string) *Wait { return arm(t, c, Request{Barrier: "shift", Parties: 2, ID: id}) }
	check(t, member("left").Cancel(t.Context()))
	first, second := member("press 1/ü"), member("007")
	expectValue(t, first, "press 1/ü", "007")
	expectValue(t, second, "press 1/ü", "007")
}

func TestAnIDCanBeUsedAgainAsSoonAsItsWaitHasEnded(t *testing.T) {
	c := newClient(t)
	r := Request{Filters: []string{"a"}, ID: "same"}
	for i := range 100 {
		arm(t, c, r).abandon()
		w := arm(t, c, r)
		_, err := c.Arm(t.Context(), r)
		expectRejection(t, err, "id_in_use")
		publish(t, c, "a", strconv.Itoa(i))
		expectValue(t, w, strconv.Itoa(i))
	}
}

func TestCancelEndsTheWaitAtTheWaiter(t *testing.T) {
	c := newClient(t)
	w := arm(t, c, on("a"))
	check(t, w.Cancel(t.Context()))
	expectEnd(t, w, ErrCancelled)
	if n := publish(t, c, "a"); n != 0 {
		t.Errorf("%d waits were left", n)
	}

	w = arm(t, c, on("a"))
	if n, err := connectTo(t, c.brokers[0].Host).Cancel(t.Context(), c.current.replyTo, ""); n != 1 {
		t.Fatalf("another client cancelled %d: %v", n, err)
	}
	expectEnd(t, w, ErrCancelled)
}

func TestAnEndedContextCancelsWaitButNotNext(t *testing.T) {
	c := newClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := c.Wait(ctx, Request{Filters: []string{"a"}, ID: "x"})
	expectError(t, err, context.DeadlineExceeded)

	w := arm(t, c, Request{Filters: []string{"b"}, ID: "x"}) // refused if the first were pending
	_, err = w.Next(ctx)
	expectError(t, err, context.DeadlineExceeded)
	publish(t, c, "b", "still here")
	expectValue(t, w, "still here")
}

func TestFaultyRequestsAreRejectedAndHarmNoOther(t *testing.T) {
	c := newClient(t)
	bystander := arm(t, c, on("a"))
	for request, code := range map[string]string{
		`[]`:                                                      "bad_request",
		`{"message_class":"a.#"}`:                                 "bad_filter",
		`{"message_class":"a","timout":1}`:                        "bad_request",
		`{"message_class":"a","id":7}`:                            "bad_request",
		`{"message_class":"a","durable":true}`:                    "bad_request",
		`{"barrier":"a","barrier":"b"}`:                           "bad_request",
		`{"id":"` + strings.Repeat("x", 300) + `"}`:               "limit",
		`{"message_class":"` + strings.Repeat("x", 70_000) + `"}`: "limit",
	} {
		_, err := c.ArmJSON(t.Context(), []byte(request))
		expectRejection(t, err, code)
	}
	_, err := c.Publish(t.Context(), Message{Classes: []string{"a"}, Value: []string{"\xff"}})
	expectRejection(t, err, "bad_request")
	_, err = c.Publish(t.Context(), Message{Classes: []string{"a.*"}})
	expectRejection(t, err, "bad_filter")
	expectRejection(t, c.PublishRaw(t.Context(), "a/#", nil, false), "bad_request")
	publish(t, c, "a", "ok")
	expectValue(t, bystander, "ok")
}

func TestFollowKeepsABurstForASlowReader(t *testing.T) {
	c := newClient(t)
	w := arm(t, c, Request{Filters: []string{"n"}, Follow: true})
	const burst = 10_000
	for i := range burst - 1 { // unacknowledged, as fast as the socket takes them
		c.current.conn.Publish("n", 0, false, []byte(strconv.Itoa(i)))
	}
	publish(t, c, "n", strconv.Itoa(burst-1))
	for i := range burst {
		if r := expectValue(t, w, strconv.Itoa(i)); r.Seq != uint64(i+1) {
			t.Fatalf("match %d has seq %d", i, r.Seq)
		}
	}
	check(t, w.Cancel(t.Context()))
	expectEnd(t, w, ErrCancelled)
}

func TestFollowEndsInInterruptedRatherThanSkip(t *testing.T) {
	c := newClient(t, func(s *settings) { s.backlog = 1000 })
	w := arm(t, c, Request{Filters: []string{"n"}, Follow: true})
	for i := range 100 {
		publish(t, c, "n", strconv.Itoa(i))
	}
	check(t, w.awaitGone(t.Context()))
	for i := 0; ; i++ {
		reply, err := next(t, w)
		if errors.Is(err, ErrInterrupted) && i > 0 {
			break
		}
		if fmt.Sprint(reply.Value) != fmt.Sprintf("[%d]", i) {
			t.Fatalf("match %d is %s, %v", i, reply.JSON, err)
		}
	}
	if n := publish(t, c, "n"); n != 0 {
		t.Error("the waiter still has the wait")
	}
}

func TestAnUnansweredFarewellLeavesNoGoroutine(t *testing.T) {
	relay := testbed.NewRelay(t, testbed.Start(t, "").Address)
	idle := goleak.IgnoreCurrent()
	c := connectTo(t, relay.Address, func(s *settings) { s.farewell, s.keepAlive = time.Millisecond, time.Hour })
	arm(t, c, on("a"))
	relay.Hold()
	c.Close()
	relay.Resume()
	testbed.Eventually(t, "paho's goroutines end", func() bool { return goleak.Find(idle) == nil })
}

func TestCloseEndsPendingAndLaterCalls(t *testing.T) {
	c := newClient(t)
	plain, durable := arm(t, c, on("a")), arm(t, c, durably("d"))
	c.Close()
	expectEnd(t, durable, ErrClosed)
	if _, err := next(t, plain); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
	_, err := c.Wait(t.Context(), on("a"))
	expectError(t, err, ErrClosed)
}
