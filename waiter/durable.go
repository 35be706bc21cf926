package waiter

import (
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// maxQueued bounds the requests that wait for the disk at one time.
const maxQueued = 20_000

// handleDurable writes a new durable wait to disk, and arms it only then. A
// failed write therefore rejects a wait that no message can have ended.
func (w *Waiter) handleDurable(r request, wait table.Request) link.Receipt {
	if err := w.onlyFirstKnows(); err != nil {
		return w.reject(&r, err)
	}
	if w.store == nil {
		return w.reject(&r, wire.Errorf(wire.Unsupported,
			"durable waits need data_dir in the service's configuration, or serve --data-dir"))
	}
	key := wire.Key{ReplyTo: wait.ReplyTo, ID: wait.ID}
	now := w.lock()
	w.table.Expire(now)
	if w.saving[key] {
		return w.afterEarlierWrites(&r, func(error) link.Receipt { return w.handleDurable(r, wait) })
	}
	var err *wire.Error
	if w.table.Find(key) != nil {
		_, err = w.table.Add(now, &wait)
	} else if err = w.table.Admit(&wait); err == nil {
		record := &wire.DurableWait{
			Key:         key,
			User:        r.client.User(),
			Request:     r.Payload,
			Correlation: r.Correlation,
			Since:       now,
		}
		if wait.Timeout > 0 {
			record.Deadline = now + wait.Timeout
		}
		w.noteIfCalled(&r, now)
		// After a crash the wait looks at the disk's retained messages, so those
		// must be no older than it is.
		write := &store.Batch{AfterRetained: wait.WantsRetained()}
		if r.outgoing != nil {
			w.saveUnsent(write, record, r.outgoing)
		}
		return w.afterCommit(&r, write, record, func(failure error) link.Receipt {
			return w.armSaved(&r, &wait, failure)
		})
	}
	commit := w.unlockAndDeliver()
	if err != nil {
		return w.reject(&r, err)
	}
	return link.Receipt{Rest: restAfter(commit)}
}

// noteIfCalled comes before the first write of a durable wait or a queue. The caller holds the table.
func (w *Waiter) noteIfCalled(r *request, now time.Duration) {
	if broker, ok := w.broker.(link.Keeping); ok && r.result != nil {
		broker.ArmsByCall(now)
	}
}

// restAfter holds back a client's next packet, whose reply could otherwise come
// before those that follow a durable wait's commit. commit may be nil.
func restAfter(commit *store.Commit) func() error {
	if commit == nil {
		return nil
	}
	return commit.Wait
}

// afterEarlierWrites unlocks the table, and goes on with a request once all writes so far have been tried.
func (w *Waiter) afterEarlierWrites(r *request, then func(failure error) link.Receipt) link.Receipt {
	return w.afterCommit(r, new(store.Batch), nil, then)
}

// afterCommit is that for one more write, to which it adds a new wait's record.
func (w *Waiter) afterCommit(
	r *request, write *store.Batch, record *wire.DurableWait, then func(failure error) link.Receipt,
) link.Receipt {
	if w.queued >= maxQueued {
		w.unlockAndDeliver()
		return w.reject(r, wire.Errorf(wire.Limit, "%d requests are already waiting for the disk", maxQueued))
	}
	w.queued++
	if record != nil {
		write.SaveWait(record)
		w.saving[record.Key] = true
	}
	w.unlockAndDeliver()

	var next link.Receipt
	write.Once, write.Then = true, func(failure error) {
		next = then(failure)
		w.mu.Lock()
		w.queued--
		if record != nil {
			delete(w.saving, record.Key)
		}
		w.mu.Unlock()
		w.broker.Flush()
	}
	w.sending.Lock() // whatever ended an earlier wait of this key has queued its write by now
	commit := w.store.Apply(write)
	w.sending.Unlock()
	return link.Receipt{Rest: func() error {
		if err := commit.Wait(); errors.Is(err, store.ErrClosed) {
			return err
		}
		if next.Rest == nil {
			return nil // any failure has been answered with a rejection
		}
		return next.Rest()
	}}
}

func (w *Waiter) armSaved(r *request, wait *table.Request, failure error) link.Receipt {
	if r.outgoing != nil && failure == nil {
		return w.sendSaved(r, wait)
	}
	if r.outgoing != nil {
		r.outgoing.Settled()
	}
	if failure != nil {
		return w.reject(r, wire.Errorf(wire.Limit, "data_dir cannot be written (%v), so the wait was not armed; "+
			"ordinary waits still work", failure))
	}
	armed, err := w.arm(wait, r.settings)
	if err != nil { // others took the room meanwhile, or a reload the grant
		var forget store.Batch
		forget.ForgetWait(wire.Key{ReplyTo: wait.ReplyTo, ID: wait.ID})
		w.store.Apply(&forget)
		return w.reject(r, err)
	}
	return link.Receipt{Rest: restAfterLookup(armed.lookup, armed.commit)}
}

// deliverDurable sends a durable wait's reply, or queues the write that must
// come first. It returns the commit that the event's cause must await, if any.
// The caller holds the sending lock.
func (w *Waiter) deliverDurable(e *table.Event) *store.Commit {
	wait, reply := e.Wait, e.Reply
	var write store.Batch
	switch {
	case e.Forget:
		w.noteForgotten(e)
		write.ForgetWait(keyOf(e))
	case e.Save != nil:
		write.SaveWait(e.Save)
	case reply.Status == "":
		return w.store.Apply(&store.Batch{Once: true})
	default:
		if w.send(e.To, &e.Reply, true) != link.Unheard || len(w.listeners[e.To.Topic]) > 0 {
			w.noteRead(e)
		}
		return nil
	}
	write.Then = func(error) {
		w.lock()
		w.table.Saved(wait, reply)
		w.unlockAndDeliver()
		w.broker.Flush()
	}
	if commit := w.store.Apply(&write); !e.Expired {
		return commit
	}
	return nil // a publish that only happened to notice a deadline need not wait
}

// saveAgain stores a wait whose record damage has taken, and reports whether there is one.
func (w *Waiter) saveAgain(key wire.Key) bool {
	w.mu.Lock()
	record := w.table.Record(key)
	w.sending.Lock() // its earlier changes have been queued by now, and later ones follow
	defer w.sending.Unlock()
	w.mu.Unlock()
	if record == nil {
		return false
	}
	var write store.Batch
	write.SaveWait(record)
	w.store.Apply(&write)
	return true
}
