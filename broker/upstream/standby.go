package upstream

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A takeover strands the other waiter's durable waits, so these err on its side.
const (
	callInterval = time.Second
	// rollCall is how long a waiter has to answer if it may well be gone: it has
	// said offline, or this process has never heard from it.
	rollCall = 2 * time.Second
	// longestPause is longer than the broker takes to send a silent waiter's will.
	longestPause = mqttconn.DefaultKeepAlive*3/2 + rollCall
)

// comeback is how long a waiter may need to find a broker that has returned.
func (r *remote) comeback() time.Duration {
	return time.Duration(len(r.upstream.URLs)+1) * maxBackoff
}

// A rivalWatch follows the other waiters of the prefix, on the probe's connection.
type rivalWatch struct {
	*remote
	occupied atomic.Bool // the last word was another process's "online"
	news     atomic.Bool // there has been a word since the last look
	live     bool        // there has been one at all; only hear touches it
}

// hear takes a status, or the answer to a call.
func (w *rivalWatch) hear(m mqttconn.Message) {
	if m.Retain && w.live { // a cluster can hand out an old status late
		return
	}
	p, rival := w.readStatus(m.Payload)
	w.occupied.Store(rival)
	if m.Retain {
		return
	}
	w.live = true
	w.news.Store(true)
	if rival {
		w.meet(p.Instance)
		if !w.standby.Swap(true) {
			w.log.Error(errRival.Error(), "prefix", w.prefix, "instance", p.Instance)
		}
	}
}

// hearsRival reports whether another waiter has said online since the last look.
func (w *rivalWatch) hearsRival() bool { return w.news.Load() && w.occupied.Load() }

// patience returns how much silence shows that the prefix is free.
func (w *rivalWatch) patience() time.Duration {
	switch occupied, standby := w.occupied.Load(), w.standby.Load(); {
	case occupied && standby:
		return longestPause
	case occupied || standby: // a status outlives a waiter that went down with its broker
		return rollCall
	default:
		return 0
	}
}

// awaitVacancy stands by for as long as another waiter serves the prefix. It
// counts the calls that the broker has carried rather than read the clock, so
// that a pause of the broker, or of this process, is nobody's silence.
func (w *rivalWatch) awaitVacancy(c *conn) error {
	var grace, silence time.Duration
	if w.standby.Load() { // it has lost the broker, and so may the other have
		grace = w.comeback()
	}
	for ; grace > 0 || silence < w.patience(); grace -= callInterval {
		c.Publish(loopTopic(w.prefix, callLevel), 0, false, []byte(w.name))
		select {
		case <-time.After(callInterval):
		case <-c.Context().Done():
			return c.Err()
		}
		if err := c.roundTrip(c.markTopic()); err != nil {
			return err
		}
		silence += callInterval
		if w.news.Swap(false) {
			silence = 0
		}
	}
	return c.Err()
}

// hearCall has the session answer a waiter that asks whether the prefix is free.
func (s *session) hearCall(caller []byte) {
	if s.meet(string(caller)) {
		s.log.Warn("another waiter was started on this prefix, and stands by", "prefix", s.prefix)
	}
	s.called.raise()
}

// maxRivals is how many other processes are remembered.
const maxRivals = 64

// rivals are the names of the other processes that were last seen on the prefix.
type rivals struct {
	sync.Mutex
	names []string
}

// meet counts the process that an instance belongs to, and reports whether it is new.
func (r *remote) meet(instance string) bool {
	name := strings.Clone(instance[:min(len(instance), nameLength)])
	r.rivals.Lock()
	defer r.rivals.Unlock()
	if name == r.name || slices.Contains(r.rivals.names, name) {
		return false
	}
	r.rivals.names = append(r.rivals.names, name)
	if len(r.rivals.names) > maxRivals {
		r.rivals.names = r.rivals.names[1:]
	}
	r.stats.Rivals.Add(1)
	return true
}
