package upstream

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// What may be sent and not yet acknowledged.
const (
	maxInFlight      = 1024
	maxBytesInFlight = 4 << 20
)

var errOverflow = errors.New("replies that the broker has not taken fill limits.max_queued_bytes")

// queue sends a reply or a copy, on this connection or the next.
func (r *remote) queue(next letter) link.SendResult {
	l := r.limits()
	if next.after == nil {
		next.after = r.term.writeBefore("")
	}
	switch queued, ok := r.outbox.push(next, l.MaxQueuedBytes); {
	case !ok:
		r.stats.Drops[stats.Unreachable].Add(1)
		r.log.Warn("dropped a reply or copy, because limits.max_queued_bytes is reached", "topic", next.topic)
		if s := r.online.Load(); s != nil {
			s.Fail(errOverflow) // the new instance tells its requester not to wait for it
		}
		return link.Behind
	case queued > min(l.MaxQueuedBytesPerClient, l.MaxQueuedBytes/2):
		return link.Behind
	default:
		return link.Queued
	}
}

// review returns what may be sent of a letter by the grants of this moment, if anything.
func (r *remote) review(l *letter) (_ wire.Payload, ok bool) {
	allowed := r.waiter.Settings().Access.Rights(l.user).MayRead(l.sources)
	if l.orphan { // a later user of that name gets nothing of it
		allowed = l.sources.All(func(class.Class) bool { return false })
	}
	if allowed {
		return l.payload, true
	}
	r.stats.Drops[stats.GrantWithdrawn].Add(1)
	r.log.Warn("withheld a queued message that its user may no longer receive", "user", l.user, "topic", l.topic)
	return l.sources.Withhold(l.payload, r.room(l.topic))
}

// An outbox keeps replies and copies, in order, until the broker has taken them.
type outbox struct {
	wake  queue.Signal // there may be something to take
	total *atomic.Int64

	mu            sync.Mutex
	letters       *queue.Queue[*letter]
	inFlight      int // the first letters
	bytesInFlight int
}

func newOutbox(total *atomic.Int64) *outbox {
	letters := queue.New[*letter](queue.NoLimit) // push has the limit, which can be reloaded
	return &outbox{wake: letters.Added(), total: total, letters: letters}
}

type letter struct {
	topic    string
	payload  wire.Payload
	user     string        // of a reply
	sources  wire.Sources  // likewise
	command  *command      // if a request published it
	after    *store.Commit // under a lease, a write that must have succeeded first
	cost     int64
	orphan   bool // its user has been removed
	suspect  bool // a connection has ended on it
	recalled bool // the lease under which it was published has run out
}

// push returns how much is queued, and whether that includes this letter.
func (o *outbox) push(l letter, limit limits.Bytes) (limits.Bytes, bool) {
	l.cost = l.size()
	o.mu.Lock()
	defer o.mu.Unlock()
	if last, ok := o.letters.At(o.letters.Len() - 1); ok && same(last.payload.Shared, l.payload.Shared) {
		l.cost -= int64(len(l.payload.Shared)) // one value for many waits is in memory once
	}
	if o.total.Load()+l.cost > int64(limit) {
		return limit, false
	}
	o.letters.Force(&l, 1)
	return limits.Bytes(o.total.Add(l.cost)), true
}

// pushAll queues all of the letters, or reports that there is no room.
func (o *outbox) pushAll(letters []letter, limit limits.Bytes) bool {
	var cost int64
	for i := range letters {
		letters[i].cost = letters[i].size()
		cost += letters[i].cost
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.total.Load()+cost > int64(limit) {
		return false
	}
	for i := range letters {
		o.letters.Force(&letters[i], 1)
	}
	o.total.Add(cost)
	return true
}

func (l *letter) size() int64 {
	const overhead = 160
	return int64(overhead + len(l.topic) + len(l.sources) + l.payload.Len())
}

func same(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

// take returns the next letter to send, if there is one and room for it.
func (o *outbox) take() (letter, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l, ok := o.letters.At(o.inFlight)
	if !ok || o.inFlight == maxInFlight || o.bytesInFlight >= maxBytesInFlight {
		return letter{}, false
	}
	o.inFlight++
	o.bytesInFlight += l.payload.Len()
	return *l, true
}

// settle forgets the oldest letter that was taken.
func (o *outbox) settle() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inFlight--
	o.bytesInFlight -= o.pop().payload.Len()
	o.wake.Raise()
}

func (o *outbox) pop() *letter {
	l, _ := o.letters.TryTake()
	o.total.Add(-l.cost)
	if l.command != nil && l.command.settled != nil {
		l.command.settled()
	}
	return l
}

// rewind has the unacknowledged letters sent again. It gives up on the first if
// two connections have now ended there, since the broker may hang up on it for ever.
func (o *outbox) rewind() (topic string, dropped bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inFlight > 0 {
		first, _ := o.letters.At(0)
		topic = first.topic
		dropped = first.suspect
		first.suspect = true
		if dropped {
			o.pop()
		}
	}
	o.inFlight, o.bytesInFlight = 0, 0
	return topic, dropped
}

// orphanUnless marks the replies of the users who are not listed.
func (o *outbox) orphanUnless(listed func(user string) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range o.letters.Len() {
		l, _ := o.letters.At(i)
		l.orphan = l.orphan || !listed(l.user)
	}
}

func (o *outbox) len() int { return o.letters.Len() }

// discard empties the outbox, and returns how many letters it had.
func (o *outbox) discard() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := len(o.letters.TakeAll())
	o.total.Store(0)
	return n
}
