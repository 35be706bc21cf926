package broker

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// perDelivery is about what a queued message takes beside its text.
	perDelivery = 256
	// largeValue is the size from which a value that many deliveries share counts once.
	largeValue = 128
)

// A tally is the memory that some deliveries hold.
type tally struct {
	bytes limits.Bytes
	large map[*byte]int // how many deliveries refer to each large value
}

// share adds or removes a reference to a large value, and returns the change in bytes.
func (t *tally) share(value []byte, change int) limits.Bytes {
	if t.large == nil {
		t.large = map[*byte]int{}
	}
	before := t.large[&value[0]]
	if t.large[&value[0]] += change; before+change == 0 {
		delete(t.large, &value[0])
	} else if before > 0 {
		return 0
	}
	return limits.Bytes(change * len(value))
}

// queued counts the large values of all outboxes together.
type queued struct {
	mu sync.Mutex
	tally
}

// charge accounts for one delivery more, or with -1 one less. The caller holds the outbox.
func (o *outbox) charge(d *delivery, change int) {
	size := perDelivery + len(d.class.Topic()) + d.propertiesSize(&d.envelope) + d.payload.Len()
	var own, all limits.Bytes
	if value := d.payload.Shared; len(value) >= largeValue {
		size -= len(value)
		if own = o.size.share(value, change); own != 0 {
			o.server.queued.mu.Lock()
			all = o.server.queued.share(value, change)
			o.server.queued.mu.Unlock()
		}
	}
	o.size.bytes += own + limits.Bytes(change*size)
	o.server.stats.QueuedBytes.Add(int64(all) + int64(change*size))
}

// checkQueues applies the limits after an outbox has grown to size.
func (s *server) checkQueues(o *outbox, size limits.Bytes) link.Fate {
	l := s.limits()
	if size > l.MaxQueuedBytesPerClient {
		s.overflow(o, "limits.max_queued_bytes_per_client")
	}
	if s.queuedBytes() > l.MaxQueuedBytes {
		s.shed(l.MaxQueuedBytes / 8 * 7) // so that the next message does not need it again
	}
	if size > l.MaxQueuedBytesPerClient/2 || o.abandoned.Load() {
		return link.Behind
	}
	return link.Queued
}

func (s *server) queuedBytes() limits.Bytes { return limits.Bytes(s.stats.QueuedBytes.Load()) }

// shed ends the sessions that are furthest behind, until the rest hold at most goal.
func (s *server) shed(goal limits.Bytes) {
	type backlog struct {
		*outbox
		bytes limits.Bytes
	}
	var backlogs []backlog
	for _, session := range s.allSessions() {
		session.mu.Lock()
		if session.size.bytes > 0 {
			backlogs = append(backlogs, backlog{&session.outbox, session.size.bytes})
		}
		session.mu.Unlock()
	}
	slices.SortFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.bytes, a.bytes) })
	for i := 0; i < len(backlogs) && s.queuedBytes() > goal; i++ {
		s.overflow(backlogs[i].outbox, "limits.max_queued_bytes")
	}
}

func (s *server) overflow(o *outbox, limit string) {
	if lost, ok := o.abandon(packets.ErrQuotaExceeded); ok {
		s.stats.Drops[stats.QueueFull].Add(1)
		s.log.Warn("ended a session that had too much queued", append(o.describe(), "limit", limit, "messages", lost)...)
	}
}
