package waiter

// This file publishes a request's messages on a remote broker. They wait here
// until the subscriptions of their wait are confirmed, so that it misses no answer.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// cannotForward returns why a remote broker cannot be given p, if there is one. wait may be nil.
func (w *Waiter) cannotForward(p *wire.Publication, wait *wire.Wait) *wire.Error {
	switch {
	case w.remote == nil:
		return nil
	case p.Expires > 0:
		return wire.Errorf(wire.Unsupported, "expires needs the embedded broker; the upstream broker queues for itself")
	case wait != nil && p.Concerns(wait.Conditions):
		return wire.Errorf(wire.Unsupported, "the message on %q would come back from the upstream broker and meet "+
			"its own wait; name the answer's exact topic, or tell the two apart with where", p.Class.Topic())
	}
	return w.remote.CannotForward(p)
}

func (w *Waiter) armAndForward(r *request, wait *table.Request) (armed arming, _ *wire.Error) {
	now := w.lock()
	var added *table.Wait
	sends, err := w.admitWithSend(now, r, wait, nil)
	if err == nil && sends && !wait.Unconfirmed { // a barrier needs no subscription
		err = w.remote.Forward(&r.outgoing.Sending)
	}
	if err == nil {
		added, err = w.add(now, wait, r.settings)
	}
	if added != nil && wait.Unconfirmed {
		if sends {
			w.unconfirmed[added] = r.outgoing
		}
		w.subscribe(now, added)
	}
	armed.commit = w.unlockAndDeliverFor(&armed.receipt)
	return armed, err
}

// forward sends a wait's messages, if it has any left, or else rejects the wait. The caller holds the table.
func (w *Waiter) forward(now time.Duration, wait *table.Wait) {
	out := w.unconfirmed[wait]
	if out == nil {
		return
	}
	delete(w.unconfirmed, wait)
	err := w.cannotSend(now, out)
	if err == nil {
		err = w.remote.Forward(&out.Sending)
	}
	if err == nil {
		return
	}
	out.Settled()
	if !wait.Pending() {
		w.log.Warn("a wait was met before its messages were refused", "id", wait.ID(), "reason", err.Message)
	}
	w.table.End(now, wait, rejection(err))
}

// settleUnconfirmed deals with the messages of a wait that has ended before its
// subscriptions were confirmed. Only a match leaves them wanted. The caller holds the table.
func (w *Waiter) settleUnconfirmed(wait *table.Wait, outcome wire.Status) {
	switch out := w.unconfirmed[wait]; {
	case out == nil:
	case outcome == wire.Matched:
		w.forward(w.now(), wait)
	default:
		delete(w.unconfirmed, wait)
		out.Settled()
	}
}

// forwardAlone takes a publish request. Its answer follows the message through the
// broker, and cannot count the waits that will match.
func (w *Waiter) forwardAlone(r *request, out *outgoing) (receipt link.Receipt) {
	err := w.cannotSend(w.lock(), out)
	if err == nil {
		err = w.remote.Forward(&out.Sending)
	}
	w.unlockAndDeliver()
	if err != nil {
		return w.reject(r, err)
	}
	if r.answerable() {
		w.answerInTurn(r, &receipt, wire.Reply{ID: r.id, Status: wire.Published})
	}
	return receipt
}
