package waiter

// This file handles the requests for holds: lock, queue, renew, release, and the cancelling of a queue.

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// timeToRead keeps a request with a short timeout from missing a job that is still on disk.
const timeToRead = time.Second

var errHoldsNeedStore = wire.Errorf(wire.Unsupported,
	"locks and queues need data_dir in the service's configuration, or serve --data-dir")

// cannotHold returns why this waiter has no locks and queues, if it has none.
func (w *Waiter) cannotHold() *wire.Error {
	if err := w.onlyFirstKnows(); err != nil {
		return err
	}
	if w.holds.store == nil {
		return errHoldsNeedStore
	}
	return nil
}

// handleClaim takes a request for a slot or a job, which its sender is entitled to.
func (w *Waiter) handleClaim(r request, wait table.Request) (receipt link.Receipt) {
	if err := w.cannotHold(); err != nil {
		return w.reject(&r, err)
	}
	var err *wire.Error
	claim := func(retained link.Retained) {
		now := w.lock()
		var created *table.Wait
		created, err = w.claim(now, &wait, r.settings)
		if created != nil {
			w.noteIfCalled(&r, now)
		}
		lookup := w.offerRetained(now, created, retained)
		receipt = w.settleHolds(now)
		if lookup != nil {
			receipt.Rest = restAfterLookup(lookup, nil)
		}
		w.unlockAndDeliverFor(&receipt)
	}
	if w.embedded != nil && wait.WantsRetained() {
		w.embedded.Retained(wait.Conditions, claim)
	} else {
		claim(link.Retained{})
	}
	if err != nil {
		rejected := w.reject(&r, err)
		rejected.AfterAll(&receipt) // it may have released a job
		return rejected
	}
	return receipt
}

// claim puts a request in the table and in its line. If that creates a queue, it
// returns the standing wait. authorized are the settings under which the request was.
func (w *Waiter) claim(now time.Duration, r *table.Request, authorized *Settings) (created *table.Wait, _ *wire.Error) {
	w.table.Expire(now)
	w.settleHolds(now)
	req := &hold.Request{
		Claim:    *r.Claim,
		Key:      wire.Key{ReplyTo: strings.Clone(r.ReplyTo), ID: r.ID},
		User:     r.Client.User(),
		ClientID: r.Client.ID(),
	}
	w.holds.Finish(now, req)
	outcome, err := w.holds.Repeat(now, req)
	isNew := outcome == nil && w.table.Find(req.Key) == nil && !w.suspended
	if err == nil && isNew {
		err = w.admitClaim(now, req)
	}
	if err != nil {
		return nil, err
	}

	terms := r.Terms
	r.Unconfirmed = false
	if req.Queue != "" {
		r.Terms = wire.Terms{Mode: wire.Job, Claim: r.Claim}
	}
	var c *collector
	if req.Queue != "" && isNew {
		c, created, err = w.openQueue(now, req, &terms, r)
	} else if req.Queue != "" {
		err = w.holds.CheckTerms(req, &terms)
	}
	if err != nil {
		return nil, err
	}

	if c != nil { // "armed" says that the queue is stored, and hears
		r.Unconfirmed = r.Ack || !c.confirmed
	}
	wait, err := w.add(now, r, authorized)
	switch {
	case wait == nil || !wait.Pending():
		w.holds.Wake() // a request that was sent again may have another sender
	case outcome != nil:
		w.table.Give(now, wait, *outcome)
	default:
		w.holds.requests[wait], w.holds.waits[req] = req, wait
		w.holds.Enter(now, req)
		if c != nil && c.HasJobForEach(w.holds.store.Len(c.ID)) {
			wait.Extend(now + timeToRead)
		}
		if r.Unconfirmed && c.confirmed {
			w.holds.unarmed = append(w.holds.unarmed, wait)
		}
	}
	return created, err
}

