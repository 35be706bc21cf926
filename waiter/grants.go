package waiter

// This file decides who may wait for what, at first and when the grants change.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

var errNoSuchUser = wire.Errorf(wire.NotAuthorized, "the user is not listed in users")

// authorize returns why a user may not have a wait with these terms, if it may not.
func (s *Settings) authorize(user, clientID string, terms *wire.Terms) *wire.Error {
	if terms.Durable || terms.Claim != nil && terms.Claim.Queue != "" {
		clientID = "" // it outlives the client's id
	}
	rights := s.Access.Rights(user).For(clientID)
	if name := terms.Barrier; terms.Mode == wire.Barrier && (!rights.MayPublish(name) || !rights.MayReceive(name)) {
		return wire.Errorf(wire.NotAuthorized, "barrier %q needs both a publish and a receive grant", name)
	}
	if c := terms.Claim; terms.Mode == wire.Lock && (!rights.MayPublish(c.Lock) || !rights.MayReceive(c.Lock)) {
		return wire.Errorf(wire.NotAuthorized, "lock %q needs both a publish and a receive grant", c.Lock)
	}
	for i := range terms.Conditions {
		for _, f := range terms.Conditions[i].Filters {
			if !rights.MayWait(f) {
				return wire.Errorf(wire.NotAuthorized, "this user may receive nothing that filter %q matches", f)
			}
		}
	}
	return nil
}

// reauthorize deletes a wait or kept outcome whose user is not listed, and rejects
// a wait that could not be armed now. The caller holds the table.
func (w *Waiter) reauthorize(now time.Duration, wait *table.Wait) {
	settings := w.Settings()
	switch {
	case settings.Access.Open(), wait.Lost() && wait.User() == "": // it is some anonymous user's
	case !settings.Access.Admits(wait.User()):
		w.table.Dismiss(now, wait, errNoSuchUser)
	case wait.Pending():
		terms := wait.Terms()
		if err := settings.authorize(wait.User(), wait.ClientID(), &terms); err != nil {
			w.table.End(now, wait, rejection(err))
		}
	}
}

// forgetRemovedUsers deletes their history. It comes after the ends of their
// waits have been delivered.
func (w *Waiter) forgetRemovedUsers() {
	w.history.KeepOnly(w.Settings().Access.Admits)
	w.topics.ForgetSenders(w.Settings().Access.Admits)
}
