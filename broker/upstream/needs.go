package upstream

import (
	"context"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/retained"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func (r *remote) Subscribe(
	user string, conditions []wire.Condition, ready func([]wire.Message, *wire.Error),
) (release func(), err *wire.Error) {
	if err := subscriptions.Check(r.prefix, conditions); err != nil {
		return nil, err
	}
	n := &subscriptions.Need{User: user, Conditions: conditions, Ready: ready}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.add(n); err != nil {
		return nil, err
	}
	r.serve(n)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.drop(n)
	}, nil
}

// add exempts stored waits, which resume offline, from the limits.
func (r *remote) add(n *subscriptions.Need) *wire.Error {
	s := r.online.Load()
	if s == nil {
		return r.trees.Add(n, nil)
	}
	if err := s.WouldMiss(n.Conditions); err != nil {
		return err
	}
	if err := r.trees.Add(n, r.limits()); err != nil {
		return err
	}
	s.lookups.Add(n)
	return nil
}

// serve goes on with a need, if all of its trees have just come to be held.
func (r *remote) serve(n *subscriptions.Need) {
	if !n.CanBeServed() {
		return
	}
	if !retained.IsAsked(n) {
		r.notify(n, nil)
	} else if s := r.online.Load(); s == nil || !s.lookups.Start(n) {
		return // it came offline, and the waiter asks again when it resumes
	}
	r.trees.NoteServed(n)
}

// refuse ends a need's wait, whether it is armed or not.
func (r *remote) refuse(n *subscriptions.Need, why *wire.Error) {
	r.drop(n)
	r.notify(n, why)
}

func (r *remote) drop(n *subscriptions.Need) {
	r.trees.Remove(n)
	if s := r.online.Load(); s != nil {
		s.lookups.Remove(n)
	}
}

// notify has a need's wait told later, when no lock is held.
func (r *remote) notify(n *subscriptions.Need, err *wire.Error) {
	r.notices.Force(func() { n.Ready(nil, err) }, 1)
}

// notifyWaits passes on the notices until ctx ends.
func (r *remote) notifyWaits(ctx context.Context) { runEach(ctx, r.notices) }

// mayReceive judges by the grants of this moment.
func (r *remote) mayReceive(n *subscriptions.Need, c class.Class) bool {
	return r.waiter.Settings().Access.Rights(n.User).MayReceive(c)
}
