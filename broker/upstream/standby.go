package upstream

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// A takeover strands the other waiter's durable waits, so these err on its side.
const (
	callInterval = time.Second
	// rollCall is how long a waiter has to answer if it may well be gone: it has
	// said offline, or this process has never heard from it.
	rollCall = 2 * time.Second
	// longestPause is longer than the broker takes to send a silent waiter's will.
	longestPause = keepAlive*3/2 + rollCall
)

// comeback is how long a waiter may need to find a broker that has returned.
func (r *remote) comeback() time.Duration {
	return time.Duration(len(r.upstream.URLs)+1) * maxBackoff
}

// A lookout follows the other waiters of the prefix, on a scout's connection.
type lookout struct {
	*remote
	occupied atomic.Bool // the last word was another process's "online"
	news     atomic.Bool // there has been a word since the last look
	live     bool        // there has been one at all; only hear touches it
}

// hear takes a status, or the answer to a call.
func (l *lookout) hear(m mqtt.Message) {
	if m.Retained() && l.live { // a cluster can hand out an old status late
		return
	}
	p, rival := l.readStatus(m.Payload())
	if l.occupied.Store(rival); m.Retained() {
		return
	}
	l.live = true
	if l.news.Store(true); rival {
		l.meet(p.Instance)
		if !l.standby.Swap(true) {
			l.log.Error(errRival.Error(), "prefix", l.prefix, "instance", p.Instance)
		}
	}
}

// hearsRival reports whether another waiter has said online since the last look.
func (l *lookout) hearsRival() bool { return l.news.Load() && l.occupied.Load() }

// patience returns how much silence shows that the prefix is free.
func (l *lookout) patience() time.Duration {
	switch occupied, standby := l.occupied.Load(), l.standby.Load(); {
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
func (l *lookout) awaitVacancy(c *conn) error {
	var grace, silence time.Duration
	if l.standby.Load() { // it has lost the broker, and so may the other have
		grace = l.comeback()
	}
	for ; grace > 0 || silence < l.patience(); grace -= callInterval {
		c.startPublish(loopTopic(l.prefix, callLevel), 0, false, []byte(l.name))
		select {
		case <-time.After(callInterval):
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
		if err := c.roundTrip(c.markTopic()); err != nil {
			return err
		}
		if silence += callInterval; l.news.Swap(false) {
			silence = 0
		}
	}
	return context.Cause(c.ctx)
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
	if r.rivals.names = append(r.rivals.names, name); len(r.rivals.names) > maxRivals {
		r.rivals.names = r.rivals.names[1:]
	}
	r.stats.Rivals.Add(1)
	return true
}
