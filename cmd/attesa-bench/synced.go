package main

// This file has the workloads in which every step is on disk before it is confirmed.

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A contender takes one lock again and again, on a connection of its own.
type contender interface {
	// lock returns a number that must be greater with each holder.
	lock() (fence int64, err error)
	// unlock returns once that is confirmed.
	unlock() error
}

// A worker does one job at a time, on a connection of its own.
type worker interface {
	// take finishes the job in hand, if any, and returns the next one's value.
	take() ([]byte, error)
	// finish returns once the end of the job in hand is confirmed.
	finish() error
}

// A producer publishes jobs, and returns once each is acknowledged.
type producer func(jobs []value) error

// syncedClients are how a server is used with everything synced. It may lack either kind.
type syncedClients struct {
	prepare   func(dir string, _ *keyPair) (args []string, address string, err error)
	contender func(*trial) (contender, error)
	queue     func(*trial) (producer, error) // which it creates
	worker    func(*trial) (worker, error)
}

// jobsInFlight is how many jobs a producer leaves unacknowledged.
const jobsInFlight = 64

func connectEach[C any](t *trial, connect func(*trial) (C, error)) ([]C, error) {
	all := make([]C, t.contenders)
	for i := range all {
		var err error
		all[i], err = connect(t)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func handovers(t *trial) error {
	contenders, err := connectEach(t, t.server.synced.contender)
	if err != nil {
		return err
	}
	if _, err := t.contend(contenders, t.duration/4); err != nil { // to warm up
		return err
	}
	rate, err := t.contend(contenders, t.duration)
	t.record(handoverRate, rate)
	return err
}

// contend returns the handovers a second, and checks that no two holders overlap.
func (t *trial) contend(contenders []contender, length time.Duration) (float64, error) {
	var count, holders, lastFence atomic.Int64
	start := time.Now()
	err := t.together(len(contenders), func(i int) error {
		for more := true; more; more = time.Since(start) < length {
			fence, err := contenders[i].lock()
			if err != nil {
				return err
			}
			if holders.Add(1) > 1 || lastFence.Swap(fence) >= fence {
				return errors.New("wrong answer: two hold the lock at once, or its fence did not rise")
			}
			count.Add(1)
			holders.Add(-1)
			if err := contenders[i].unlock(); err != nil {
				return err
			}
		}
		return nil
	})
	return float64(count.Load()) / time.Since(start).Seconds(), err
}

func workQueue(t *trial) error {
	produce, err := t.server.synced.queue(t)
	if err != nil {
		return err
	}
	workers, err := connectEach(t, t.server.synced.worker)
	if err != nil {
		return err
	}
	jobs := t.newJobs()
	rate, err := t.work(workers, jobs, func() error { return produce(jobs) })
	if err != nil {
		return err
	}
	t.record(jobRate, rate)

	jobs = t.newJobs()
	if err := produce(jobs); err != nil {
		return err
	}
	rate, err = t.work(workers, jobs, func() error { return nil })
	t.record(backlogRate, rate)
	return err
}

func (t *trial) newJobs() []value {
	jobs, group := make([]value, t.jobs), t.group()
	for i := range jobs {
		jobs[i] = class{group, i}.value()
	}
	return jobs
}

// work has the workers do the jobs while beside runs. It returns the jobs a
// second, and checks that each came once.
func (t *trial) work(workers []worker, jobs []value, beside func() error) (float64, error) {
	var taken atomic.Int64
	done := make([]atomic.Bool, len(jobs))
	start := time.Now()
	err := t.together(len(workers)+1, func(i int) error {
		if i == len(workers) {
			return beside()
		}
		for taken.Add(1) <= int64(len(jobs)) {
			got, err := workers[i].take()
			if err != nil {
				return err
			}
			n := digits(afterLast(got, '-'))
			if n < 0 || n >= len(jobs) || string(got) != string(jobs[n][:]) || done[n].Swap(true) {
				return fmt.Errorf("wrong value: the job %q was not published, or came twice", got)
			}
		}
		return workers[i].finish()
	})
	return float64(len(jobs)) / time.Since(start).Seconds(), err
}
