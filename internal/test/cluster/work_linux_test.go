package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

const (
	slots     = 2
	holdLease = 3 * time.Second
	// patience is how long one call may take, before it is made again.
	patience = 10 * time.Second
)

// work is what goes on at a site through the faults, and what was confirmed of it.
type work struct {
	*site
	checker *client.Client
	vault   *client.Hold // lasts through every fault

	collected, locked, finished atomic.Int64
	producers                   sync.WaitGroup
	stopProducing               context.CancelFunc

	mu        sync.Mutex
	approvals []client.Request
	tenures   []tenure
	stored    []string // jobs that the stream has acknowledged
	published []string // and that only the MQTT broker has
	runs      map[string][]run
}

// A tenure is a time in which a hold was certain.
type tenure struct {
	slot     int
	fence    uint64
	from, to time.Time
}

// A run is one time that a job was given out.
type run struct {
	seq      uint64
	attempt  int
	finished bool // its release was confirmed
}

func newWork(s *site) *work {
	w := &work{site: s, checker: s.connect(2), runs: map[string][]run{}}
	var err error
	w.vault, err = w.checker.Lock(s.t.Context(), client.Lock{Name: "vault", Lease: time.Hour})
	check(s.t, err)
	return w
}

func (w *work) start(ctx context.Context, workers *sync.WaitGroup) {
	for node := range w.Nodes {
		c := w.connect(node)
		worker, err := c.OpenQueue(ctx, client.Queue{Name: "labels", Lease: holdLease},
			client.Request{Filters: []string{"plant.job"}})
		check(w.t, err)
		workers.Go(func() { repeat(ctx, func(n int) { w.approve(ctx, c, fmt.Sprintf("%d-%d", node, n)) }) })
		workers.Go(func() { repeat(ctx, func(n int) { w.lock(ctx, c, n) }) })
		workers.Go(func() {
			for ctx.Err() == nil {
				w.doJob(ctx, worker)
			}
		})
	}
	producing, stop := context.WithCancel(ctx)
	w.stopProducing = stop
	device := w.connect(1)
	w.producers.Go(func() { repeat(producing, func(n int) { w.storeJob(producing, fmt.Sprint("stored-", n)) }) })
	w.producers.Go(func() { repeat(producing, func(n int) { w.publishJob(producing, device, fmt.Sprint("mqtt-", n)) }) })
	workers.Go(w.producers.Wait)
}

// repeat paces a step, so that the test costs little.
func repeat(ctx context.Context, step func(n int)) {
	for n := 0; ctx.Err() == nil; n++ {
		step(n)
		<-time.After(2 * pause)
	}
}

// insist reports false if ctx ends before a call has succeeded.
func insist(ctx context.Context, call func(context.Context) error) bool {
	for ; ctx.Err() == nil; <-time.After(pause) {
		limited, cancel := context.WithTimeout(ctx, patience)
		err := call(limited)
		cancel()
		if err == nil {
			return true
		}
	}
	return false
}

func (w *work) note(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// awaitProgress returns once each kind of work has got further.
func (w *work) awaitProgress() {
	for what, count := range map[string]*atomic.Int64{"waits": &w.collected, "locks": &w.locked, "jobs": &w.finished} {
		before := count.Load()
		w.await(what+" go on", func() bool { return count.Load() > before })
	}
}

// store publishes a message once, and returns when the stream has it.
func (w *work) store(ctx context.Context, subject, payload string) bool {
	return insist(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := w.js.Publish(ctx, subject, []byte(payload), jetstream.WithMsgID(subject+payload))
		return err
	})
}

// approve arms a durable wait between one message and two more. Only the first of those may end it.
func (w *work) approve(ctx context.Context, c *client.Client, id string) {
	subject := "plant.approval." + id
	request := client.Request{ID: id, Filters: []string{subject}, Durable: true}
	arm := func(ctx context.Context) error {
		_, err := c.Arm(ctx, request)
		return err
	}
	if w.store(ctx, subject, "early") && insist(ctx, arm) &&
		w.store(ctx, subject, "first") && w.store(ctx, subject, "second") && w.collect(ctx, c, request) {
		w.note(func() { w.approvals = append(w.approvals, request) })
		w.collected.Add(1)
	}
}

// collect requires a confirmed wait to be there, and to have its outcome.
func (w *work) collect(ctx context.Context, c *client.Client, request client.Request) bool {
	return insist(ctx, func(ctx context.Context) error {
		wait, err := c.Arm(ctx, request)
		if err != nil {
			return err
		}
		if !wait.Resumed() {
			w.t.Errorf("the wait %s was lost", request.ID)
			return nil
		}
		reply, err := wait.Next(ctx)
		if errors.Is(err, client.ErrLost) || err == nil && !slices.Equal(reply.Value, []string{"first"}) {
			w.t.Errorf("the wait %s ended with %s, %v", request.ID, reply.JSON, err)
			return nil
		}
		return err
	})
}

