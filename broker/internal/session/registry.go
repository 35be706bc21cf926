package session

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/base/latest"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Registry holds the sessions and the connections. A session passes from one
// connection to the next only when the first has let go of it.
type Registry struct {
	Subscriptions route.Subscriptions[*Session]

	host       Host
	pool       *outbox.Pool
	arriving   arrivals
	connecting arrivals      // CONNECTs
	charged    limits.Budget // to limits.max_session_bytes
	unread     limits.Budget // by connections that are not read from
	unanswered atomic.Int64  // bytes of requests whose answers are queued
	wills      Connection    // has only a queue, for the answers to wills
	timers     sync.WaitGroup

	mu       sync.Mutex
	sessions map[Key]*Session
	conns    map[*Connection]struct{}
	lastID   saved.ID
	stopping bool

	roll       roll
	departures latest.Map[Key, *wire.Departure] // of clients whose sessions have ended
}

// NewRegistry returns one with no sessions.
func NewRegistry(host Host, pool *outbox.Pool) *Registry {
	r := &Registry{host: host, pool: pool, sessions: map[Key]*Session{}, conns: map[*Connection]struct{}{}}
	r.wills.registry = r
	return r
}

// Sessions returns all of them.
func (r *Registry) Sessions() []*Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*Session, 0, len(r.sessions)), maps.Values(r.sessions))
}

// Connections returns all of them, logged in or not.
func (r *Registry) Connections() []*Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.conns))
}

// newSession returns one that is not yet registered. It is stored if it has a queue.
func (r *Registry) newSession(k Key, id saved.ID, queue *store.Queue) *Session {
	s := &Session{Key: k, registry: r, id: id, since: time.Now()}
	r.pool.Init(&s.Outbox, s, k.User == BridgeUser)
	var waits link.Ledger
	if queue != nil {
		s.Outbox.Store(id, queue)
		waits = ledger{r, id}
	}
	s.Requester = r.host.NewRequester(k, waits)
	return s
}

// create is newSession with the next number. One that lasts is stored, if there is a store.
func (r *Registry) create(k Key, lasts bool) *Session {
	r.mu.Lock()
	r.lastID++
	id := r.lastID
	r.mu.Unlock()
	var queue *store.Queue
	if lasts && r.pool.Store != nil {
		queue = r.pool.Store.NewQueue(store.QueueID(id))
	}
	return r.newSession(k, id, queue)
}

// register adds a session whose key is free. The caller holds the lock.
func (r *Registry) register(s *Session) {
	r.setCharge(&s.filterCharge, s.filterCharge.size+filterSize(s.ClientID))
	r.sessions[s.Key] = s
	r.roll.add(s)
	s.left, _ = r.departures.Get(s.Key)
	r.pool.Stats.Sessions.Add(1)
}

// claim makes c the holder of a session: with clean, of a new one.
func (r *Registry) claim(c *Connection, k Key, clean bool) (resumed bool, refusal packets.Code) {
	var fresh *Session
	for limit := r.pool.Limits().MaxSessions; ; {
		r.mu.Lock()
		old := r.sessions[k]
		switch {
		case old == nil && len(r.sessions) >= limit && c.expiry > 0:
			r.mu.Unlock()
			return false, Because(packets.ErrQuotaExceeded, "the broker already has limits.max_sessions "+
				"(%d) sessions; one that ends with its connection is still possible", limit)
		case old == nil && !r.hasRoomForID(k.ClientID):
			r.mu.Unlock()
			return false, r.noRoomFor("so long a client id")
		case old == nil && fresh == nil:
			r.mu.Unlock()
			fresh = r.create(k, c.expiry > 0)
		case old == nil:
			r.register(fresh)
			fresh.holder, c.session = c, fresh
			r.mu.Unlock()
			return false, packets.CodeSuccess
		case old.holder != nil:
			predecessor := old.holder
			r.mu.Unlock()
			if !c.takeOver(predecessor) {
				return false, Because(packets.ErrServerBusy,
					"this client id's last connection has not ended yet; try again")
			}
		case clean || old.ending():
			absent := old.absent
			c.endedStored = c.endedStored || old.Outbox.Stored()
			r.mu.Unlock()
			r.expire(old, absent)
		default:
			r.stopAbsence(old.absent)
			c.storedWill = old.absent.will != nil
			old.holder, c.session = c, old
			old.absent, old.since = nil, time.Now()
			r.mu.Unlock()
			return true, packets.CodeSuccess
		}
	}
}

// takeOver ends a client id's last connection. One that its client has just
// closed is first read to its end, so that its DISCONNECT and last messages
// count: the grace doubles for as long as it is found at work.
func (c *Connection) takeOver(predecessor *Connection) bool {
	const firstGrace = 10 * time.Millisecond
	lastGrace := min(time.Second, c.limits().ConnectTimeout/10) // all graces are at most four times this
	for grace := firstGrace; ; grace *= 2 {
		select {
		case <-predecessor.released:
			return true
		case <-c.kicked:
			return false
		case <-time.After(grace):
		}
		if (predecessor.link.Idle() >= grace || grace > lastGrace) && predecessor.reason.Load() == nil {
			c.registry.pool.Log.Info("disconnected a client because another connection took its id",
				predecessor.Describe()...)
			predecessor.Kick(packets.ErrSessionTakenOver)
		}
	}
}

// after calls f on a goroutine that Close waits for, unless the broker is stopping by then.
func (r *Registry) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.stopping {
			r.timers.Go(func() { f(); r.pool.Flush() })
		}
	})
}

// Stop says that the service is stopping. No connection is accepted, and no session expires.
func (r *Registry) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopping = true
}

// Close ends the sessions that are not stored. Every connection must be closed.
func (r *Registry) Close() {
	r.timers.Wait()
	for _, s := range r.Sessions() {
		if !s.Outbox.Stored() {
			r.expire(s, s.absent)
		} else {
			r.stopAbsence(s.absent)
		}
	}
	r.wills.acks.awaitAll() // for those that were still delayed
	r.pool.Wait()
}
