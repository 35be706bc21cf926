package session

// This file holds sessions to limits.max_session_bytes: their wills, topic aliases,
// unreleased QoS 2 packet ids and long filters and client ids. A little of each is free, so that
// ordinary clients still work when others have taken all.

import (
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	// freeBytes is how much of each kind a session has without a charge.
	freeBytes = 512
	// perAlias and perPacketID are the memory of an entry in their maps.
	perAlias    = 48
	perPacketID = 40
	// shortFilter is the length that limits.max_subscriptions allows for.
	shortFilter = 64
)

// A charge is the size of one kind of thing that a session or a connection holds.
type charge struct{ size limits.Bytes }

func billable(size limits.Bytes) limits.Bytes { return max(0, size-freeBytes) }

// setCharge changes a size, whatever the limit is.
func (r *Registry) setCharge(c *charge, size limits.Bytes) {
	if growth := billable(size) - billable(c.size); growth != 0 {
		r.charged.Add(growth)
	}
	c.size = size
}

// tryCharge changes a size, unless it would grow past the limit. credit is about to be given back.
func (r *Registry) tryCharge(c *charge, size, credit limits.Bytes) bool {
	growth := billable(size) - billable(c.size)
	if growth <= credit {
		r.setCharge(c, size)
		return true
	}
	if !r.charged.Take(growth, r.pool.Limits().MaxSessionBytes+credit) {
		return false
	}
	c.size = size
	return true
}

func (r *Registry) noRoomFor(what string) packets.Code {
	return Because(packets.ErrQuotaExceeded, "%s would pass limits.max_session_bytes (%s)", what,
		r.pool.Limits().MaxSessionBytes)
}

// offersAliases is false once room is short, since an alias can be refused only by a disconnection.
func (r *Registry) offersAliases() bool {
	return r.charged.Taken() <= r.pool.Limits().MaxSessionBytes/2
}

func (w *will) size() limits.Bytes {
	if w == nil {
		return 0
	}
	return limits.Bytes(len(w.Topic) + len(w.Payload) + len(w.Properties) + len(w.ReplyTo) + len(w.Correlation))
}

// chargeWill lets a client that comes back have the room of the will that it replaces.
func (c *Connection) chargeWill(k Key) packets.Code {
	r := c.registry
	var replaced *will
	r.mu.Lock()
	switch s := r.sessions[k]; {
	case s == nil:
	case s.holder != nil:
		replaced = s.holder.will
	case s.absent != nil:
		replaced = s.absent.will
	}
	credit := billable(replaced.size())
	r.mu.Unlock()
	if !r.tryCharge(&c.willCharge, c.will.size(), credit) {
		return r.noRoomFor("the will")
	}
	return packets.CodeSuccess
}

// chargeAlias is for giving an alias a topic.
func (c *Connection) chargeAlias(alias uint16, topic string) bool {
	size := c.aliasCharge.size + perAlias + limits.Bytes(len(topic))
	if old, known := c.aliases[alias]; known {
		size -= perAlias + limits.Bytes(len(old))
	}
	return c.registry.tryCharge(&c.aliasCharge, size, 0)
}

// chargePacketID is for one more unreleased publish. A map never shrinks, so
// neither does its charge until [Session.dropPacketIDs].
func (s *Session) chargePacketID() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := perPacketID * limits.Bytes(len(s.unreleased)+1)
	return size <= s.idCharge.size || s.registry.tryCharge(&s.idCharge, size, 0)
}

// dropPacketIDs lets go of a large map that has emptied. The caller holds the session.
func (s *Session) dropPacketIDs() {
	if len(s.unreleased) == 0 && s.idCharge.size > freeBytes {
		s.unreleased = nil
		s.registry.setCharge(&s.idCharge, 0)
	}
}

// filterSize counts a filter twice, since it is kept as it was written and as it was read.
func filterSize(filter string) limits.Bytes { return 2 * limits.Bytes(max(0, len(filter)-shortFilter)) }

func (s *Session) hasRoomForFilter(filter string) bool {
	r, size := s.registry, s.filterCharge.size
	growth := billable(size+filterSize(filter)) - billable(size)
	return growth == 0 || r.charged.Taken()+growth <= r.pool.Limits().MaxSessionBytes
}

// hasRoomForID is for a new session. Its client id counts as one of its filters.
func (r *Registry) hasRoomForID(id string) bool {
	size := billable(filterSize(id))
	return size == 0 || r.charged.Taken()+size <= r.pool.Limits().MaxSessionBytes
}

// releaseCharges is for a session that has ended.
func (s *Session) releaseCharges() {
	s.registry.setCharge(&s.filterCharge, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.setCharge(&s.idCharge, 0)
}
