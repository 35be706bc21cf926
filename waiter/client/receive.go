package client

import (
	"fmt"
	"maps"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// receive takes one of the wait's replies. It never blocks, so a slow reader
// of one wait holds up no other.
func (w *Wait) receive(payload []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.outcome != nil || w.failure != nil || w.stray {
		return
	}
	switch status := statusOf(payload); {
	case status == wire.Armed:
		w.receiveArmed(readArmed(payload))
	case status == wire.Matched && w.follow:
		w.receiveMatch(payload)
	case status == wire.Rejected && w.asking == nil && isIDInUse(payload):
		// Another process tried this durable wait's id, on the same reply topic.
	case status == wire.Matched, status == wire.Timeout, status == wire.Cancelled:
		if w.durable && !queue.IsClosed(w.armed) {
			w.noteTriggered()
		}
		if w.durable || status == wire.Matched {
			w.arm(w.durable) // a stored outcome comes in place of armed
		}
		w.conclude(payload)
	case status == wire.Interrupted, status == wire.Rejected:
		w.conclude(payload)
	}
}

func isIDInUse(rejection []byte) bool {
	return jsontext.Member(string(member(rejection, "error")), "code").Content() == string(wire.IDInUse)
}

func (w *Wait) receiveArmed(a armed) {
	if a.triggered && a.resumed {
		w.noteTriggered()
	}
	if w.asking == nil {
		return // a duplicate, or the answer to another process
	}
	if queue.IsClosed(w.armed) && !a.resumed {
		// Readers hear once the stray is withdrawn, since they may then close the client.
		w.stray = true
		w.stop(fmt.Errorf("%w %q: it was cancelled or lost, or its outcome expired", ErrLost, w.id))
		return
	}
	w.deadline = a.deadline
	w.arm(a.resumed)
	close(w.asking)
	w.asking = nil
}

func (w *Wait) arm(resumed bool) {
	if queue.IsClosed(w.armed) {
		return
	}
	w.resumed, w.unsure = resumed, resumed && w.sendings > 1
	delete(w.request, "publish") // or sending it again to a waiter that has lost it would repeat that
	delete(w.request, "holding")
	close(w.armed)
	if w.timeout > 0 {
		w.watch(time.Now().Add(w.timeout), 0)
	}
}

// maxTimerDelay is how late a timer can be in a process that was not paused.
const maxTimerDelay = 250 * time.Millisecond

// watch ends the wait if a grace passes, after the deadline, with no reply. It
// cannot say "timeout": a match may have been lost with the outcome.
func (w *Wait) watch(deadline time.Time, seq uint64) {
	due := deadline.Add(w.client.grace)
	w.overdue = time.AfterFunc(time.Until(due), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		paused := time.Since(due) > maxTimerDelay
		delayed := w.link.Load().showedLifeSince(deadline)
		if (w.seq != seq || paused || delayed) && w.ctx.Err() == nil { // replies may still be on their way, or unread
			w.watch(time.Now(), w.seq)
			return
		}
		w.fail(interrupted("the timeout of %s has passed with no word from the waiter", w.timeout))
	})
}

func (w *Wait) receiveMatch(payload []byte) {
	switch seq := seqOf(payload); {
	case seq <= w.seq: // QoS 1 may deliver twice
	case seq > w.seq+1:
		w.fail(interrupted("the broker dropped match %d", w.seq+1))
	default:
		if !w.backlog.TryAdd(payload, len(payload)) {
			w.fail(interrupted("the reader fell %d matches behind", w.backlog.Len()))
			return
		}
		w.seq = seq
		w.wakeReaders()
	}
}

func (w *Wait) conclude(outcome []byte) {
	w.outcome = outcome
	w.stop(nil)
	w.wakeReaders()
}

// fail ends the wait on this side, unless it has ended.
func (w *Wait) fail(err error) {
	if w.outcome == nil && w.failure == nil {
		w.failure = err
		w.stop(err)
		w.wakeReaders()
	}
}

func (w *Wait) wakeReaders() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// take returns the next reply or the failure, or else a signal of change.
func (w *Wait) take() (payload []byte, changed <-chan struct{}, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if match, ok := w.backlog.TryTake(); ok {
		return match, nil, nil
	}
	return w.outcome, w.changed, w.failure
}

// nextSending returns the request to send, and a signal that it has been acknowledged.
func (w *Wait) nextSending() (fields, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sendings++
	w.asking = make(chan struct{})
	return maps.Clone(w.request), w.asking
}

func (w *Wait) hasOutcome() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.outcome != nil
}

func (w *Wait) isStray() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stray
}

func (w *Wait) isUnsure() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unsure
}
