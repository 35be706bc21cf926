package client

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func lock(t *testing.T, c *Client, l Lock) *Hold {
	t.Helper()
	h, err := c.Lock(t.Context(), l)
	check(t, err)
	return h
}

func expectLocked(t *testing.T, c *Client, l Lock) {
	t.Helper()
	l.Timeout = time.Millisecond
	_, err := c.Lock(t.Context(), l)
	expectError(t, err, ErrTimeout)
}

func openQueue(t *testing.T, c *Client, q Queue) *Worker {
	t.Helper()
	w, err := c.OpenQueue(t.Context(), q, on("n"))
	check(t, err)
	return w
}

func expectJob(t *testing.T, w *Worker, value string, attempt int) *Job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
	defer cancel()
	job, err := w.Next(ctx)
	check(t, err)
	if job.Value[0] != value || job.Attempt != attempt {
		t.Fatalf("got %q at attempt %d, want %q at %d", job.Value, job.Attempt, value, attempt)
	}
	return job
}

func TestALockHasAsManyHoldersAsSlotsAndItsFencesRise(t *testing.T) {
	c, press := newClient(t), Lock{Name: "press", Slots: 2}
	first, second := lock(t, c, press), lock(t, c, press)
	expectLocked(t, c, press)
	check(t, first.Release(t.Context()))
	third := lock(t, c, press)
	if first.Slot != 0 || second.Slot != 1 || third.Slot != 0 || first.Context().Err() == nil {
		t.Errorf("slots %d, %d and %d", first.Slot, second.Slot, third.Slot)
	}
	if first.Fence >= second.Fence || second.Fence >= third.Fence {
		t.Errorf("fences %d, %d and %d", first.Fence, second.Fence, third.Fence)
	}
	expectError(t, first.Release(t.Context()), ErrNotHeld)
}

func TestAHoldOutlastsItsLeaseThroughACutLink(t *testing.T) {
	t.Parallel()
	p, holder, other := behindProxy(t)
	h := lock(t, holder, Lock{Name: "press", Lease: 2 * time.Second})
	p.cut()
	_, err := other.Lock(t.Context(), Lock{Name: "press", Timeout: 2200 * time.Millisecond})
	expectError(t, err, ErrTimeout)
	check(t, h.Context().Err())
	check(t, h.Release(t.Context()))
}

func TestAHoldThatCannotBeRenewedEndsBeforeTheNextBegins(t *testing.T) {
	t.Parallel()
	p, holder, other := behindProxy(t)
	h := lock(t, holder, Lock{Name: "press", Lease: 2 * time.Second})
	p.target.Store(nil)
	p.cut()
	lock(t, other, Lock{Name: "press"})
	expectError(t, context.Cause(h.Context()), ErrNotHeld)
}

func TestAHoldWhoseGrantWasLostIsCollectedOnTheNextLink(t *testing.T) {
	p, c, other := behindProxy(t)
	w := openQueue(t, c, Queue{Name: "q", Lease: time.Hour, Attempts: 1})
	p.loseOnce("matched")
	publish(t, other, "n", "1")
	job := expectJob(t, w, "1", 1)
	p.loseOnce("done")
	check(t, job.Release(t.Context()))
}

func TestAWithdrawnRequestForALockLeavesItFree(t *testing.T) {
	c, press := newClient(t), Lock{Name: "press", Lease: time.Hour}
	for n := range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n)*100*time.Microsecond)
		if h, err := c.Lock(ctx, press); err == nil {
			check(t, h.Release(t.Context()))
		}
		cancel()
	}
	press.Timeout = mqtt.Patience
	lock(t, c, press)
}

func TestWorkersShareJobsAndAFailedOneGoesOutAgain(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	first, second := openQueue(t, c, Queue{Name: "q"}), openQueue(t, c, Queue{Name: "q"})
	for n := range 2 {
		publish(t, c, "n", strconv.Itoa(n))
	}
	check(t, expectJob(t, first, "0", 1).Fail(t.Context()))
	held := expectJob(t, second, "1", 1)
	check(t, held.Release(t.Context()))
	expectJob(t, second, "0", 2)
}

