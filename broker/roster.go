package broker

// This file lists the clients, and says what happened to one.

import (
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// filtersOfAClient is how many of a client's filters are shown with it.
const filtersOfAClient = 100

// A rosterRequest is one user's. It sees its own clients, and an admin everyone's.
type rosterRequest struct {
	wire.Clients
	asker string
	admin bool
	room  int // bytes of a page
}

func (r *rosterRequest) selects(user, clientID string) bool {
	return (r.admin || user == r.asker) &&
		(r.User == "" || user == r.User) && (r.ClientID == "" || clientID == r.ClientID)
}

func (r *rosterRequest) selectsSession(s *session.Session) bool {
	return s.User != session.BridgeUser && r.selects(s.User, s.ClientID) &&
		(!r.Offline || s.Presence() != link.Connected) && (!r.Queued || s.Outbox.Len() > 0)
}

// Clients returns a page of sessions, or of refusals. A session that lasts from the
// first page to the last is shown once.
func (s *server) Clients(user string, ask wire.Clients) wire.Roster {
	r := &rosterRequest{
		Clients: ask,
		asker:   user,
		admin:   s.policy().Rights(user).Admin(),
		room:    wire.PageBytes(s.limits()),
	}
	own, all := s.sessions.Count(user)
	page := wire.Roster{Clients: []wire.Client{}, Total: own}
	if r.admin {
		page.Total = all
	}
	switch {
	case ask.Refused:
		page.Refusals, page.Next = s.refusals(r)
	case ask.ClientID != "":
		s.describeClient(r, &page)
	default:
		page.Clients, page.Next = s.sessionsPage(r)
		if ask.Cursor == 0 && r.admin {
			page.Bridges = s.Bridges()
		}
	}
	return page
}

func (s *server) sessionsPage(r *rosterRequest) (clients []wire.Client, next string) {
	clients, room := []wire.Client{}, r.room
	for other := range s.sessions.From(r.Cursor) {
		if !r.selectsSession(other) {
			continue
		}
		client := other.Client()
		client.Waits = s.Waiter.WaitsOf(other.Requester)
		if r.ClientID != "" {
			client.Filters = wire.Fitting(other.Filters(filtersOfAClient), r.room/2)
		}
		room -= len(wire.JSON(client)) + len(",")
		if len(clients) > 0 && (len(clients) >= r.Limit || room < 0) {
			return clients, wire.Cursor(other.Cursor())
		}
		clients = append(clients, client)
	}
	return clients, ""
}

// describeClient answers for one id, which several users may have. It leaves a
// quarter of the page for their topics.
func (s *server) describeClient(r *rosterRequest, page *wire.Roster) {
	r.room /= 4
	page.Clients, page.Next = s.sessionsPage(r)
	if r.Cursor != 0 {
		return
	}
	departed := slices.DeleteFunc(s.sessions.Departed(r.ClientID), func(c wire.Client) bool {
		return !r.selects(c.User, c.ID)
	})
	page.Departed = wire.Fitting(departed, r.room)
	page.Refusals, _ = s.refusals(r)
}

// refusals shows one who has not logged in only to an admin: its user's name is a mere claim.
func (s *server) refusals(r *rosterRequest) (refusals []wire.Refusal, next string) {
	all := s.Stats.Refused(func(who stats.Party) bool {
		return (r.admin || who.LoggedIn) && r.selects(who.User, who.ClientID)
	})
	all = slices.DeleteFunc(all, func(refusal stats.NumberedRefusal) bool {
		return r.Cursor != 0 && refusal.Number > r.Cursor
	})
	n := min(max(1, len(wire.Fitting(all, r.room))), r.Limit, len(all))
	for _, refusal := range all[:n] {
		refusals = append(refusals, refusal.Refusal)
	}
	if n < len(all) {
		next = wire.Cursor(all[n].Number)
	}
	return refusals, next
}
