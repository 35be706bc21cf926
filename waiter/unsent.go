package waiter

// This file makes a durable wait and its messages one step through any crash. A
// record of the messages is written in the batch of the wait, and deleted in the
// batch of their copies. A start sends those that it finds. Nobody gets one twice:
// no stored copy leaves before its batch is safe, and all other readers end with the process.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

const unsentRecords = store.Kind[unsentRecord](store.UnsentSpace)

type unsentRecord struct {
	ReplyTo  string          `json:"reply_to"`
	ID       string          `json:"id"`
	User     string          `json:"user,omitempty"`
	ClientID string          `json:"client_id,omitempty"`
	Since    time.Duration   `json:"since_ns"` // on the service's clock
	Holding  []wire.Fence    `json:"holding,omitempty"`
	Messages []unsentMessage `json:"messages"`
}

type unsentMessage struct {
	Topic   string        `json:"topic"`
	Payload []byte        `json:"payload,omitempty"`
	Retain  bool          `json:"retain,omitempty"`
	Expires time.Duration `json:"expires_ns,omitempty"`
}

// name differs from that of an earlier wait with the same key, whose deletion may come late.
func (r *unsentRecord) name() string { return fmt.Sprintf("%d\x00%s\x00%s", r.Since, r.ReplyTo, r.ID) }

// saveUnsent adds a new wait's messages to the batch that saves it.
func (w *Waiter) saveUnsent(b *store.Batch, wait *wire.DurableWait, out *outgoing) {
	record := unsentRecord{
		ReplyTo:  wait.ReplyTo,
		ID:       wait.ID,
		User:     out.user,
		ClientID: out.clientID,
		Since:    wait.Since,
		Holding:  out.Holding,
	}
	for _, p := range out.Publications {
		record.Messages = append(record.Messages,
			unsentMessage{p.Class.Topic(), p.Payload, p.Retain, max(0, p.Expires)})
	}
	unsentRecords.Put(b, record.name(), record)
	out.Settle = w.settlerOf(record.name())
}

func (w *Waiter) settlerOf(name string) func(*link.Receipt) {
	return func(r *link.Receipt) {
		b := r.Batch(w.store)
		b.Sync = true
		unsentRecords.Delete(b, name)
	}
}

// sendSaved arms a durable wait that is on disk with its messages, and sends those.
func (w *Waiter) sendSaved(r *request, wait *table.Request) link.Receipt {
	armed, err := w.armAndSend(r, wait)
	if err == nil {
		armed.receipt.Rest = restAfterLookup(armed.lookup, armed.commit)
		return link.Receipt{Rest: armed.receipt.Complete}
	}
	var undone link.Receipt
	undone.Batch(w.store).ForgetWait(wire.Key{ReplyTo: wait.ReplyTo, ID: wait.ID})
	r.outgoing.Settle(&undone)
	undone.Commit()
	return link.Receipt{Rest: func() error {
		failure := undone.Wait() // until then, a start could send the messages after all
		w.reject(r, err)
		w.broker.Flush()
		return failure
	}}
}

// loadUnsent returns the messages that a crash kept from being sent, by their waits.
// It forgets those whose wait is gone or was rejected, and those that have expired.
func (w *Waiter) loadUnsent(contents *store.Contents) (map[wire.Key]*outgoing, error) {
	records, err := unsentRecords.Load(contents)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	waits := map[wire.Key]*wire.DurableWait{}
	for _, wait := range contents.Waits {
		waits[wait.Key] = wait
	}
	var newestFirst []unsentRecord
	for _, record := range records {
		newestFirst = append(newestFirst, record)
	}
	slices.SortFunc(newestFirst, func(a, b unsentRecord) int { return cmp.Compare(b.Since, a.Since) })

	unsent := map[wire.Key]*outgoing{}
	for _, record := range newestFirst {
		key := wire.Key{ReplyTo: record.ReplyTo, ID: record.ID}
		out, err := w.outgoingOf(&record)
		if err != nil {
			return nil, fmt.Errorf("data_dir: a message of the stored wait %q cannot be read: %w", record.ID, err)
		}
		wait := waits[key]
		delete(waits, key)
		if wait == nil || len(out.Publications) == 0 || wait.Outcome != nil && wait.Outcome.Status == wire.Rejected {
			out.Settled()
		} else {
			unsent[key] = out
		}
	}
	return unsent, nil
}

func (w *Waiter) outgoingOf(record *unsentRecord) (*outgoing, error) {
	age := w.now() - record.Since
	out := &outgoing{user: record.User, clientID: record.ClientID}
	out.Holding = record.Holding
	out.Since = time.Now().Add(-age)
	out.Settle = w.settlerOf(record.name())
	for _, m := range record.Messages {
		c, err := class.FromTopic(m.Topic)
		if err != nil {
			return nil, err
		}
		if m.Expires == 0 || age < m.Expires {
			p := wire.Publication{Class: c, Payload: m.Payload, Retain: m.Retain, Expires: m.Expires}
			out.Publications = append(out.Publications, p)
		}
	}
	w.prepareOutgoing(out)
	return out, nil
}

// restoreAndSend resumes a stored wait whose messages are unsent. The other waits and the holds have been restored.
func (w *Waiter) restoreAndSend(r *table.Request, record *wire.DurableWait, out *outgoing) {
	if w.remote != nil {
		now := w.lock()
		wait := w.table.Restore(now, r, record)
		w.unconfirmed[wait] = out
		if record.Outcome != nil {
			w.settleUnconfirmed(wait, record.Outcome.Status)
		}
		w.reauthorize(now, wait)
		w.subscribe(now, wait)
		w.unlockAndDeliver()
		return
	}
	w.embedded.SendPlain(&out.Sending, r.Conditions, func(stored link.Retained, refusal *wire.Error) *link.Receipt {
		var receipt *link.Receipt
		now := w.lock()
		err := cmp.Or(w.cannotSend(now, out), refusal)
		if err == nil {
			receipt = new(link.Receipt)
			w.offerOutgoing(now, out, receipt)
		}
		wait := w.table.Restore(now, r, record)
		if err != nil {
			w.table.End(now, wait, rejection(err))
		}
		w.reauthorize(now, wait)
		w.offerRetained(now, wait, stored)
		w.table.Expire(now)
		w.unlockAndDeliver()
		if err != nil {
			out.Settled() // after the rejection, so that no start finds the wait pending without them
		}
		return receipt
	})
}
