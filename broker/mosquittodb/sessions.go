package mosquittodb

import (
	"math"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A keptSession is a client's or a bridge's that is carried over.
type keptSession struct {
	*client
	number   saved.ID
	head     saved.Head
	passedOn []entry // which follow the client's own
}

func (m *move) chooseSessions() {
	taken := map[string]bool{} // by bridges
	for _, c := range m.db.clients {
		owner := m.site.Owner(c.id, c.user, c.port)
		switch {
		case owner.Bridge != "" && !taken[owner.Bridge]:
			taken[owner.Bridge] = true
			m.keep(c, saved.Head{User: session.BridgeUser, ClientID: owner.Bridge, Bridge: true})
		case c.timeLeft(m.now) <= 0:
		case !owner.Known || owner.Bridge != "":
			m.note("left out the sessions of clients that belong to no listed user or bridge", c.id)
		default:
			m.keepFor(c, owner)
		}
	}
}

func (m *move) keepFor(c *client, owner mosquitto.Owner) {
	head := saved.Head{User: owner.User, ClientID: c.id, Expiry: c.timeLeft(m.now), Left: m.store.Now()}
	m.keep(c, head)
	if owner.Unlisted {
		m.note("before the first start, list the common names of these clients under users, or their sessions end",
			c.id)
	}
	if other := m.site.Owner(c.id, "", c.port); c.mayLackUser && other.Known && other.User != owner.User {
		m.note("the file does not show whether these clients logged in, so each has its session both ways, "+
			"and the unused one will expire", c.id)
		head.User = other.User
		m.keep(c, head)
	}
}

func (m *move) keep(c *client, head saved.Head) {
	m.sessions = append(m.sessions, &keptSession{client: c, number: saved.ID(len(m.sessions) + 1), head: head})
}

// timeLeft is how long the session may still last. limits.session_expiry may end it sooner.
func (c *client) timeLeft(now time.Time) time.Duration {
	switch {
	case !c.expires.IsZero():
		return c.expires.Sub(now)
	case c.interval == math.MaxUint32:
		return math.MaxInt64
	}
	return time.Duration(c.interval) * time.Second
}

// offer queues one copy of a message, if the session subscribes to it.
func (s *keptSession) offer(id messageID, c class.Class, m *message) {
	e := entry{message: id, stage: unsent}
	for topics, sub := range s.subscriptions {
		f, _ := class.FromTopicFilter(topics) // one that is none matches nothing
		if f.Matches(c) && (!sub.NoLocal || m.publisher != s.id) {
			e.qos = max(e.qos, min(sub.QoS, m.qos))
			e.retain = e.retain || sub.RetainAsPublished && m.retain
			e.subscriptionIDs = codec.AppendSubscriptionID(e.subscriptionIDs, sub.Identifier)
		}
	}
	if e.qos > 0 {
		s.passedOn = append(s.passedOn, e)
	}
}

func (m *move) carrySessions() {
	var queued []queuedCopy
	for _, s := range m.sessions {
		queued = append(queued, m.planQueue(s)...)
		s.number.SetHead(&m.batch, &s.head)
		if s.head.Bridge {
			continue // the configuration says what it sends, and it has no QoS 2
		}
		m.summary.Sessions++
		for filter, sub := range s.subscriptions {
			s.number.SetSubscription(&m.batch, filter, &sub)
			m.summary.Subscriptions++
		}
		for i, e := range s.entries {
			switch e.stage {
			case unreleased:
				s.number.SetUnreleased(&m.batch, e.packet, true)
			case releasing:
				s.number.SetReleasing(&m.batch, e.packet, new(uint64(i)))
			}
		}
	}
	m.fillQueues(queued)
}
