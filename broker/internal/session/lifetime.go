package session

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// An absence is the time between two of a session's connections.
type absence struct {
	expiry, willDelay *time.Timer // nil if there is none
	will              *will       // until it is published
	willCharge        charge
}

func (r *Registry) stopAbsence(a *absence) {
	r.setCharge(&a.willCharge, 0)
	for _, timer := range []*time.Timer{a.expiry, a.willDelay} {
		if timer != nil {
			timer.Stop()
		}
	}
}

func (s *Session) ending() bool { return s.Presence() == link.Gone }

func (s *Session) head(expiry time.Duration) *saved.Head {
	return &saved.Head{
		User:     s.User,
		ClientID: s.ClientID,
		Bridge:   s.IsBridge(),
		Expiry:   expiry,
		Dropped:  s.Outbox.Dropped(),
		Far:      s.far.Load(),
	}
}

// release takes the session from a connection that has ended.
func (r *Registry) release(c *Connection, w *will) {
	s := c.session
	sent := s.Outbox.Close()
	if c.expiry > 0 {
		s.Outbox.CheckOffline()
	}
	if c.expiry == 0 || s.ending() {
		r.end(s, w, false)
		return
	}
	r.announce(s, link.Offline)
	if w != nil && w.Delay == 0 {
		r.publishWill(s, w)
		w = nil
	}
	s.change(func(b *store.Batch) {
		head := s.head(c.expiry)
		head.Left, head.Sent = r.pool.Store.Now(), sent
		s.id.SetHead(b, head)
		if w != nil && !w.byStop {
			w.Due = head.Left + w.Delay
			s.id.SetWill(b, &w.Will)
		}
	})
	var delay time.Duration
	if w != nil {
		delay = w.Delay
	}
	r.leave(s, c.expiry, w, delay)
}

// leave starts an absence. A bridge's has no end.
func (r *Registry) leave(s *Session, expiry time.Duration, w *will, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := &absence{will: w}
	r.setCharge(&a.willCharge, w.size())
	if s.holder != nil {
		s.since = time.Now()
	}
	s.holder, s.absent = nil, a
	if s.ending() {
		expiry = 0
	}
	if s.User != BridgeUser {
		a.expiry = r.after(expiry, func() { r.expire(s, a) })
	}
	if w != nil {
		a.willDelay = r.after(delay, func() { r.publishDelayedWill(s, a) })
	}
}

// expire ends a session, unless that absence of its client is over.
func (r *Registry) expire(s *Session, a *absence) {
	r.mu.Lock()
	current := a != nil && s.absent == a
	var w *will
	if current {
		w = a.will
		s.change(func(b *store.Batch) { s.id.SetHead(b, nil) }) // before a successor's can be written
		r.unregister(s)
	}
	r.mu.Unlock()
	if current {
		r.end(s, w, true)
	}
}

// end removes a session that no connection is using, and publishes its will.
func (r *Registry) end(s *Session, w *will, wasOffline bool) {
	subscriptions := s.subscribed.all()
	s.change(func(b *store.Batch) {
		s.id.SetHead(b, nil)
		for _, n := range s.subscribed {
			s.id.SetSubscription(b, n.filter, nil)
		}
		s.forgetUnreleased(b)
		s.deleteArrivals(b)
	})
	for _, sub := range subscriptions {
		r.Subscriptions.Remove(sub)
		r.pool.Leave(sub.GroupNumber, &s.Outbox)
	}
	r.pool.Stats.Subscriptions.Add(-int64(len(subscriptions)))
	s.releaseCharges()
	s.Outbox.Discard(wasOffline)
	r.publishWill(s, w)
	r.host.Moved(s, link.Gone, subscriptions)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unregister(s)
}

// unregister frees a session's client id. The caller holds the lock.
func (r *Registry) unregister(s *Session) {
	if r.sessions[s.Key] == s {
		delete(r.sessions, s.Key)
		r.roll.remove(s)
		if s.left != nil {
			r.departures.Set(s.Key, s.left, mostDepartures)
		}
		r.pool.Stats.Sessions.Add(-1)
	}
	if s.absent != nil {
		r.stopAbsence(s.absent)
		s.absent = nil
	}
}

func (r *Registry) announce(s *Session, p link.Presence) {
	r.host.Moved(s, p, s.subscribed.all())
}

// Disconnect ends the session's connection, and reports whether it had one.
func (s *Session) Disconnect(reason packets.Code) bool {
	s.registry.mu.Lock()
	c := s.holder
	s.registry.mu.Unlock()
	if c == nil {
		return false
	}
	c.Kick(reason)
	return true
}

// Forget ends the session with all that it holds: at once if it is offline, and
// otherwise with its connection. It returns how many messages were lost.
func (s *Session) Forget(reason packets.Code) (lost int) {
	r := s.registry
	lost, _ = s.Outbox.Abandon(reason)
	r.mu.Lock()
	a := s.absent
	r.mu.Unlock()
	r.expire(s, a)
	return lost
}
