package outbox

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// perDelivery is about what a queued message takes beside its text.
	perDelivery = 256
	// largeValue is the size from which a value that many deliveries share counts once.
	largeValue = 128

	perClientLimit = "limits.max_queued_bytes_per_client"
	totalLimit     = "limits.max_queued_bytes"
)

// A value is a payload's memory.
type value struct {
	start *byte
	size  limits.Bytes
}

// values counts the references to large values.
type values map[value]int

// refer adds or removes a reference, and returns the change in bytes.
func (vs *values) refer(v value, change int) limits.Bytes {
	if *vs == nil {
		*vs = values{}
	}
	before := (*vs)[v]
	if before+change == 0 {
		delete(*vs, v)
		return -v.size
	}
	(*vs)[v] = before + change
	if before == 0 {
		return v.size
	}
	return 0
}

// A tally is the memory that one outbox holds.
type tally struct {
	bytes limits.Bytes
	large values
}

// A sharedTally is that of many, each of which refers to a large value once.
type sharedTally struct {
	bytes atomic.Int64
	mu    sync.Mutex
	large values
}

func (t *sharedTally) load() limits.Bytes { return limits.Bytes(t.bytes.Load()) }

func (t *sharedTally) refer(v value, change int) limits.Bytes {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.large.refer(v, change)
}

func (o *Outbox) sharedTally() *sharedTally {
	if o.output == nil {
		return &o.pool.offline
	}
	return &o.pool.online
}

// charge accounts for one delivery more, or with -1 one less. The caller holds the outbox.
func (o *Outbox) charge(d *delivery, change int) {
	if d.message == nil {
		return
	}
	shared := o.sharedTally()
	size := perDelivery + d.message.Size() + limits.Bytes(len(d.envelope.SubscriptionIDs))
	var own, all limits.Bytes
	if payload := d.message.Payload.Shared; len(payload) >= largeValue {
		v := value{&payload[0], limits.Bytes(len(payload))}
		size -= v.size
		own = o.size.large.refer(v, change)
		if own != 0 {
			all = shared.refer(v, change)
		}
	}
	size *= limits.Bytes(change)
	o.size.bytes += own + size
	shared.bytes.Add(int64(all + size))
	o.pool.Stats.QueuedBytes.Add(int64(all + size))
}

// chargeAll is charge for all that the outbox holds, as it goes online or offline.
func (o *Outbox) chargeAll(change int) {
	shared := o.sharedTally()
	small := o.size.bytes
	all := limits.Bytes(0)
	for v := range o.size.large {
		small -= v.size
		all += shared.refer(v, change)
	}
	all += small * limits.Bytes(change)
	shared.bytes.Add(int64(all))
	o.pool.Stats.QueuedBytes.Add(int64(all))
}

// endable reports whether passing a limit ends the session, which tells its
// client of the loss. Any other keeps what it has, and takes no more.
func (o *Outbox) endable() bool {
	if o.catchingUp && o.size.bytes < o.pool.Limits().MaxQueuedBytesPerClient/8 {
		o.catchingUp = false
	}
	return o.output != nil && !o.catchingUp && !o.bridge && o.disk == nil
}

// fullAt names the limit that keeps m out of a session that is not endable.
// Replies have room beyond it, since their waits were accepted.
func (o *Outbox) fullAt(m *route.Message) string {
	if o.endable() {
		return ""
	}
	l, size := o.pool.Limits(), perDelivery+m.Size()
	own, all := l.MaxQueuedBytesPerClient, l.MaxQueuedBytes
	if o.output == nil || o.bridge {
		all /= 2
	}
	if m.Reply {
		size, own, all = perDelivery, roomForReplies(own, l), roomForReplies(all, l)
	}
	switch {
	case o.size.bytes+size > own:
		return perClientLimit
	case o.sharedTally().load()+size > all:
		return totalLimit
	}
	return ""
}

// roomForReplies raises a limit by what one client's waits can come to.
func roomForReplies(limit limits.Bytes, l *limits.Limits) limits.Bytes {
	return limit + max(limit/2, l.MaxPacketSize) + limits.Bytes(l.MaxWaitsPerClient)*perDelivery
}

// checkSize applies the limits after an outbox has grown to size.
func (o *Outbox) checkSize(size limits.Bytes, endable bool) link.SendResult {
	p, l := o.pool, o.pool.Limits()
	if endable && size > l.MaxQueuedBytesPerClient {
		o.overflow(perClientLimit)
	}
	if p.online.load() > l.MaxQueuedBytes {
		p.shed(l.MaxQueuedBytes / 8 * 7) // so that the next message does not need it again
	}
	if size > l.MaxQueuedBytesPerClient/2 || o.abandoned.Load() ||
		!o.online.Load() && p.offline.load() > l.MaxQueuedBytes/2 {
		return link.Behind
	}
	return link.Queued
}

// shed cuts off the connected clients that are furthest behind, until the rest hold at most goal.
func (p *Pool) shed(goal limits.Bytes) {
	p.mu.Lock()
	connected := slices.Collect(maps.Keys(p.connected))
	p.mu.Unlock()

	sizes, excess := map[*Outbox]limits.Bytes{}, p.online.load()-goal
	for _, o := range connected {
		o.mu.Lock()
		if o.size.bytes > 0 && o.output != nil {
			sizes[o] = o.size.bytes
		}
		o.mu.Unlock()
	}
	for _, o := range slices.SortedFunc(maps.Keys(sizes), func(a, b *Outbox) int {
		return cmp.Compare(sizes[b], sizes[a])
	}) {
		if excess <= 0 {
			return
		}
		before := p.online.load()
		if o.overflow(totalLimit) {
			excess -= before - p.online.load()
		} else {
			excess -= sizes[o] // once it is offline; a bridge is held to its half
		}
	}
}

// overflow ends a session that has too much queued, or else only its connection.
func (o *Outbox) overflow(limit string) (ended bool) {
	o.mu.Lock()
	endable, w := o.endable(), o.output
	o.mu.Unlock()
	if !endable {
		if w != nil && !o.bridge {
			w.link.Kick(packets.Code{
				Code:   packets.ErrQuotaExceeded.Code,
				Reason: "the queues of connected clients have passed " + limit,
			})
		}
		return false
	}
	if lost, ok := o.Abandon(packets.ErrQuotaExceeded); ok {
		o.noteEnded(limit, lost)
	}
	return true
}

func (o *Outbox) noteEnded(limit string, lost int) {
	o.pool.Stats.Drops[stats.QueueFull].Add(1)
	o.pool.Log.Warn("ended a session that had too much queued",
		append(o.owner.Describe(), "limit", limit, "messages", lost)...)
}
