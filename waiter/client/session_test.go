package client

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func open(t *testing.T, c *Client, r Request) *Session {
	t.Helper()
	s, err := c.OpenSession(t.Context(), "worker", r)
	check(t, err)
	return s
}

func nextOf(t *testing.T, s *Session) (Reply, error) {
	ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
	defer cancel()
	return s.Next(ctx)
}

func expectMatch(t *testing.T, s *Session, want string) {
	t.Helper()
	if reply, err := nextOf(t, s); err != nil || reply.Value[0] != want {
		t.Fatalf("got %.20q and %v, want %q", reply.Value, err, want)
	}
}

func take(t *testing.T, s *Session, want string) {
	t.Helper()
	expectMatch(t, s, want)
	check(t, s.Ack())
}

func expectSessionEnd(t *testing.T, s *Session, want error) {
	t.Helper()
	_, err := nextOf(t, s)
	expectError(t, err, want)
}

func TestASessionGivesAMatchUntilItIsAcknowledged(t *testing.T) {
	c := newClient(t)
	s := open(t, c, on("n"))
	publish(t, c, "n", "1")
	publish(t, c, "n", "2")
	take(t, s, "1")
	expectMatch(t, s, "2")
	expectMatch(t, s, "2")
	s.Close()
	expectMatch(t, s, "2")
	publish(t, c, "n", "3")

	again := open(t, c, on("n"))
	if s.Resumed() || !again.Resumed() {
		t.Errorf("resumed: first %v, then %v", s.Resumed(), again.Resumed())
	}
	take(t, again, "2")
	take(t, again, "3")
}

func TestALongQueueComesOnceAndInOrderThroughManyReaders(t *testing.T) {
	const queued, each = 200, 37
	b := testbed.Start(t, "data_dir: "+t.TempDir())
	c := connectTo(t, b.Address)
	open(t, c, on("n")).Close()
	device := b.Dial(mqtt.Options{})
	for n := range queued {
		device.Send(device.Packet(mqtt.Message{Topic: "n", Payload: strconv.Itoa(n)}))
	}
	device.Sync()
	for first := 0; first < queued; first += each {
		s := open(t, c, on("n"))
		for n := first; n < min(first+each, queued); n++ {
			take(t, s, strconv.Itoa(n))
		}
		s.Close()
	}
}

func TestASecondReaderDisplacesTheFirst(t *testing.T) {
	c := newClient(t)
	first, second := open(t, c, on("n")), open(t, c, on("n"))
	publish(t, c, "n", "1")
	expectSessionEnd(t, first, ErrInterrupted)
	take(t, second, "1")
}

func TestARefusedRequestLeavesASessionAsItWas(t *testing.T) {
	c := newClient(t)
	open(t, c, on("n")).Close()
	publish(t, c, "n", "1")
	for code, r := range map[string]Request{
		"id_in_use":   on("other"),
		"bad_filter":  on("n.#"),
		"bad_request": {Filters: []string{"n"}, Durable: true},
	} {
		_, err := c.OpenSession(t.Context(), "worker", r)
		expectRejection(t, err, code)
	}
	publish(t, c, "n", "2")
	s := open(t, c, on("n"))
	take(t, s, "1")
	take(t, s, "2")
}

func TestARefusedFirstRequestLeavesNoSession(t *testing.T) {
	c := newClient(t)
	_, err := c.OpenSession(t.Context(), "worker", on("n.#"))
	expectRejection(t, err, "bad_filter")
	if open(t, c, on("n")).Resumed() {
		t.Error("the session was there")
	}
}

func TestEndingASessionCancelsItsReaderAndDropsItsMatches(t *testing.T) {
	c := newClient(t)
	s := open(t, c, on("n"))
	if found, err := c.EndSession(t.Context(), "worker"); !found || err != nil {
		t.Fatalf("got %v and %v", found, err)
	}
	expectSessionEnd(t, s, ErrCancelled)
	expectSessionEnd(t, s, ErrCancelled)
	if publish(t, c, "n", "2") != 0 || open(t, c, on("n")).Resumed() {
		t.Error("the session stayed")
	}
}

func TestATimeoutEndsTheReaderAndNotTheSession(t *testing.T) {
	c := newClient(t)
	expectSessionEnd(t, open(t, c, Request{Filters: []string{"n"}, Timeout: time.Millisecond}), ErrTimeout)
	publish(t, c, "n", "1")
	take(t, open(t, c, on("n")), "1")
}

func TestAFullQueueIsOneGapAfterWhatItHeld(t *testing.T) {
	b := testbed.Start(t, "limits: {max_stored_bytes_per_client: 16KiB}\ndata_dir: "+t.TempDir())
	c, padding := connectTo(t, b.Address), strings.Repeat("x", 10_000)
	open(t, c, on("n")).Close()
	publish(t, c, "n", "held", padding)
	publish(t, c, "n", "dropped", padding)
	publish(t, c, "n", "after")

	s := open(t, c, on("n"))
	take(t, s, "held")
	expectSessionEnd(t, s, ErrInterrupted)
	s.Close()
	take(t, open(t, c, on("n")), "after")
}

func TestASessionNeedsADataDirAndAName(t *testing.T) {
	_, err := connectTo(t, testbed.Start(t, "").Address).OpenSession(t.Context(), "worker", on("n"))
	expectRejection(t, err, "unsupported")
	_, err = newClient(t).OpenSession(t.Context(), "", on("n"))
	expectRejection(t, err, "bad_request")
}

func TestASessionGoesOnThroughACutLink(t *testing.T) {
	p, c, other := behindProxy(t)
	s := open(t, c, on("n"))
	p.cut()
	publish(t, other, "n", "1")
	take(t, s, "1")
}
