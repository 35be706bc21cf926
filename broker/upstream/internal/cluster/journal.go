package cluster

// This file gathers the store's changes into rounds, and writes one frame for each.

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/store"
)

const (
	// maxUnwritten is how much may wait for the next round before the journal is behind.
	maxUnwritten = 4 << 20
	// closeTimeout is how long a waiter that stops tries to write what is left.
	closeTimeout = 8 * time.Second
)

// A Journal is a [store.Journal] for one time that the lease is held. It is safe for concurrent use.
type Journal struct {
	lease   *lease // the writer's own, as is index
	index   *index
	zero    time.Time // of the service's clock
	nats    time.Time // the same moment, on the clock of the streams
	ctx     context.Context
	end     context.CancelCauseFunc
	written chan struct{} // the writer has returned
	workers sync.WaitGroup

	first       atomic.Uint64 // the oldest frame that counts
	storedPlace atomic.Uint64
	storedAt    atomic.Pointer[time.Time]

	together sync.Mutex // keeps the next round from beginning

	mu    sync.Mutex
	next  *round
	place uint64
}

// A round is what is written at one time.
type round struct {
	changes []store.Change
	size    int
	stored  []func(error)
	last    bool
	due     queue.Signal
	commit  *store.Commit
	finish  func(error)
}

func newRound() *round {
	r := &round{due: queue.NewSignal()}
	r.commit, r.finish = store.NewCommit(r.due)
	return r
}

// Takeover stands by until this waiter has the lease, and returns its journal and what
// that holds. It fails if ctx ends, or if the lease was taken and is lost or of no use.
func (c *Cluster) Takeover(ctx context.Context) (*Journal, map[string][]byte, error) {
	l, err := c.takeLease(ctx)
	if err != nil {
		return nil, nil, err
	}
	taken := time.Now()
	loaded, takenAt, err := l.loadWhileRenewing(ctx)
	if err != nil {
		return nil, nil, err
	}
	clock := loaded.clockAt(takenAt)
	j := &Journal{
		lease:   l,
		index:   loaded.index,
		zero:    taken.Add(-clock),
		nats:    takenAt.Add(-clock),
		written: make(chan struct{}),
		next:    newRound(),
		place:   loaded.state.Place,
	}
	j.ctx, j.end = context.WithCancelCause(context.Background())
	j.storedAt.Store(&taken)
	values := j.index.values()
	j.next.due.Raise()
	go j.write()
	j.workers.Go(func() { c.keepTrimmed(j.ctx, l.stream, j.first.Load) })
	return j, values, nil
}

// loadWhileRenewing keeps the lease for as long as the records take to read.
func (l *lease) loadWhileRenewing(ctx context.Context) (loading, time.Time, error) {
	claim := l.last
	loadingCtx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	var lost error
	renewing.Go(func() {
		for lost == nil && pause(loadingCtx, l.config.Lease/renewalsPerLease) {
			lost = l.append(ctx, label{}, nil)
		}
		stop(lost)
	})
	loaded, at, err := l.load(loadingCtx, l.stream, claim)
	stop(nil)
	renewing.Wait()
	if lost != nil {
		err = lost
	}
	return loaded, at, err
}

// Zero returns when the service's clock stood at 0.
func (j *Journal) Zero() time.Time { return j.zero }

// Context ends when nothing more can be written, with [Journal.Err] as its cause.
func (j *Journal) Context() context.Context { return j.ctx }

// Err is for [store.Journal].
func (j *Journal) Err() error { return context.Cause(j.ctx) }

// Lagging reports whether nothing has been stored for a lease, so that another waiter may serve by now.
func (j *Journal) Lagging() bool { return time.Since(*j.storedAt.Load()) > j.lease.config.Lease }

// Write is for [store.Journal].
func (j *Journal) Write(changes []store.Change, urgent bool, stored func(error)) *store.Commit {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.next
	if r.commit.Done() { // the writer has returned
		return r.commit
	}
	r.changes = append(r.changes, changes...)
	for _, c := range changes {
		r.size += sizeOf(c)
	}
	if stored != nil {
		r.stored = append(r.stored, stored)
	}
	if urgent {
		r.due.Raise()
	}
	return r.commit
}

// Next returns the commit of a write that has yet to begin. Its success thus shows
// that this waiter still had the lease after the call. Awaiting it begins the write.
func (j *Journal) Next() *store.Commit { return j.Write(nil, false, nil) }

// Behind is for [store.Journal].
func (j *Journal) Behind() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.next.size > maxUnwritten
}

// Together stores all that work changes in one write. Two calls never overlap, and
// work must not wait for a commit.
func (j *Journal) Together(work func()) {
	j.together.Lock()
	defer j.together.Unlock()
	work()
}

// swapPlace sets how far the stream of messages has been read, and returns what that was.
func (j *Journal) swapPlace(seq uint64) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	seq, j.place = j.place, seq
	return seq
}

// write runs the rounds. An empty one renews the lease.
func (j *Journal) write() {
	defer close(j.written)
	interval := j.lease.config.Lease / renewalsPerLease
	renewal := time.NewTimer(interval)
	defer renewal.Stop()
	for j.ctx.Err() == nil {
		select {
		case <-j.next.due: // only this goroutine replaces it
		case <-renewal.C:
		case <-j.ctx.Done():
		}
		renewal.Reset(interval)
		j.writeRound(j.beginRound())
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.next.finish(j.Err())
}

func (j *Journal) beginRound() (r *round, place uint64) {
	j.together.Lock()
	defer j.together.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	r, j.next = j.next, newRound()
	return r, j.place
}

func (j *Journal) writeRound(r *round, place uint64) {
	frame, first := j.index.frame(j.lease.last+1, r.changes)
	end := label{Released: r.last, Clock: time.Since(j.zero), Place: place, First: first}
	if err := j.lease.appendFrame(j.ctx, end, frame); err != nil {
		j.end(err)
		r.finish(err)
		return
	}
	j.first.Store(end.First)
	j.storedPlace.Store(place)
	j.storedAt.Store(new(time.Now()))
	j.lease.stats.Writes.Add(1)
	for _, stored := range r.stored {
		stored(nil)
	}
	r.finish(nil)
	if r.last {
		j.end(store.ErrClosed)
	}
}

// GiveUpSoon fails whatever is not written in a few seconds, so that a waiter can stop while JetStream is down.
func (j *Journal) GiveUpSoon() {
	timer := time.AfterFunc(closeTimeout, func() { j.end(store.ErrClosed) })
	context.AfterFunc(j.ctx, func() { timer.Stop() })
}

// Close writes what is left, and lets go of the lease, unless that is lost already.
func (j *Journal) Close() (err error) {
	j.GiveUpSoon()
	held := j.Err() == nil
	j.mu.Lock()
	r := j.next
	r.last = true
	j.mu.Unlock()
	if failure := r.commit.Wait(); failure != nil && held && !errors.Is(failure, ErrTaken) {
		err = errors.New("JetStream did not take the last write; all that was confirmed is stored")
	}
	<-j.written
	j.workers.Wait()
	return err
}
