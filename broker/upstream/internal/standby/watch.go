package standby

import (
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A takeover strands the other waiter's durable waits, so these err on its side.
const (
	callInterval = time.Second
	// answerTimeout is how long a waiter has to answer if it may well be gone: it has
	// said offline, or this process has never heard from it and would strand nothing.
	answerTimeout = 2 * time.Second
	// longestPause is longer than the broker takes to send a silent waiter's will.
	longestPause = mqttconn.DefaultKeepAlive*3/2 + answerTimeout
)

// Watch returns one for a new connection.
func (r *Rivals) Watch() *Watch { return &Watch{Rivals: r} }

// A Watch follows the other waiters of the prefix, on the probe's connection.
type Watch struct {
	*Rivals
	occupied atomic.Bool // the last word was another process's "online"
	news     atomic.Bool // there has been a word since the last look
	claims   atomic.Bool // the last word was that of a standby for this waiter
	foreign  atomic.Bool // the last word named a store that this waiter does not have
	live     bool        // there has been one at all; only Hear touches it
}

// Hear takes a status, or the answer to a call.
func (w *Watch) Hear(m mqttconn.Message) {
	p, rival := w.ReadStatus(m.Payload)
	if w.sharesLease(p) || m.Retain && w.live { // a cluster can hand out an old status late
		return
	}
	claims := rival && w.isDueBack(p)
	w.occupied.Store(rival)
	w.claims.Store(claims)
	w.foreign.Store(p.Store != "" && p.Store != w.Store)
	if m.Retain {
		return
	}
	w.live = true
	w.news.Store(true)
	if rival && !claims {
		w.Note(p.Instance)
		if !w.Leased { // which has records of its own to serve from
			w.first.Store(&p.Store)
		}
		if !w.standby.Swap(true) {
			w.Log.Error(ErrRival.Error(), "prefix", w.Prefix, "instance", p.Instance)
		}
	}
}

// HearsRival reports whether another waiter has said online since the last look.
func (w *Watch) HearsRival() bool { return w.news.Load() && w.occupied.Load() }

func (w *Watch) call() []byte {
	if w.claims.Load() {
		return []byte(w.Name + claimSuffix)
	}
	return []byte(w.Name)
}

// patience returns how much silence shows that the prefix is free.
func (w *Watch) patience() time.Duration {
	switch occupied, standby := w.occupied.Load(), w.standby.Load(); {
	case occupied && (standby || w.foreign.Load()): // it may only be paused
		return longestPause
	case occupied || standby: // a status outlives a waiter that went down with its broker
		return answerTimeout
	default:
		return 0
	}
}

// AwaitFreePrefix stands by for as long as another waiter serves the prefix. It
// counts the calls that the broker has carried rather than read the clock, so
// that a pause of the broker, or of this process, is nobody's silence.
func (w *Watch) AwaitFreePrefix(c *loopback.Conn) error {
	var grace, silence time.Duration
	if w.standby.Load() { // it has lost the broker, and so may the other have
		grace = w.Comeback
	}
	for ; grace > 0 || silence < w.patience(); grace -= callInterval {
		c.Publish(CallTopic(w.Prefix), 0, false, w.call())
		select {
		case <-time.After(callInterval):
		case <-c.Context().Done():
			return c.Err()
		}
		if err := c.RoundTrip(); err != nil {
			return err
		}
		silence += callInterval
		if w.news.Swap(false) {
			silence = 0
		}
	}
	return c.Err()
}
