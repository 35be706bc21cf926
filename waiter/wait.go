package waiter

import (
	"cmp"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// scratches spare a plain wait the allocation of its condition.
var scratches = sync.Pool{New: func() any { return new(wire.Scratch) }}

func (w *Waiter) handleWait(r *request) link.Receipt {
	wait := table.Request{Client: r.client, Payload: r.Payload, Correlation: r.Correlation}
	scratch := scratches.Get().(*wire.Scratch)
	var err *wire.Error
	if r.Wait != nil {
		wait.Wait = *r.Wait
	} else {
		err = r.settings.parser().ReadWait(r.Payload, &wait.Wait, scratch)
	}
	if err := r.open(wait.Envelope, err, true); err != nil {
		return w.reject(r, err)
	}
	if err := r.settings.authorize(r.client.User(), r.client.ID(), &wait.Terms); err != nil {
		return w.reject(r, err)
	}
	wait.ReplyTo, wait.Unconfirmed = r.to.Topic, w.remote != nil && wait.Mode != wire.Barrier
	wait.Timeout = cmp.Or(wait.Timeout, r.settings.DefaultTimeout)
	if wait.Claim != nil {
		return w.handleClaim(*r, wait)
	}
	if wait.Send != nil {
		return w.handleSendAndWait(*r, wait)
	}
	if wait.Durable {
		r.detach()
		wait.Payload = r.Payload
		wait.Correlation = r.Correlation
		wait.ReplyTo = r.to.Topic
		return w.handleDurable(*r, wait)
	}
	armed, err := w.arm(&wait, r.settings)
	if wait.Plain() {
		scratches.Put(scratch)
	}
	if err != nil {
		return w.reject(r, err)
	}
	armed.receipt.Rest = restAfterLookup(armed.lookup, nil)
	return armed.receipt
}

// An arming is what is still under way for a wait that has been put in the table.
type arming struct {
	receipt link.Receipt
	commit  *store.Commit
	lookup  *lookup
}

// arm puts a wait in the table. With the embedded broker's retained messages,
// that and looking at them are one step, so a racing publish is seen just once.
// authorized are the settings under which the request was.
func (w *Waiter) arm(r *table.Request, authorized *Settings) (arming, *wire.Error) {
	if w.embedded == nil || !r.WantsRetained() {
		return w.armWith(r, authorized, link.Retained{})
	}
	var (
		armed   arming
		err     *wire.Error
		request = *r // so that r need not be on the heap for every other wait
	)
	w.embedded.Retained(r.Conditions, func(stored link.Retained) {
		armed, err = w.armWith(&request, authorized, stored)
	})
	return armed, err
}

func (w *Waiter) armWith(r *table.Request, authorized *Settings, stored link.Retained) (arming, *wire.Error) {
	now := w.lock()
	wait, err := w.add(now, r, authorized)
	lookup := w.offerRetained(now, wait, stored)
	if wait != nil && r.Unconfirmed {
		w.subscribe(now, wait)
	}
	armed := arming{lookup: lookup}
	armed.commit = w.unlockAndDeliverFor(&armed.receipt)
	return armed, err
}

// add returns the new wait, if r makes one. The caller holds the table.
func (w *Waiter) add(now time.Duration, r *table.Request, authorized *Settings) (*table.Wait, *wire.Error) {
	if settings := w.Settings(); settings != authorized { // a reload has not seen this wait
		if err := settings.authorize(r.Client.User(), r.Client.ID(), &r.Terms); err != nil {
			return nil, err
		}
	}
	if w.suspended && !r.Durable {
		r.Ack = false // it never is armed
	}
	wait, err := w.table.Add(now, r)
	if wait != nil && w.suspended {
		w.table.InterruptWait(now, wait)
	}
	return wait, err
}

// subscribe asks the remote broker for a wait's messages, in place of any
// earlier subscription. The caller holds the table.
func (w *Waiter) subscribe(now time.Duration, wait *table.Wait) {
	if !wait.Pending() {
		return
	}
	release, err := w.remote.Subscribe(wait.User(), wait.Terms().Conditions,
		func(retained []wire.Message, err *wire.Error) {
			now := w.lock()
			if err != nil {
				w.table.End(now, wait, rejection(err))
			} else {
				w.forward(now, wait)
				w.table.Confirm(now, wait)
				w.offerRetained(now, wait, link.Retained{Messages: retained})
			}
			w.unlockAndDeliver()
			w.broker.Flush()
		})
	if err != nil {
		w.table.End(now, wait, rejection(err))
		return
	}
	if earlier := w.releases[wait]; earlier != nil {
		earlier()
	}
	w.releases[wait] = release
}

// unsubscribe lets go of what the waits that have ended needed upstream.
func (w *Waiter) unsubscribe(events []table.Event) {
	for i := range events {
		if events[i].Ended {
			w.settleUnconfirmed(events[i].Wait, events[i].Reply.Status)
		}
		if release := w.releases[events[i].Wait]; release != nil && events[i].Ended {
			delete(w.releases, events[i].Wait)
			release()
		}
	}
}

// Resume ends a suspension: the remote broker's messages arrive again. What was
// retained meanwhile can now meet the durable waits that ask for it, and leases begin again.
func (w *Waiter) Resume() {
	now := w.lock()
	w.suspended = false
	w.table.Resume(now)
	w.holds.RenewAll(now)
	w.table.Each(func(wait *table.Wait) {
		if terms := wait.Terms(); terms.WantsRetained() && !wait.IsQueue() {
			w.subscribe(now, wait)
		}
	})
	w.unlockAndDeliver()
}
