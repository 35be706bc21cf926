package broker

// This file finds clients for the console.

import (
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// SearchClients goes through the sessions once, and counts the waits of only those that it returns.
func (s *server) SearchClients(user string, search wire.ClientSearch) (shown []wire.Client) {
	r := &rosterRequest{
		Clients: wire.Clients{Offline: search.Offline, Queued: search.Queued},
		asker:   user,
		admin:   s.policy().Rights(user).Admin(),
	}
	var exact, others []*session.Session
	for other := range s.sessions.From(0) {
		switch {
		case !r.selectsSession(other):
		case other.ClientID == search.ExactID:
			exact = append(exact, other)
		case search.Selects == nil || search.Selects(other.Client()):
			others = append(others, other)
		}
	}
	found := slices.Concat(exact, others)
	from, to := search.Window(len(found))
	for _, other := range found[from:to] {
		client := other.Client()
		client.Waits = s.Waiter.WaitsOf(other.Requester)
		shown = append(shown, client)
	}
	return shown
}
