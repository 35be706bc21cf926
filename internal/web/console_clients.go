package web

// This file has the console's list of clients, and what one row shows when it is open.

import (
	"slices"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A clientName tells a client from another user's with the same id.
type clientName struct {
	ID   string `json:"client_id"`
	User string `json:"user"`
}

// clientDetails are what a row shows when it is open.
type clientDetails struct {
	wire.Client
	Refusals []wire.Refusal `json:"refusals,omitempty"`
}

// addClients lists the sessions and after them the refused logins, or what r.Only chooses.
// A client whose session has ended is found by its exact id.
func (s *Server) addClients(x *exchange, r *viewRequest, wanted *search.Search, refusals []wire.Refusal, v *view) {
	refusals = slices.DeleteFunc(refusals, func(refusal wire.Refusal) bool {
		listed := r.Only == "refused" || r.Only == "" && refusal.Kind == stats.Login.String()
		return !listed || !wanted.Finds(refusal.ClientID, refusal.User, refusal.Address, refusal.Reason,
			refusal.Kind+" refused")
	})
	var departed []wire.Client
	if !wanted.Empty() && (r.Only == "" || r.Only == "offline") {
		departed = s.roster.Clients(x.user, wire.Clients{ClientID: wanted.Text(), Limit: 1}).Departed
	}
	sessions := 0
	ask := wire.ClientSearch{Offline: r.Only == "offline", Queued: r.Only == "queued", ExactID: wanted.Text()}
	ask.Window = func(found int) (from, to int) {
		sessions = found
		v.Paging = pagingOf(r.Page, len(departed)+sessions+len(refusals))
		return v.Paging.within(len(departed), sessions)
	}
	if !wanted.Empty() {
		ask.Selects = func(c wire.Client) bool { return wanted.Finds(wordsOf(&c)...) }
	}
	if r.Only == "refused" {
		ask.Window(0)
	} else {
		v.ClientRows = s.roster.SearchClients(x.user, ask)
	}
	from, to := v.Paging.within(0, len(departed))
	v.ClientRows = slices.Concat(departed[from:to], v.ClientRows)
	from, to = v.Paging.within(len(departed)+sessions, len(refusals))
	v.Refusals, v.Found = refusals[from:to], v.Paging.Total
	if r.Client != nil {
		v.Client = s.clientDetails(x, *r.Client)
	}
}

// wordsOf returns what a client's row shows.
func wordsOf(c *wire.Client) []string {
	words := []string{c.ID, c.User, c.Address, "connected"}
	if !c.Connected {
		words = []string{c.ID, c.User, "offline"}
		if c.Left != nil {
			words = append(words, c.Left.Address, c.Left.Reason)
		}
	}
	if c.Persistent {
		words = append(words, "persistent")
	}
	if c.Protocol != "" {
		words = append(words, "MQTT "+c.Protocol)
	}
	return words
}

// refusals returns all that the user may see, the newest first. The service remembers only so many.
func (s *Server) refusals(x *exchange) (all []wire.Refusal) {
	ask := wire.Clients{Refused: true, Limit: wire.MaxPageLength}
	for {
		page := s.roster.Clients(x.user, ask)
		all = append(all, page.Refusals...)
		next, err := strconv.Atoi(page.Next)
		if err != nil {
			return all
		}
		ask.Cursor = next
	}
}

func countLogins(refusals []wire.Refusal) (n int) {
	for _, refusal := range refusals {
		if refusal.Kind == stats.Login.String() {
			n++
		}
	}
	return n
}

// clientDetails returns nil for a client that is not known, or is not the user's to see.
func (s *Server) clientDetails(x *exchange, name clientName) *clientDetails {
	if s.roster == nil || name.ID == "" {
		return nil
	}
	page := s.roster.Clients(x.user, wire.Clients{ClientID: name.ID, User: name.User, Limit: 1})
	s.waiter.Inspect(x.user).AddTopics(&page)
	known := slices.Concat(page.Clients, page.Departed)
	if len(known) == 0 {
		return nil
	}
	return &clientDetails{known[0], page.Refusals}
}

// consoleClient tells a dialog what it would end.
func (s *Server) consoleClient(x *exchange) {
	var name clientName
	if x.decode(&name) {
		x.done("", map[string]*clientDetails{"client": s.clientDetails(x, name)})
	}
}
