package waiter

// This file keeps each queue's standing wait armed, and moves its jobs to the store and back.

import (
	"errors"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A collector is a queue and its standing wait.
type collector struct {
	*hold.Queue
	wait        *table.Wait // nil while the queue cannot hear
	confirmed   bool        // its messages reach the table
	untried     bool        // it is new, and they never have
	unsubscribe func()      // upstream
}

func (w *Waiter) addCollector(q *hold.Queue) *collector {
	c := &collector{Queue: q}
	w.holds.collectors[q] = c
	w.holds.store.Open(q.ID, q.LastSeq())
	return c
}

func (w *Waiter) removeCollector(now time.Duration, q *hold.Queue) {
	if jobs := w.holds.store.Len(q.ID); jobs > 0 {
		w.stats.Drops[stats.WorkQueueEnded].Add(int64(jobs))
		w.log.Warn("a queue has ended with jobs in it", "user", q.User, "queue", q.Name, "jobs", jobs)
	}
	if wait := w.holds.collectors[q].wait; wait != nil {
		w.table.End(now, wait, wire.Reply{})
	}
	delete(w.holds.collectors, q)
}

// remembers reports whether a restart makes a queue forget something of its messages.
func remembers(terms *wire.Terms) bool {
	return slices.ContainsFunc(terms.Conditions, func(c wire.Condition) bool { return c.Merge || c.Remembers() })
}

// collect arms a queue's standing wait, unless it has one. Only a new queue is given
// retained messages, or they would become jobs again.
func (w *Waiter) collect(now time.Duration, c *collector, isNew bool) *wire.Error {
	if c.wait != nil {
		return nil
	}
	if err := w.Settings().authorize(c.User, "", &c.Terms); err != nil {
		w.holds.Miss(c.Queue)
		return err
	}
	wait := w.table.AddQueue(now, c.User, c.Name, c.Terms, w.remote != nil)
	wait.Backdate(c.Since)
	c.wait, c.confirmed = wait, w.remote == nil
	c.untried = isNew && !c.confirmed
	c.Deaf = nil
	w.holds.standing[wait] = c
	if w.remote == nil {
		return nil
	}
	conditions := slices.Clone(c.Terms.Conditions)
	for i := range conditions {
		conditions[i].Retained = conditions[i].Retained && isNew
	}
	var err *wire.Error
	c.unsubscribe, err = w.remote.Subscribe(c.User, conditions, func(retained []wire.Message, err *wire.Error) {
		w.subscribed(c, wait, retained, err)
	})
	if err != nil {
		w.table.End(now, wait, rejection(err))
	}
	return err
}

// subscribed takes the remote broker's word on a queue's subscriptions.
func (w *Waiter) subscribed(c *collector, wait *table.Wait, retained []wire.Message, err *wire.Error) {
	now := w.lock()
	if err != nil {
		w.table.End(now, wait, rejection(err))
	} else if wait.Pending() && !c.confirmed {
		c.confirmed, c.untried = true, false
		w.table.Confirm(now, wait)
		w.offerRetained(now, wait, link.Retained{Messages: retained})
		for req := range c.Requests() {
			w.holds.unarmed = append(w.holds.unarmed, w.holds.waits[req])
		}
	}
	w.unlockAndDeliver()
	w.broker.Flush()
}

// collectorEnded acts on the end of a standing wait. Whatever would reject another
// wait is a gap to a queue, which goes on if it can. If it cannot, its requests are
// told why, and the next one or a reload tries again.
func (w *Waiter) collectorEnded(now time.Duration, c *collector, how *wire.Reply) {
	delete(w.holds.standing, c.wait)
	if c.unsubscribe != nil {
		defer c.unsubscribe() // after the next has subscribed, so that the broker is not asked again
	}
	c.wait, c.unsubscribe = nil, nil
	if c.Closed() {
		return
	}
	if how.Status == wire.Cancelled {
		w.holds.Close(now, c.Queue)
		return
	}
	w.holds.Miss(c.Queue)
	err := how.Error
	if c.confirmed || err == nil {
		err = w.collect(now, c, false)
	}
	if err == nil {
		return
	}
	w.noteDeafQueue(c.Queue, err)
	for req := range c.Requests() {
		w.table.End(now, w.holds.waits[req], rejection(err))
	}
	if c.untried { // the request that made it has failed, and may come again with other conditions
		w.holds.Close(now, c.Queue)
	}
}

func (w *Waiter) noteDeafQueue(q *hold.Queue, why *wire.Error) {
	q.Deaf = why
	w.log.Warn("a queue collects nothing, until a request or a reload finds that it can",
		"user", q.User, "queue", q.Name, "reason", why.Message)
}

// storeJob adds a queue's match to what r commits, if there is room.
func (w *Waiter) storeJob(q *hold.Queue, reply *wire.Reply, r *link.Receipt) {
	job := q.Collect(reply.Condition, reply.Match)
	head, value := job.Encode()
	if full := w.holds.store.Full(q.ID, limits.Bytes(len(head)+len(value)), &w.Settings().Limits); full != nil {
		w.holds.Miss(q)
		w.stats.Drops[full.drop].Add(1)
		w.log.Warn("dropped a match for a queue that is full", "user", q.User, "queue", q.Name, "limit", full.limit)
		if full.drop == stats.DiskFailure {
			r.After(link.Blocking(func() error { return errors.New(full.limit) }))
		}
		return
	}
	w.stats.JobsCollected.Add(1)
	gap := job.Gap
	w.holds.store.Append(r, q.ID, head, value, func() {
		w.lock()
		w.holds.Collected(q, gap)
		w.unlockAndDeliver()
		w.broker.Flush()
	})
}

func (w *Waiter) readJobs(read hold.Read) {
	jobs, err := w.holds.store.Read(read)
	now := w.lock()
	if err == nil {
		w.holds.Loaded(read, jobs)
	} else {
		w.log.Error("a queue's jobs cannot be read; that is tried again", "queue", read.Queue.Name, "error", err)
		w.holds.LoadFailed(now, read)
	}
	w.unlockAndDeliver()
	w.broker.Flush()
}

func (w *Waiter) reportLoss(loss hold.Loss) {
	log := w.log.With("user", loss.Queue.User, "queue", loss.Queue.Name, "seq", loss.Seq)
	switch loss.Cause {
	case hold.GivenUp:
		w.stats.Drops[stats.JobGivenUp].Add(1)
		log.Warn("gave up a job that has had its attempts", "attempts", loss.Attempts)
	case hold.Withdrawn:
		w.stats.Drops[stats.GrantWithdrawn].Add(1)
		log.Warn("dropped a job that its user may no longer receive")
	case hold.Unreadable:
		w.stats.Drops[stats.DiskFailure].Add(1)
		log.Error("dropped a job that data_dir no longer has whole")
	}
}