func TestAWorkerGoesOnThroughARestartOfTheService(t *testing.T) {
	yaml := "data_dir: " + t.TempDir()
	b := testbed.Start(t, yaml)
	p := startProxy(t, b.Address)
	c := connectTo(t, p.address)
	w, idle := openQueue(t, c, Queue{Name: "q"}), openQueue(t, c, Queue{Name: "q"})
	publish(t, c, "n", "1")
	job := expectJob(t, w, "1", 1)
	b.Stop()
	b = testbed.Start(t, yaml)
	p.target.Store(&b.Address)
	publish(t, connectTo(t, b.Address), "n", "2")
	check(t, job.Release(t.Context()))
	expectJob(t, idle, "2", 1)
}

func TestAClosedWorkerStillGetsTheJobThatWasOnItsWay(t *testing.T) {
	c := newClient(t)
	w := openQueue(t, c, Queue{Name: "q"})
	publish(t, c, "n", "1")
	<-w.claim.done
	w.Close()
	expectJob(t, w, "1", 1)
	_, err := w.Next(t.Context())
	expectError(t, err, ErrClosed)
}

func TestEndingAQueueCancelsItsWorkers(t *testing.T) {
	c := newClient(t)
	w := openQueue(t, c, Queue{Name: "q"})
	if found, err := c.EndQueue(t.Context(), "q"); !found || err != nil {
		t.Fatalf("got %v and %v", found, err)
	}
	_, err := w.Next(t.Context())
	expectError(t, err, ErrCancelled)
	_, err = c.OpenQueue(t.Context(), Queue{Name: "q"}, Request{})
	expectRejection(t, err, "bad_request")
}

func TestABusyWorkerDoesNotBringAnEndedQueueBack(t *testing.T) {
	c := newClient(t)
	w := openQueue(t, c, Queue{Name: "q"})
	publish(t, c, "n", "1")
	job := expectJob(t, w, "1", 1)
	_, err := c.EndQueue(t.Context(), "q")
	check(t, err)
	expectError(t, job.Release(t.Context()), ErrNotHeld)
	_, err = w.Next(t.Context())
	expectError(t, err, ErrCancelled)
	_, err = c.OpenQueue(t.Context(), Queue{Name: "q"}, Request{})
	expectRejection(t, err, "bad_request")
}

func TestAJobCanBeReleasedUnderItsOwnContext(t *testing.T) {
	c := newClient(t)
	w := openQueue(t, c, Queue{Name: "q", Worker: "w"})
	publish(t, c, "n", "1")
	publish(t, c, "n", "2")
	job := expectJob(t, w, "1", 1)
	check(t, job.Release(job.Context()))
	expectJob(t, w, "2", 1)
}

func TestAReleaseThatCameTooLateIsNotCalledDone(t *testing.T) {
	t.Parallel()
	p, c, other := behindProxy(t)
	w := openQueue(t, c, Queue{Name: "q", Lease: time.Second})
	publish(t, other, "n", "1")
	job, err := w.Next(t.Context())
	check(t, err)
	target := p.target.Swap(nil)
	p.cut()
	expectJob(t, openQueue(t, other, Queue{Name: "q"}), "1", job.Attempt+1)
	p.target.Store(target)
	p.loseOnce("rejected")
	expectError(t, job.Release(t.Context()), ErrInterrupted)
}

func TestClosingTheClientEndsItsHoldsAndCalls(t *testing.T) {
	c := newClient(t)
	h, w := lock(t, c, Lock{Name: "press"}), openQueue(t, c, Queue{Name: "q"})
	c.Close()
	expectError(t, context.Cause(h.Context()), ErrClosed)
	expectError(t, h.Release(t.Context()), ErrClosed)
	_, err := w.Next(t.Context())
	expectError(t, err, ErrClosed)
}
