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
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Settings are what a waiter needs of the configuration.
type Settings struct {
	Prefix         wire.Prefix
	DataDir        string        // empty for no durable waits
	DefaultTimeout time.Duration // 0 for none
	ResultTTL      time.Duration
	Limits         limits.Limits
	Access         *access.Policy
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
	store    *store.Store // nil without data_dir

	mu        sync.Mutex
	table     *table.Table
	timer     *time.Timer
	timerAt   time.Duration // 0 when the timer is not set
	suspended bool
	releases  map[*table.Wait]func() // of subscriptions upstream
	saving    map[wire.Key]bool      // durable requests on their way to disk
	queued    int                    // requests that are waiting for the disk

	// sending is taken before mu is released, which keeps replies in order while
	// the next caller already works on the table.
	sending   sync.Mutex
	sent      []table.Event
	listeners map[string][]*listener // changed under both locks
	history   history
}

// New returns a waiter that sends through broker, a [link.Embedded] or a
// [link.Remote]. Without a disk it has no durable waits.
func New(settings *Settings, broker link.Broker, disk *store.Store, counters *stats.Stats, log *slog.Logger) *Waiter {
	zero := time.Now()
	w := &Waiter{
		log: log, stats: counters, broker: broker, now: func() time.Duration { return time.Since(zero) },
		releases: map[*table.Wait]func(){}, saving: map[wire.Key]bool{},
		listeners: map[string][]*listener{},
	}
	w.settings.Store(settings)
	w.embedded, _ = broker.(link.Embedded)
	w.remote, _ = broker.(link.Remote)
	w.table = table.New(world{w}, settings.forTable())
	if disk != nil {
		w.store, w.now = disk, disk.Now
	}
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
func (w *Waiter) Size() table.Size {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table.Size()
}

// Reload applies new settings, whose prefix and data_dir must be as before.
// Waits go on, except those of a user who is no longer listed.
func (w *Waiter) Reload(settings *Settings) {
	now := w.lock()
	w.settings.Store(settings)
	w.table.Settings = settings.forTable()
	w.table.Each(func(wait *table.Wait) {
		if !settings.Access.Admits(wait.User()) {
			w.table.End(now, wait, rejection(errNoSuchUser))
		}
	})
	w.unlock()
	w.broker.Flush()
}

// Suspend says that messages may be missed, because the service is stopping or
// has lost its broker. Until Resume, every wait is interrupted, except that
// durable ones go on and will report a gap.
func (w *Waiter) Suspend() {
	now := w.lock()
	w.suspended = true
	w.table.Interrupt(now)
	w.unlock()
	w.broker.Flush()
}

// Close stops the timer. Nothing may be handed to the waiter during or after the call.
func (w *Waiter) Close() {
	w.lock()
	w.timerAt = -1 // earlier than any deadline, so that it is never set again
	if w.timer != nil {
		w.timer.Stop()
	}
	w.sending.Lock() // a last expiry may still be sending
	w.mu.Unlock()
	w.sending.Unlock()
}

// Offer gives a plain publish to the waits. Its one class must be a message's.
// Nothing of m is kept.
func (w *Waiter) Offer(m wire.Message) link.Receipt {
	matched, commit := w.offer(m)
	receipt := receiptFor(commit)
	receipt.Matched = matched
	return receipt
}

func (w *Waiter) offer(m wire.Message) (matched int, commit *store.Commit) {
	w.stats.Messages.Add(1)
	matched = w.table.Offer(w.lock(), m)
	return matched, w.unlock()
}

func receiptFor(commit *store.Commit) link.Receipt {
	if commit == nil {
		return link.Receipt{}
	}
	return link.Receipt{Stored: commit.Wait}
}

// world answers the table's questions. Its methods run under mu.
type world struct{ *Waiter }

func (w world) MayReceive(user string, c class.Class) bool {
	return w.Settings().Access.Rights(user).MayReceive(c)
}

func (w world) Audience(topic string) table.Presence {
	switch {
	case len(w.listeners[topic]) > 0:
		return table.Connected
	case w.embedded != nil:
		return w.embedded.Audience(topic)
	default:
		return table.Gone
	}
}
