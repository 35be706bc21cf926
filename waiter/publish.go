package waiter

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/link"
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
		return w.refuseForNow(r, wire.Errorf(wire.Limit, "%v", err))
	}

	m := w.Prepare(pub.Message)
	m.Reading, m.StopWill = m.Read(), r.StopWill
	receipt, commit := w.offer(&m)
	copiesStored := w.publishCopies(r, &m)
	receipt.Stored = both(receipt.Stored, copiesStored)
	switch {
	case !r.answerable():
	case copiesStored == nil && !r.AnswerInTurn, r.result != nil: // Call waits for them itself
		w.answer(r, published(r.id, receipt.Matched), commit)
	default:
		receipt.Answer = w.answerLater(r, published(r.id, receipt.Matched))
	}
	return receipt
}

// refuseForNow refuses a publish that can succeed later. One that its client must
// send again gets no "rejected", or a program that retries on that would publish twice.
func (w *Waiter) refuseForNow(r *request, refusal *wire.Error) link.Receipt {
	if !r.ReasonCodes && r.QoS > 0 && (r.QoS == 2 || r.Persistent || !r.answerable()) {
		return link.Receipt{Refusal: refusal, Resend: true}
	}
	receipt := w.reject(r, refusal)
	receipt.Refusal = refusal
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

func published(id string, matched int) wire.Reply {
	return wire.Reply{ID: id, Status: wire.Published, Body: fmt.Appendf(nil, `{"matched":%d}`, matched)}
}

// answerLater returns a receipt's Answer.
func (w *Waiter) answerLater(r *request, reply wire.Reply) func(failure error) {
	to := ownAddress(r.to)
	reply.ID = strings.Clone(reply.ID)
	return func(failure error) {
		if failure != nil {
			reply = wire.NotStored(reply.ID, failure)
		}
		w.sendAnswer(to, reply)
		w.broker.Flush()
	}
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
