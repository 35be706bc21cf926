package client

import (
	"bytes"
	"context"
	"strconv"
	"testing"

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
	const queued, each = 3000, 173
	b := testbed.Start(t, "data_dir: "+t.TempDir())
	c := connectTo(t, b.Address, func(s *settings) { s.backlog = 64 << 10 })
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

func TestAnOutcomeComesAfterTheQueueAndEndsTheSession(t *testing.T) {
	c := newClient(t)
	open(t, c, on("n")).Close()
	publish(t, c, "n", "1")
	_, err := c.Cancel(t.Context(), "", "worker")
	check(t, err)

	s := open(t, c, on("n"))
	take(t, s, "1")
	expectSessionEnd(t, s, ErrCancelled)
	expectSessionEnd(t, s, ErrCancelled)
	if publish(t, c, "n", "2") != 0 || open(t, c, on("n")).Resumed() {
		t.Error("the session or a follow stayed")
	}
}

func TestAFullQueueIsOneGapAfterWhatItHeld(t *testing.T) {
	b := testbed.Start(t, "limits: {max_packet_size: 64KiB, max_queued_bytes_per_client: 256KiB}")
	c := connectTo(t, b.Address)
	r := Request{Filters: []string{"n"}}
	open(t, c, r).Close()
	held := 0
	for padding := string(bytes.Repeat([]byte{'x'}, 10_000)); publish(t, c, "n", strconv.Itoa(held), padding) == 1; {
		held++
	}

	s, got := open(t, c, r), 0
	reply, err := nextOf(t, s)
	for ; err == nil; reply, err = nextOf(t, s) {
		if reply.Value[0] != strconv.Itoa(got) {
			t.Fatalf("got match %s, want %d", reply.Value[0], got)
		}
		got++
		check(t, s.Ack())
	}
	expectError(t, err, ErrInterrupted)
	if got < held-1 { // the last was the one too many
		t.Errorf("got %d of %d", got, held)
	}
	s.Close()
	publish(t, c, "n", "after")
	take(t, open(t, c, r), "after")
}

func TestASessionNeedsTheEmbeddedBrokerAndAName(t *testing.T) {
	_, err := connectTo(t, startPuppet(t).address).OpenSession(t.Context(), "worker", on("n"))
	expectRejection(t, err, "unsupported")
	_, err = newClient(t).OpenSession(t.Context(), "", on("n"))
	expectRejection(t, err, "bad_request")
}

func TestASessionOnADeadLinkIsInterrupted(t *testing.T) {
	p := startProxy(t, testbed.Start(t, "").Address)
	s := open(t, connectTo(t, p.address), on("n"))
	p.cut()
	expectSessionEnd(t, s, ErrInterrupted)
}
