package session

// This file remembers what went wrong for clients: what they were refused, and why they left.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// mostDepartures bounds the clients whose departure is remembered after their session has ended.
const mostDepartures = 512

// Party returns the session's client as one that may be refused.
func (k Key) Party() stats.Party {
	return stats.Party{User: k.User, ClientID: k.ClientID, LoggedIn: true}
}

func (c *Connection) party() (who stats.Party) {
	if k := c.key.Load(); k != nil {
		who = k.Party()
	}
	if c.auth != nil {
		who.Address = c.auth.Remote()
	}
	return who
}

// Refused counts, logs and remembers something that a client was not allowed to do.
// more are further attributes for the log.
func (r *Registry) Refused(what stats.Refusal, why error, who stats.Party, more ...any) {
	r.pool.Stats.Refuse(what, who, why.Error())
	var attributes []any
	if who.User != "" || who.ClientID != "" {
		attributes = Key{who.User, who.ClientID}.Describe()
	}
	if who.Address.IsValid() {
		attributes = append(attributes, "from", who.Address.String())
	}
	r.pool.Log.Warn("refused a "+what.String(), append(append(attributes, more...), "reason", why)...)
}

// refused is [Registry.Refused] for a connection, whose session counts it too.
func (c *Connection) refused(what stats.Refusal, why error, more ...any) {
	if c.session != nil {
		c.session.refusals.Add(1)
	}
	c.registry.Refused(what, why, c.party(), more...)
}

// noteDeparture remembers why a connection that had a session has ended.
func (c *Connection) noteDeparture(why error) {
	left := &wire.Departure{At: time.Now().UTC(), Address: c.auth.Remote().String(), Reason: "its connection ended"}
	if why != nil {
		left.Reason = why.Error()
	}
	r := c.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	c.session.left = left
}

// Departed describes the clients with this id whose sessions have ended lately, the latest first.
func (r *Registry) Departed(clientID string) (clients []wire.Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k, left := range r.departures.All() {
		if k.ClientID == clientID && r.sessions[k] == nil {
			clients = append(clients, wire.Client{
				ID:    k.ClientID,
				User:  k.User,
				Since: left.At,
				Left:  left,
				Ended: true,
			})
		}
	}
	return clients
}

// ForgetIncidents forgets the departures and refusals of the clients that the host no longer admits.
func (r *Registry) ForgetIncidents() {
	r.pool.Stats.ForgetRefused(func(who stats.Party) bool {
		return who.User != "" && !r.host.Admits(Key{who.User, who.ClientID})
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.departures.DeleteFunc(func(k Key) bool { return !r.host.Admits(k) })
}

// Filters returns up to most of the session's topic filters, as its client wrote them.
func (s *Session) Filters(most int) (filters []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.subscribed[:min(len(s.subscribed), most)] {
		filters = append(filters, n.filter)
	}
	return filters
}
