package waiter

// This file publishes the plain messages of a request. On an embedded broker,
// checking its fences, giving them to the other waits and arming its own wait
// are one step under the table's lock, in that order. So a wait never sees its own
// message, and misses no answer to it.

import (
	"cmp"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// An outgoing is a request's messages, and who sends them.
type outgoing struct {
	link.Sending
	user, clientID string
	forWaits       []wire.Message
}

// newOutgoing checks a request's messages as far as that needs no lock. wait is nil for a publish request.
func (w *Waiter) newOutgoing(r *request, send wire.Send, wait *wire.Wait) (*outgoing, *wire.Error) {
	out := &outgoing{
		Sending:  link.Sending{Send: send, Since: time.Now(), StopWill: r.StopWill},
		user:     r.client.User(),
		clientID: r.client.ID(),
	}
	if err := w.authorizeOutgoing(out, r.settings); err != nil {
		return nil, err
	}
	for i := range out.Publications {
		p := &out.Publications[i]
		if err := w.cannotForward(p, wait); err != nil {
			return nil, err
		}
		if wait != nil && p.Expires == 0 && !p.Retain {
			p.Expires = wait.Timeout
		}
	}
	w.prepareOutgoing(out)
	return out, nil
}

func (w *Waiter) authorizeOutgoing(out *outgoing, settings *Settings) *wire.Error {
	rights := settings.Access.Rights(out.user).For(out.clientID)
	for _, p := range out.Publications {
		if !rights.MayPublish(p.Class) {
			w.HearRefusal(p.Class)
			return wire.Errorf(wire.NotAuthorized, "this user may not publish on %q", p.Class.Topic())
		}
	}
	return nil
}

// prepareOutgoing reads large payloads ahead. A remote broker's waits get the messages from there.
func (w *Waiter) prepareOutgoing(out *outgoing) {
	for _, p := range out.Publications {
		if w.embedded != nil && w.Settings().Prefix.IsMessage(p.Class.Topic()) {
			m := p.Message()
			m.StopWill = out.StopWill
			out.forWaits = append(out.forWaits, w.Prepare(m))
		}
	}
}

// cannotSend judges by the grants and holds of this moment. The caller holds the table.
func (w *Waiter) cannotSend(now time.Duration, out *outgoing) *wire.Error {
	settings := w.Settings()
	if err := w.authorizeOutgoing(out, settings); err != nil {
		return err
	}
	by := hold.User{Name: out.user, Admin: settings.Access.Rights(out.user).Admin()}
	return w.checkHolding(now, by, out.Holding)
}

// offerOutgoing gives the messages to the waits that are armed by now. The caller holds the table.
func (w *Waiter) offerOutgoing(now time.Duration, out *outgoing, receipt *link.Receipt) {
	heard := link.Heard{At: time.Now(), User: out.user, ClientID: out.clientID}
	for i := range out.forWaits {
		m := &out.forWaits[i]
		heard.Class, heard.Payload = m.Classes[0], m.Payload
		w.Hear(&heard)
		*receipt = w.offerLocked(now, m, *receipt)
	}
}

// handleSendAndWait takes a wait that has publish, and that its sender is entitled to.
func (w *Waiter) handleSendAndWait(r request, wait table.Request) link.Receipt {
	out, err := w.newOutgoing(&r, *wait.Send, &wait.Wait)
	if err != nil {
		return w.reject(&r, err)
	}
	r.Payload = wire.WithoutSend(r.Payload)
	r.detach()
	r.outgoing = out
	wait.Payload = r.Payload
	wait.Correlation = r.Correlation
	wait.ReplyTo = r.to.Topic
	if wait.Durable {
		return w.handleDurable(r, wait)
	}
	armed, err := w.armAndSend(&r, &wait)
	if err != nil {
		return w.reject(&r, err)
	}
	armed.receipt.Rest = restAfterLookup(armed.lookup, nil)
	return armed.receipt
}

// armAndSend is arm for a request that has messages. It sends them only if the wait is new.
func (w *Waiter) armAndSend(r *request, wait *table.Request) (armed arming, err *wire.Error) {
	if w.remote != nil {
		return w.armAndForward(r, wait)
	}
	step := func(stored link.Retained, refusal *wire.Error) *link.Receipt {
		now := w.lock()
		var (
			sends bool
			added *table.Wait
		)
		sends, err = w.admitWithSend(now, r, wait, refusal)
		if sends {
			w.offerOutgoing(now, r.outgoing, &armed.receipt)
		}
		if err == nil {
			added, err = w.add(now, wait, r.settings)
		}
		armed.lookup = w.offerRetained(now, added, stored)
		armed.commit = w.unlockAndDeliverFor(&armed.receipt)
		if !sends {
			return nil
		}
		armed.receipt.AfterCommit(armed.commit)
		if r.Remember != nil && !wait.Durable { // a durable one is armed after its request has returned
			r.Remember(&armed.receipt)
		}
		return &armed.receipt
	}
	w.embedded.SendPlain(&r.outgoing.Sending, wait.Conditions, step)
	return armed, err
}

// admitWithSend reports whether a wait is new and its messages are to be sent. If so,
// adding it cannot fail while the caller holds the table. refusal is the broker's, if it has one.
func (w *Waiter) admitWithSend(
	now time.Duration, r *request, wait *table.Request, refusal *wire.Error,
) (sends bool, _ *wire.Error) {
	w.table.Expire(now)
	repeated := w.table.Find(wire.Key{ReplyTo: wait.ReplyTo, ID: wait.ID}) != nil
	if repeated || w.suspended && !wait.Durable {
		return false, nil
	}
	err := cmp.Or(
		w.Settings().authorize(r.client.User(), r.client.ID(), &wait.Terms),
		w.cannotSend(now, r.outgoing),
		refusal,
		w.table.Admit(wait),
	)
	wait.Admitted = err == nil
	return wait.Admitted, err
}

// handlePlainPublish takes a publish request that has a topic.
func (w *Waiter) handlePlainPublish(r *request, send wire.Send) (receipt link.Receipt) {
	out, err := w.newOutgoing(r, send, nil)
	if err != nil {
		return w.reject(r, err)
	}
	if w.remote != nil {
		return w.forwardAlone(r, out)
	}
	var refused *wire.Error
	w.embedded.SendPlain(&out.Sending, nil, func(_ link.Retained, refusal *wire.Error) *link.Receipt {
		now := w.lock()
		err, refused = w.cannotSend(now, out), refusal
		if err != nil || refused != nil {
			w.unlockAndDeliver()
			return nil
		}
		w.offerOutgoing(now, out, &receipt)
		receipt.AfterCommit(w.unlockAndDeliverFor(&receipt))
		w.answerPublish(r, &receipt)
		return &receipt
	})
	switch {
	case err != nil:
		return w.reject(r, err)
	case refused != nil:
		return w.refuseForNow(r, refused)
	}
	return receipt
}
