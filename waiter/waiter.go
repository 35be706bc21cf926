// Package waiter takes requests and messages in, and sends replies out. It knows
// no MQTT library: packages broker and broker/upstream connect it to one.
//
// A Waiter is safe for concurrent use. Requests and messages take effect in the
// order in which their calls take one lock. Replies are sent in that same order
// after it is released, except that a durable wait's follow its writes to disk.
// A pending wait has no goroutine, and one timer serves all deadlines.
//
// This package is for this module's own use, and may change in any release.
// Programs wait with package waiter/client, and embed the service with broker.
package waiter

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/inspect"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
	"github.com/attesa-mqtt/attesa/waiter/internal/topics"
)

// Settings are what a waiter needs of the configuration.
type Settings struct {
	Prefix         wire.Prefix
	DefaultTimeout time.Duration // 0 for none
	ResultTTL      time.Duration
	Limits         limits.Limits
	Access         *access.Policy
	Certificates   func() []wire.Certificate // may be nil
}

// A Waiter holds the waits of one broker.
type Waiter struct {
	settings atomic.Pointer[Settings]
	log      *slog.Logger
	stats    *stats.Stats
	now      func() time.Duration

	broker   link.Broker
	embedded link.Embedded // one of these two is the broker
	remote   link.Remote
	catching link.CatchingUp // the broker, if it can
	store    *store.Store    // nil without data_dir

	occupied atomic.Bool // false while no message can matter; set before a wait is confirmed

	mu          sync.Mutex
	table       *table.Table
	holds       holds
	timer       *time.Timer
	timerAt     time.Duration // 0 when the timer is not set
	graceEnd    time.Duration // after a stall, until when no clock runs out
	suspended   bool
	releases    map[*table.Wait]func()    // of subscriptions upstream
	unconfirmed map[*table.Wait]*outgoing // messages that wait for those
	saving      map[wire.Key]bool         // durable requests on their way to disk
	queued      int                       // requests that are waiting for the disk
	catchUp     *time.Duration            // when the broker was asked to catch up, until it has
	hearings    []*Hearing                // one for each bridge
	workedOff   *sync.Cond                // a backlog has been

	closing   chan struct{}
	workers   sync.WaitGroup // one for each backlog, lookup and read of jobs
	lookingUp sync.Mutex     // held by the lookup whose turn it is, which takes mu within it

	// sending is taken before mu is released, which keeps replies in order while
	// the next caller already works on the table.
	sending   sync.Mutex
	sent      []table.Event
	read      readOutcomes
	stored    link.Receipt           // of the event that is being sent
	listeners map[string][]*listener // changed under both locks

	history inspect.History
	topics  *topics.Log
}

// New returns a waiter that sends through broker, a [link.Embedded] or a
// [link.Remote]. Without a disk it has no durable waits.
func New(settings *Settings, broker link.Broker, disk *store.Store, counters *stats.Stats, log *slog.Logger) *Waiter {
	zero := time.Now()
	w := &Waiter{
		log: log, stats: counters, broker: broker, now: func() time.Duration { return time.Since(zero) },
		releases: map[*table.Wait]func(){}, saving: map[wire.Key]bool{},
		listeners: map[string][]*listener{}, closing: make(chan struct{}),
	}
	w.unconfirmed = map[*table.Wait]*outgoing{}
	w.workedOff = sync.NewCond(&w.mu)
	w.settings.Store(settings)
	w.embedded, _ = broker.(link.Embedded)
	w.remote, _ = broker.(link.Remote)
	w.catching, _ = broker.(link.CatchingUp)
	w.table = table.New(world{w}, settings.forTable())
	if w.catching != nil {
		w.table.HoldClocks(0)
	}
	if disk != nil {
		w.store, w.now = disk, disk.Now
	}
	w.initHolds()
	w.topics = topics.New(settings.Limits.MaxTopics)
	w.table.Site = inspected{w}.NewSite()
	return w
}

func (s *Settings) forTable() table.Settings {
	return table.Settings{Limits: &s.Limits, ResultTTL: s.ResultTTL}
}

func (s *Settings) parser() wire.Parser { return wire.Parser{Prefix: s.Prefix, Limits: &s.Limits} }

// Settings returns the settings in force. The caller must not change them.
func (w *Waiter) Settings() *Settings { return w.settings.Load() }

// Store returns the store in data_dir, or nil if there is none.
func (w *Waiter) Store() *store.Store { return w.store }

// Stats returns the counters that the waiter shares with its broker.
func (w *Waiter) Stats() *stats.Stats { return w.stats }

// Size counts the waits.
func (w *Waiter) Size() stats.Size {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := w.table.Size()
	w.addHoldSizes(&size)
	return size
}

// Reload applies new settings, whose prefix and data_dir must be as before.
// Waits go on, except those that depend on a grant which is gone. Nothing is
// left of a user who is no longer listed.
func (w *Waiter) Reload(settings *Settings) {
	now := w.lock()
	w.table.Expire(now)
	w.settings.Store(settings)
	w.table.Settings = settings.forTable()
	for slot := range w.table.Slots() {
		if wait := w.table.At(slot); wait != nil {
			w.reauthorize(now, wait)
		}
	}
	w.table.Regrant(now)
	w.reviewHolds(now)
	w.unlockAndDeliver()
	w.forgetRemovedUsers()
	w.topics.SetLimit(settings.Limits.MaxTopics)
	w.broker.Flush()
}

// Suspend says that messages may be missed, because the service is stopping or
// has lost its broker. Until Resume, every wait is interrupted, except that
// durable ones go on and will report a gap.
func (w *Waiter) Suspend() {
	now := w.lock()
	w.suspended, w.catchUp = true, nil
	w.table.Interrupt(now)
	w.unlockAndDeliver()
	w.broker.Flush()
}

// Close stops the timer. Nothing may be handed to the waiter during or after the call.
func (w *Waiter) Close() {
	w.lock()
	if w.timerAt >= 0 {
		close(w.closing)
	}
	w.timerAt = -1 // earlier than any deadline, so that it is never set again
	if w.timer != nil {
		w.timer.Stop()
	}
	w.sending.Lock() // a last expiry may still be sending
	w.mu.Unlock()
	w.sending.Unlock()
	w.workers.Wait()
}

// world answers the table's questions. Its methods run under mu.
type world struct{ *Waiter }

func (w world) Grants(user, clientID string) match.Grants {
	return w.Settings().Access.Rights(user).For(clientID)
}

func (w world) ReceivesAll(user string, f class.Filter) bool {
	return w.Settings().Access.Rights(user).MayReceiveAll(f)
}

func (w world) Audience(topic, user string) link.Presence {
	switch {
	case len(w.listeners[topic]) > 0:
		return link.Connected
	case w.embedded != nil:
		return w.embedded.Audience(topic, user)
	default:
		return link.Gone
	}
}
