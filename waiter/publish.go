package waiter

import (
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
	if pub.Publications != nil {
		return w.handlePlainPublish(new(*r), pub.Send) // a copy, or every request would be on the heap
	}
	for _, c := range pub.Classes {
		if !r.rights.MayPublish(c) {
			w.HearRefusal(c)
			return w.reject(r, wire.Errorf(wire.NotAuthorized, "this user may not publish class %q", c))
		}
	}
	if err := w.broker.CannotStore(pub.Classes); err != nil && r.heedsRefusal() {
		return w.refuseForNow(r, wire.Errorf(wire.Limit, "%v", err))
	}

	m := w.Prepare(pub.Message)
	m.Reading, m.StopWill = m.Read(), r.StopWill
	now := w.lock()
	if err := w.checkHolding(now, r.holder(), pub.Holding); err != nil {
		w.unlockAndDeliver()
		return w.reject(r, err)
	}
	w.hearRequest(r, &pub.Message)
	receipt := w.offerLocked(now, &m, link.Receipt{})
	receipt.AfterCommit(w.unlockAndDeliverFor(&receipt))
	w.answerPublish(r, &receipt)
	w.broker.Publish(r.copiesOf(&m, pub.Holding), &receipt)
	return receipt
}

// answerPublish adds a publish request's answer, and its broker's record of it, to what is about to be committed.
func (w *Waiter) answerPublish(r *request, receipt *link.Receipt) {
	if r.answerable() {
		w.answerInTurn(r, receipt, published(r.id, receipt.Matched))
	}
	if r.Remember != nil {
		r.Remember(receipt)
	}
}

// refuseForNow refuses a publish that can succeed later. One that its client must
// send again gets no "rejected", or a program that retries on that would publish twice.
func (w *Waiter) refuseForNow(r *request, refusal *wire.Error) link.Receipt {
	if !r.ReasonCodes && r.QoS > 0 && (r.QoS == 2 || r.Persistent || !r.answerable()) {
		return link.Receipt{Refusal: link.Rejection(refusal, false)}
	}
	receipt := w.reject(r, refusal)
	receipt.Refusal = link.Rejection(refusal, true)
	return receipt
}

// heedsRefusal reports whether the sender would learn of a refusal, and could try again.
func (r *request) heedsRefusal() bool { return !r.Will && (r.QoS > 0 || r.answerable()) }

func (r *request) copiesOf(m *wire.Message, holding []wire.Fence) []link.Copy {
	copies := make([]link.Copy, len(m.Classes))
	for i, c := range m.Classes {
		copies[i] = link.Copy{Class: c, Payload: r.settings.Prefix.Copy(m, c, m.Reading.Value(false)), Holding: holding}
	}
	return copies
}

func published(id string, matched int) wire.Reply {
	return wire.Reply{ID: id, Status: wire.Published, Body: fmt.Appendf(nil, `{"matched":%d}`, matched)}
}

// answerInTurn leaves a publish request's answer to whoever acknowledges it.
func (w *Waiter) answerInTurn(r *request, receipt *link.Receipt, reply wire.Reply) {
	if r.result != nil {
		*r.result = reply
		return
	}
	reply.ID = strings.Clone(reply.ID)
	receipt.Answer = &link.Answer{To: ownAddress(r.to), Reply: reply, Send: w.sendAnswer}
}
