package outbox

// This file sends retained messages at their reader's pace. What is left of a replay
// has one place in the queue, so later messages still follow it, and it is fetched
// a little at a time once that place is first.

import (
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

// replayAtOnce is how much a queue may hold before the rest of a replay is left for later.
const replayAtOnce = 16 * limits.KiB

// A Replay visits its next messages until visit returns false, and reports whether
// it may have more. It is called with no lock held, and never twice at once.
type Replay func(visit func(*route.Message, route.Envelope) bool) (more bool)

// replays are those that have a place in the queue, in order.
type replays struct {
	rest     []Replay
	fetching bool
}

// replayPlace is the message of such a place, which costs as much as an empty one.
var replayPlace = new(route.Message).Keep()

// TakesReplay reports whether a retained message may be queued at once.
func (o *Outbox) TakesReplay() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.replays == nil && o.size.bytes < min(replayAtOnce, o.pool.readAhead())
}

// ReplayLater queues the rest of a replay. None of its messages may be one that the outbox stores.
func (o *Outbox) ReplayLater(rest Replay) {
	o.mu.Lock()
	if o.abandoned.Load() {
		o.mu.Unlock()
		return
	}
	if o.replays == nil {
		o.replays = new(replays)
	}
	o.replays.rest = append(o.replays.rest, rest)
	o.addUnstored(delivery{message: replayPlace})
	o.pump()
	size, endable := o.size.bytes, o.endable()
	o.mu.Unlock()
	o.checkSize(size, endable)
}

// fetchReplay puts the first replay's next messages before its place, which is first
// in the queue. The retained messages' lock comes before the outbox's, so it takes a goroutine.
func (o *Outbox) fetchReplay() {
	r := o.replays
	if r.fetching {
		return
	}
	r.fetching = true
	next := r.rest[0]
	o.pool.working.Go(func() {
		var batch []delivery
		room := o.pool.readAhead()
		more := next(func(m *route.Message, e route.Envelope) bool {
			batch = append(batch, delivery{message: m, envelope: e})
			room -= perDelivery + m.Size()
			return room > 0
		})
		o.takeReplayed(batch, more)
		o.pool.Flush()
	})
}

func (o *Outbox) takeReplayed(batch []delivery, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.abandoned.Load() {
		return
	}
	queue := &o.waiting
	isPlace := func(d delivery) bool { return d.message == replayPlace }
	if !slices.ContainsFunc(o.waiting, isPlace) { // the session has gone offline
		queue = &o.disk.later
	}
	at := slices.IndexFunc(*queue, isPlace)
	for i := range batch {
		batch[i].index = (*queue)[at].index
		o.charge(&batch[i], 1)
	}
	r, end := o.replays, at
	r.fetching = false
	if !more {
		o.charge(&(*queue)[at], -1)
		end++
		r.rest = slices.Delete(r.rest, 0, 1)
	}
	if len(r.rest) == 0 {
		o.replays = nil
	}
	*queue = slices.Replace(*queue, at, end, batch...)
	o.pump()
	o.progress()
}
