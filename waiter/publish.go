package waiter

import (
	"cmp"
	"fmt"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func (w *Waiter) handlePublish(r *request) link.Receipt {
	pub, err := r.settings.parser().Publish(r.Payload)
	if err := r.open(pub.Envelope, err, false); err != nil {
		return w.reject(r, err)
	}
	for _, c := range pub.Classes {
		if !r.rights.MayPublish(c) {
			return w.reject(r, wire.Errorf(wire.NotAuthorized, "this user may not publish class %q", c))
		}
	}
	if err := w.broker.CannotStore(pub.Classes); err != nil && r.heedsRefusal() {
		receipt := w.reject(r, wire.Errorf(wire.Limit, "%v", err))
		receipt.Passing = true
		return receipt
	}

	m := w.Prepare(pub.Message)
	m.Reading, m.StopWill = m.Read(), r.StopWill
	receipt, commit := w.offer(&m)
	copiesStored := w.publishCopies(r, &m)
	if r.answerable() {
		w.answerPublished(r, receipt.Matched, commit, copiesStored)
	}
	receipt.Stored = both(receipt.Stored, copiesStored)
	return receipt
}

// heedsRefusal reports whether the sender would learn of a refusal, and could try again.
func (r *request) heedsRefusal() bool { return !r.Will && (r.QoS > 0 || r.answerable()) }

func (w *Waiter) publishCopies(r *request, m *wire.Message) (stored func() error) {
	copies := make([]link.Copy, len(m.Classes))
	for i, c := range m.Classes {
		copies[i] = link.Copy{Class: c, Payload: r.settings.Prefix.Copy(m, c, m.Reading.Value(false))}
	}
	if r.Publish != nil {
		return r.Publish(copies)
	}
	return w.broker.Publish(copies)
}

// answerPublished says "published" only once the stored copies are written.
func (w *Waiter) answerPublished(r *request, matched int, commit *store.Commit, copiesStored func() error) {
	published := wire.Reply{ID: r.id, Status: wire.Published, Body: fmt.Appendf(nil, `{"matched":%d}`, matched)}
	if copiesStored == nil || r.result != nil { // Call waits for them itself
		w.answer(r, published, commit)
		return
	}
	w.answerInTurn(r.to, func() wire.Reply {
		if err := copiesStored(); err != nil { // they were tried before this turn, so it does not block
			return wire.NotStored(published.ID, err)
		}
		return published
	})
}

// both returns a function that calls those of the two that are not nil.
func both(first, second func() error) func() error {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func() error { return cmp.Or(first(), second()) }
}
