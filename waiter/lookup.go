package waiter

// This file gives a wait its retained messages. Where they take long to find, the
// wait is armed first, and its new messages queue until they have been found.

import (
	"cmp"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A lookup is a search for retained messages that is under way.
type lookup struct {
	done   chan struct{}
	commit *store.Commit // of what they did to the wait; set before done is closed
}

// offerRetained is called with the table held. wait is nil if the request armed
// none. The result is nil unless the messages have yet to be found.
func (w *Waiter) offerRetained(now time.Duration, wait *table.Wait, stored link.Retained) *lookup {
	if stored.Find == nil {
		if wait != nil && stored.Messages != nil && w.table.OfferRetained(now, wait, stored.Messages) {
			w.startWorker(wait)
		}
		return nil
	}
	if wait == nil || !wait.Pending() || w.isClosing() {
		if stored.Decline != nil {
			stored.Decline()
		}
		return nil
	}
	expected := w.table.ExpectRetained(now, wait)
	l := &lookup{done: make(chan struct{})}
	w.workers.Go(func() {
		defer close(l.done)
		l.commit = w.lookUp(wait, expected, stored)
	})
	return l
}

// lookUp takes turns, so that only one result at a time is in memory without
// counting towards limits.max_wait_bytes.
func (w *Waiter) lookUp(wait *table.Wait, expected table.Expectation, stored link.Retained) *store.Commit {
	w.lookingUp.Lock()
	defer w.lookingUp.Unlock()
	if w.isClosing() {
		return nil
	}
	found, err := stored.Find()
	defer w.broker.Flush()
	defer w.workedOff.Broadcast()
	now := w.lock()
	if err != nil {
		w.table.End(now, wait, rejection(err))
	} else if w.table.FoundRetained(now, wait, expected, found) {
		w.startWorker(wait)
	}
	return w.unlockAndDeliver()
}

// restAfterLookup is restAfter, for a request that may have begun a lookup. Its
// client is not read from meanwhile, and so has one lookup at a time.
func restAfterLookup(l *lookup, commit *store.Commit) func() error {
	if l == nil {
		return restAfter(commit)
	}
	return func() error {
		<-l.done
		if last := cmp.Or(l.commit, commit); last != nil {
			return last.Wait()
		}
		return nil
	}
}

func (w *Waiter) isClosing() bool {
	select {
	case <-w.closing:
		return true
	default:
		return false
	}
}
