package waiter

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func (w *Waiter) handleWait(r *request) link.Receipt {
	parsed, err := r.settings.parser().Wait(r.Payload)
	if err = r.open(parsed.Envelope, err, true); err == nil {
		err = authorize(r.rights, &parsed.Terms)
	}
	if err != nil {
		return w.reject(r, err)
	}
	wait := table.Request{
		Wait: parsed, Client: r.client, Payload: r.Payload, Correlation: r.Correlation,
		Unconfirmed: w.remote != nil && parsed.Mode != wire.Barrier,
	}
	if wait.ReplyTo = r.to.Topic; wait.Timeout == 0 {
		wait.Timeout = r.settings.DefaultTimeout
	}
	if wait.Durable {
		return w.handleDurable(*r, wait)
	}
	if _, err = w.arm(&wait); err != nil {
		return w.reject(r, err)
	}
	return link.Receipt{}
}

func authorize(rights *access.Rights, terms *wire.Terms) *wire.Error {
	if name := terms.Barrier; terms.Mode == wire.Barrier && (!rights.MayPublish(name) || !rights.MayReceive(name)) {
		return wire.Errorf(wire.NotAuthorized, "barrier %q needs both a publish and a receive grant", name)
	}
	for _, c := range terms.Conditions {
		for _, f := range c.Filters {
			if !rights.MayWait(f) {
				return wire.Errorf(wire.NotAuthorized, "this user may receive nothing that filter %q matches", f)
			}
		}
	}
	return nil
}

// arm puts a wait in the table. With the embedded broker's retained messages,
// that and looking at them are one step, so a racing publish is seen just once.
func (w *Waiter) arm(r *table.Request) (*store.Commit, *wire.Error) {
	if w.embedded == nil || !r.WantsRetained() {
		return w.armWith(r, nil)
	}
	var (
		commit  *store.Commit
		err     *wire.Error
		request = *r // so that r need not be on the heap for every other wait
	)
	w.embedded.Retained(r.Conditions, func(stored []wire.Message) { commit, err = w.armWith(&request, stored) })
	return commit, err
}

func (w *Waiter) armWith(r *table.Request, retained []wire.Message) (*store.Commit, *wire.Error) {
	now := w.lock()
	if w.suspended && !r.Durable {
		r.Ack = false // it never is armed
	}
	wait, err := w.table.Add(now, r)
	if wait != nil {
		if w.suspended {
			w.table.InterruptWait(now, wait)
		}
		if retained != nil {
			w.table.OfferRetained(now, wait, retained)
		}
		if r.Unconfirmed {
			w.subscribe(now, wait)
		}
	}
	return w.unlock(), err
}

// subscribe asks the remote broker for a wait's messages, in place of any
// earlier subscription. The caller holds the table.
func (w *Waiter) subscribe(now time.Duration, wait *table.Wait) {
	if !wait.Pending() {
		return
	}
	release, err := w.remote.Subscribe(wait.User(), wait.Terms().Conditions, func(retained []wire.Message, err *wire.Error) {
		now := w.lock()
		if err != nil {
			w.table.End(now, wait, rejection(err))
		} else {
			w.table.Confirm(wait)
			w.table.OfferRetained(now, wait, retained)
		}
		w.unlock()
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
		if release := w.releases[events[i].Wait]; release != nil && events[i].Ended {
			delete(w.releases, events[i].Wait)
			release()
		}
	}
}

// Resume ends a suspension: the remote broker's messages arrive again. What was
// retained meanwhile can now meet the durable waits that ask for it.
func (w *Waiter) Resume() {
	now := w.lock()
	w.suspended = false
	w.table.Each(func(wait *table.Wait) {
		if terms := wait.Terms(); terms.WantsRetained() {
			w.subscribe(now, wait)
		}
	})
	w.unlock()
}
