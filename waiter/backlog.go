package waiter

// This file works through the retained messages of a wait that was given many.

import (
	"runtime"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/pace"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// startWorker is called with the table held.
func (w *Waiter) startWorker(wait *table.Wait) {
	if !w.isClosing() {
		terms := wait.Terms()
		w.workers.Go(func() { w.workOff(wait, &terms) })
	}
}

// The pauses of a follow whose reader is behind. Only sending the next match shows
// whether it still is, so they grow until the reader takes more than that adds.
const (
	shortestPause = time.Millisecond
	longestPause  = 250 * time.Millisecond
)

// A lag is a time in which a follow's reader has been behind throughout.
type lag struct {
	pause, length time.Duration
	sent          limits.Bytes
}

func (l *lag) hopeless(limit *limits.Limits) bool {
	return l.length > limit.StallTimeout || l.sent > limit.MaxQueuedBytesPerClient/4
}

func (w *Waiter) workOff(wait *table.Wait, terms *wire.Terms) {
	defer w.workedOff.Broadcast()
	var l lag
	var work pace.Pace
	for more := true; more; {
		work.Rest()
		w.mu.Lock()
		behind, large := w.table.TakeBehind(wait), w.table.LargeNext(wait)
		w.mu.Unlock()
		if large != nil {
			large.Reading = large.Read()
			match.ReadAhead(terms, large)
		}
		budget := limits.Bytes(table.Stride)
		if behind {
			l.pause, budget = min(max(2*l.pause, shortestPause), longestPause), 1
		} else {
			l = lag{}
		}
		if !w.pause(l.pause) {
			return
		}

		now := w.lock()
		if l.hopeless(&w.Settings().Limits) {
			w.interruptForSlowReader(now, wait)
		}
		var done limits.Bytes
		done, more = w.table.WorkOff(now, wait, budget, large)
		l.length, l.sent = l.length+l.pause, l.sent+done
		w.unlockAndDeliver()
		w.broker.Flush()
	}
}

// pause reports false if the waiter is closing.
func (w *Waiter) pause(d time.Duration) bool {
	runtime.Gosched() // on one processor, others get their turn here
	select {
	case <-w.closing:
		return false
	case <-time.After(d):
		return true
	}
}

// awaitBacklogs returns once durable waits have acted on the messages in their
// backlogs, and the disk has the result.
func (w *Waiter) awaitBacklogs() error {
	w.lockAfterBacklogs()
	commit := w.store.Apply(&store.Batch{Once: true})
	w.sending.Unlock()
	return commit.Wait()
}

// lockAfterBacklogs takes the sending lock, once no durable wait has a backlog.
func (w *Waiter) lockAfterBacklogs() {
	w.mu.Lock()
	for w.table.Deferring() && w.timerAt >= 0 {
		w.workedOff.Wait()
	}
	w.sending.Lock() // whatever ended a wait has queued its write by now
	w.mu.Unlock()
}
