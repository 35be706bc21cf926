package waiter

import (
	"fmt"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

func (w *Waiter) handleCancel(r *request) link.Receipt {
	cancel, err := r.settings.parser().Cancel(r.Payload)
	if err == nil && cancel.Queue != "" {
		return w.cancelQueue(r, &cancel)
	}
	if err == nil && cancel.Target == "" && r.rights.Admin() && !r.rights.OwnsReplyTopic(cancel.ReplyTo) {
		// Another user's reply topic names the waits, but is no place for an answer.
		cancel.Target, cancel.ReplyTo = cancel.ReplyTo, ""
	}
	err = r.open(cancel.Envelope, err, cancel.Target == "")
	if err == nil && cancel.Target != "" {
		err = r.checkReplyTopic(cancel.Target, r.rights.Admin())
	}
	if err != nil {
		return w.reject(r, err)
	}
	key := wire.Key{ReplyTo: cancel.Target, ID: r.id}
	if key.ReplyTo == "" {
		key.ReplyTo = r.to.Topic
	}
	ack := cancel.Ack && r.answerable() || r.result != nil
	if cancel.IDPrefix != nil {
		return w.cancelByPrefix(r, key.ReplyTo, &cancel, ack)
	}
	return w.cancel(*r, key, ack)
}

// cancelByPrefix ends the waits of a reply topic whose ids begin alike. Without a target
// it also ends those of the user's that are on the topics which follow from their ids.
func (w *Waiter) cancelByPrefix(r *request, topic string, cancel *wire.Cancel, ack bool) link.Receipt {
	user, prefix := r.client.User(), r.settings.Prefix
	cancelled := w.table.CancelEach(w.lock(), func(wait *table.Wait) bool {
		switch id := wait.ID(); {
		case id == "" || !strings.HasPrefix(id, *cancel.IDPrefix):
			return false
		case wait.ReplyTo() == topic:
			return wait.User() == user || r.rights.Admin()
		case cancel.Target != "" || wait.User() != user && !r.settings.Access.Open():
			return false
		default: // without users, a client that has a login still puts its name in its topics
			named, _ := prefix.ReplyOwner(topic)
			return wait.ReplyTo() == prefix.ReplyTopicForID(user, id) ||
				wait.ReplyTo() == prefix.ReplyTopicForID(named, id)
		}
	})
	return w.answerCancel(r, cancelled, ack)
}

func (w *Waiter) cancel(r request, key wire.Key, ack bool) link.Receipt {
	now := w.lock()
	if w.saving[key] {
		r.detach()
		key.ReplyTo = strings.Clone(key.ReplyTo)
		return w.afterEarlierWrites(&r, func(error) link.Receipt { return w.cancel(r, key, ack) })
	}
	var cancelled int
	if r.rights.Admin() {
		cancelled = w.table.Cancel(now, key)
	} else {
		cancelled = w.table.CancelOwn(now, key, r.client.User())
	}
	return w.answerCancel(&r, cancelled, ack)
}

// answerCancel unlocks the table.
func (w *Waiter) answerCancel(r *request, cancelled int, ack bool) (receipt link.Receipt) {
	commit := w.unlockAndDeliverFor(&receipt)
	receipt.Rest = restAfter(commit)
	if err := w.onlyFirstKnows(); err != nil && ack && cancelled == 0 { // it may have meant a durable wait
		return w.reject(r, err)
	}
	if ack {
		done := wire.Reply{ID: r.id, Status: wire.Done, Body: fmt.Appendf(nil, `{"cancelled":%d}`, cancelled)}
		answered := w.answer(r, done, commit)
		receipt.AfterAll(&answered)
	}
	return receipt
}

// CancelOne cancels a pending wait or, with kept, discards a kept outcome. Unlike
// a cancel by id, it never discards an outcome that came while the user was
// deciding. It reports whether there was one, and why that is not yet on disk.
func (w *Waiter) CancelOne(user string, ref wire.Ref, kept bool) (_ wire.Cancellation, err error) {
	viewer := w.Inspect(user)
	ref, replaced := viewer.Locate(ref)
	if ref.Slot < 0 {
		return wire.Cancellation{Replaced: replaced}, nil
	}
	now := w.lock()
	wait := viewer.Find(now, w.table, ref)
	cancelled := wait != nil && wait.Pending() != kept
	if cancelled && kept {
		w.table.Cancel(now, wire.Key{ReplyTo: wait.ReplyTo(), ID: wait.ID()})
	} else if cancelled {
		w.table.End(now, wait, wire.Reply{Status: wire.Cancelled})
	}
	commit := w.unlockAndDeliver()
	w.broker.Flush()
	if commit != nil {
		err = commit.Wait()
	}
	return wire.Cancellation{Cancelled: cancelled}, err
}