func (w *work) checkApprovals() {
	for _, request := range w.approvals {
		w.collect(w.t.Context(), w.checker, request)
	}
	w.t.Logf("%d durable waits were collected twice", len(w.approvals))
}

// lock holds a slot: mostly for a moment, and now and then past a renewal.
func (w *work) lock(ctx context.Context, c *client.Client, n int) {
	hold, err := c.Lock(ctx, client.Lock{Name: "press", Slots: slots, Lease: holdLease})
	if err != nil {
		return
	}
	from, length := time.Now(), pause
	if n%4 == 0 {
		length = holdLease / 2
	}
	select {
	case <-time.After(length):
	case <-hold.Context().Done():
	}
	to := slices.MinFunc([]time.Time{time.Now(), hold.Expires()}, time.Time.Compare)
	_ = hold.Release(ctx) // it may have run out
	if from.Before(to) {
		w.note(func() { w.tenures = append(w.tenures, tenure{hold.Slot, hold.Fence, from, to}) })
	}
	w.locked.Add(1)
}

func (w *work) checkVault() {
	insist(w.t.Context(), func(ctx context.Context) error {
		_, err := w.checker.Lock(ctx, client.Lock{Name: "vault", Timeout: pause})
		if err == nil {
			w.t.Error("a lock that is held was given out again")
		} else if !errors.Is(err, client.ErrTimeout) {
			return err
		}
		return nil
	})
}

func (w *work) checkLocks() {
	if err := w.vault.Release(w.t.Context()); err != nil {
		w.t.Errorf("the hold from before the first fault: %v", err)
	}
	slices.SortFunc(w.tenures, func(a, b tenure) int { return cmp.Compare(a.fence, b.fence) })
	var last [slots]tenure
	for i, t := range w.tenures {
		if before := last[t.slot]; t.from.Before(before.to) || i > 0 && t.fence == w.tenures[i-1].fence {
			w.t.Errorf("a slot had two holders, or a fence came twice: %+v and %+v", before, t)
		}
		last[t.slot] = t
	}
	w.t.Logf("%d holds of the lock did not overlap", len(w.tenures))
}

func (w *work) storeJob(ctx context.Context, job string) {
	if w.store(ctx, "plant.job", job) {
		w.note(func() { w.stored = append(w.stored, job) })
	}
}

func (w *work) publishJob(ctx context.Context, c *client.Client, job string) {
	if c.PublishRaw(ctx, "plant/job", []byte(job), false) == nil {
		w.note(func() { w.published = append(w.published, job) })
	}
}

func (w *work) doJob(ctx context.Context, worker *client.Worker) {
	job, err := worker.Next(ctx)
	if err != nil {
		<-time.After(pause)
		return
	}
	finished := job.Release(ctx) == nil && time.Now().Before(job.Expires())
	name := strings.Join(job.Value, ",")
	w.note(func() { w.runs[name] = append(w.runs[name], run{job.Seq, job.Attempt, finished}) })
	w.finished.Add(1)
}

// unrun returns the jobs that no worker has had.
func (w *work) unrun(jobs *[]string) (missing []string) {
	w.note(func() {
		missing = slices.DeleteFunc(slices.Clone(*jobs), func(job string) bool { return w.runs[job] != nil })
	})
	return missing
}

func (w *work) finishJobs() {
	w.stopProducing()
	w.producers.Wait()
	w.storeJob(w.t.Context(), "last")
	w.await("every job that the stream had has run", func() bool { return len(w.unrun(&w.stored)) == 0 })
}

func (w *work) checkJobs() {
	bySeq, repeated := map[uint64]string{}, 0
	for job, runs := range w.runs {
		slices.SortFunc(runs, func(a, b run) int { return a.attempt - b.attempt })
		for i, r := range runs[1:] {
			if before := runs[i]; r.seq != before.seq || r.attempt == before.attempt || before.finished {
				w.t.Errorf("the job %s was doubled: %+v", job, runs)
			}
		}
		if other, taken := bySeq[runs[0].seq]; taken {
			w.t.Errorf("the jobs %s and %s have one seq", job, other)
		}
		bySeq[runs[0].seq] = job
		repeated += len(runs) - 1
	}
	w.t.Logf("%d jobs that the stream had acknowledged all ran, and %d runs followed a lapsed hold", len(w.stored), repeated)
	w.t.Logf("of %d that only MQTT had acknowledged, %d never ran", len(w.published), len(w.unrun(&w.published)))
}