func (w *Waiter) admitClaim(now time.Duration, req *hold.Request) *wire.Error {
	if err := w.holds.store.Err(); err != nil {
		return wire.Errorf(wire.Limit, "data_dir cannot be written (%v), so no hold can be given", err)
	}
	return w.holds.Admit(now, req)
}

// openQueue finds or creates the queue of a new request, and has it collect.
func (w *Waiter) openQueue(
	now time.Duration, req *hold.Request, terms *wire.Terms, r *table.Request,
) (c *collector, created *table.Wait, _ *wire.Error) {
	if err := w.table.Admit(r); err != nil { // a request that is refused creates nothing
		return nil, nil, err
	}
	q, err := w.holds.Open(now, req, terms, r.Payload)
	if err != nil {
		return nil, nil, err
	}
	c = w.holds.collectors[q]
	if c != nil {
		return c, nil, w.collect(now, c, false)
	}
	c = w.addCollector(q)
	err = w.collect(now, c, true)
	if err != nil {
		w.holds.Close(now, q)
	}
	return c, c.wait, err
}

func (r *request) holder() hold.User {
	return hold.User{Name: r.client.User(), Admin: r.rights.Admin()}
}

// checkHolding returns why a request may not act under these fences, if it may not.
// The caller holds the table, and the holds last until it lets go of that.
func (w *Waiter) checkHolding(now time.Duration, by hold.User, fences []wire.Fence) *wire.Error {
	for _, fence := range fences {
		if err := cmp.Or(w.onlyFirstKnows(), w.holds.Check(now, by, fence)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Waiter) handleRenew(r *request) link.Receipt {
	renewal, err := r.settings.parser().Renewal(r.Payload)
	if err := r.open(renewal.Envelope, cmp.Or(err, w.onlyFirstKnows()), r.result == nil); err != nil {
		return w.reject(r, err)
	}
	err = w.holds.Renew(w.lock(), r.holder(), renewal.Fence)
	w.unlockAndDeliver()
	if err != nil {
		return w.reject(r, err)
	}
	return w.answer(r, wire.Reply{ID: r.id, Status: wire.Done}, nil)
}

func (w *Waiter) handleRelease(r *request) link.Receipt {
	release, err := r.settings.parser().Release(r.Payload)
	if err := r.open(release.Envelope, cmp.Or(err, w.onlyFirstKnows()), r.result == nil); err != nil {
		return w.reject(r, err)
	}
	now := w.lock()
	err = w.holds.Release(now, r.holder(), release.Fence, release.Failed)
	receipt := w.settleHolds(now)
	w.unlockAndDeliver()
	if err != nil {
		return w.reject(r, err)
	}
	w.answerInTurn(r, &receipt, wire.Reply{ID: r.id, Status: wire.Done})
	return receipt
}

// cancelQueue ends a queue. Its answer counts the queue alone, and not the requests that end with it.
func (w *Waiter) cancelQueue(r *request, cancel *wire.Cancel) link.Receipt {
	if err := r.open(cancel.Envelope, nil, cancel.Ack && r.result == nil); err != nil {
		return w.reject(r, err)
	}
	if err := w.onlyFirstKnows(); err != nil {
		return w.reject(r, err)
	}
	name := hold.QueueName{User: cmp.Or(cancel.User, r.client.User()), Name: cancel.Queue}
	if name.User != r.client.User() && !r.rights.Admin() {
		return w.reject(r, wire.Errorf(wire.NotAuthorized, "only an admin can end another user's queue"))
	}
	now, cancelled := w.lock(), 0
	w.holds.Expire(now)
	if q := w.holds.Queue(name); q != nil {
		w.holds.Close(now, q)
		cancelled++
	}
	receipt := w.settleHolds(now)
	w.unlockAndDeliverFor(&receipt)
	if cancel.Ack || r.result != nil {
		body := fmt.Appendf(nil, `{"cancelled":%d}`, cancelled)
		w.answerInTurn(r, &receipt, wire.Reply{ID: r.id, Status: wire.Done, Body: body})
	}
	return receipt
}
