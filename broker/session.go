package broker

// In mochi, a connection that is ending can delete its successor; a session
// that resumes under load loses messages; one that expires keeps its
// subscriptions; and any user can resume another's. Here a session passes from
// one connection to the next only when the first has let go of it, and client
// ids are counted for each user apart.

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/table"
)

type sessionKey struct{ user, id string }

func (k sessionKey) describe() []any {
	if k.user == "" {
		return []any{"client", k.id}
	}
	return []any{"client", k.id, "user", k.user}
}

// A session is what the broker keeps for a client id.
type session struct {
	outbox
	requester *table.Client

	// Guarded by the server's lock.
	holder *conn    // nil while offline
	absent *absence // nil unless offline

	// These belong to the holder, or to whoever ends the session.
	subscribed map[string]*subscription // by filter, as the client wrote it
	unreleased map[uint16]struct{}      // QoS 2 publishes that have been acted on
}

// An absence is the time between two of a session's connections.
type absence struct {
	expiry, willDelay *time.Timer
	will              *will // until it is published
}

func (a *absence) stop() {
	if a.expiry.Stop(); a.willDelay != nil {
		a.willDelay.Stop()
	}
}

// claim makes c the holder of a session: with clean, of a new one.
func (s *server) claim(c *conn, key sessionKey, clean bool) packets.Code {
	fresh := &session{outbox: outbox{server: s, sessionKey: key}, requester: s.waiter.NewClient(key.user, key.id)}
	for {
		s.mu.Lock()
		old := s.sessions[key]
		switch {
		case old == nil && len(s.sessions) >= s.limits().MaxSessions && c.sessionExpiry() > 0:
			s.mu.Unlock()
			return because(packets.ErrQuotaExceeded, "the broker already has limits.max_sessions (%d) sessions; one that ends with its connection is still possible", s.limits().MaxSessions)
		case old == nil:
			s.sessions[key], fresh.holder, c.session = fresh, c, fresh
			s.stats.Sessions.Add(1)
		case old.holder != nil:
			predecessor := old.holder
			s.mu.Unlock()
			if !c.takeOver(predecessor) {
				return because(packets.ErrServerBusy, "this client id's last connection has not ended yet; try again")
			}
			continue
		case clean || old.abandoned.Load():
			absent := old.absent
			s.mu.Unlock()
			s.expire(old, absent)
			continue
		default:
			old.absent.stop()
			old.holder, old.absent, c.session, c.resumed = c, nil, old, true
		}
		s.mu.Unlock()
		return packets.CodeSuccess
	}
}

// takeOver ends a client id's last connection. One that its client has just
// closed is first read to its end, so that its DISCONNECT and last messages
// count: the grace doubles for as long as it is found at work.
func (c *conn) takeOver(predecessor *conn) bool {
	const firstGrace = 10 * time.Millisecond
	lastGrace := min(time.Second, c.server.limits().ConnectTimeout/10) // all graces are at most four times this
	for grace := firstGrace; ; grace *= 2 {
		before := predecessor.reads.Load()
		select {
		case <-predecessor.released:
			return true
		case <-c.loggingIn.Done():
			return false
		case <-time.After(grace):
		}
		if idle := before%2 == 1 && predecessor.reads.Load() == before; (idle || grace > lastGrace) && predecessor.kicked.Load() == nil {
			c.server.log.Info("disconnected a client because another connection took its id", predecessor.describe()...)
			predecessor.kick(packets.ErrSessionTakenOver)
		}
	}
}

// attach starts delivery to a connection that has been sent its CONNACK.
func (s *server) attach(c *conn) {
	if c.session.open(c); c.resumed {
		s.announce(c.session, table.Connected)
	}
}

// release takes the session, if it has one, from a connection that has ended.
func (s *server) release(c *conn) {
	defer close(c.released)
	session := c.session
	if session == nil {
		return
	}
	session.close()
	expiry, will := c.sessionExpiry(), c.will
	if c.leftPolitely {
		will = nil
	}
	if expiry == 0 || session.abandoned.Load() {
		s.end(session, will)
		return
	}
	s.announce(session, table.Offline)
	if will != nil && will.delay == 0 {
		s.publishWill(session, will)
		will = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &absence{will: will}
	session.holder, session.absent = nil, a
	a.expiry = s.after(expiry, func() { s.expire(session, a) })
	if will != nil {
		a.willDelay = s.after(will.delay, func() { s.publishDelayedWill(session, a) })
	}
	session.expireWith(a.expiry)
}

// expire ends a session, unless that absence of its client is over.
func (s *server) expire(session *session, a *absence) {
	s.mu.Lock()
	current := session.absent == a
	var will *will
	if current {
		will = a.will
		s.forget(session)
	}
	s.mu.Unlock()
	if current {
		s.end(session, will)
	}
}

// end removes a session that no connection is using, and publishes its will.
func (s *server) end(session *session, will *will) {
	replyTopics := session.replyTopics()
	for _, sub := range session.subscribed {
		s.subscriptions.remove(sub)
	}
	session.discard()
	s.publishWill(session, will)
	s.waiter.SetPresence(session.requester, table.Gone)
	for _, topic := range replyTopics {
		s.waiter.AudienceChanged(topic)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(session)
}

// forget frees a session's client id. The caller holds the server's lock.
func (s *server) forget(session *session) {
	if s.sessions[session.sessionKey] == session {
		delete(s.sessions, session.sessionKey)
		s.stats.Sessions.Add(-1)
	}
	if session.absent != nil {
		session.absent.stop()
		session.absent = nil
	}
}

// announce tells the waiter that a session's client has left or come back.
func (s *server) announce(session *session, p table.Presence) {
	s.waiter.SetPresence(session.requester, p)
	for _, topic := range session.replyTopics() {
		s.waiter.AudienceChanged(topic)
	}
}

func (s *session) replyTopics() (topics []string) {
	for _, sub := range s.subscribed {
		if sub.hearsReplies {
			topics = append(topics, sub.filter.TopicFilter())
		}
	}
	return topics
}
