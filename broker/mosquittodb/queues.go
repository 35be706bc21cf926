package mosquittodb

import (
	"cmp"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A queuedCopy is a message for one queue.
type queuedCopy struct {
	message *route.Message
	entry   store.Entry
	turn    messageID // never falls within a queue, and is mostly the message's own id
	index   uint64
	skipped uint64 // how many indexes before its own stay unused
}

// planQueue returns the copies for a session, in order. A stored message's index
// gives its packet id. A client knows a repeated QoS 2 message by that id alone,
// so where one is in flight, each message that was sent takes the index for its id.
func (m *move) planQueue(s *keptSession) (copies []queuedCopy) {
	keepsIDs := !s.head.Bridge && slices.ContainsFunc(s.entries, func(e entry) bool {
		return e.stage == sent && e.qos == 2
	})
	queue := m.store.NewQueue(store.QueueID(s.number))
	var (
		last queuedCopy
		size limits.Bytes
	)
	for _, e := range slices.Concat(s.entries, s.passedOn) {
		message := m.messages[e.message]
		if message == nil || e.stage != sent && (e.stage != unsent || message.Expired()) {
			continue
		}
		envelope := route.Envelope{QoS: e.qos, Retain: e.retain, SubscriptionIDs: e.subscriptionIDs}
		if s.head.Bridge {
			envelope = route.Envelope{QoS: min(e.qos, 1), Retain: e.retain}
		}
		next := queuedCopy{
			message: message,
			entry:   store.Entry{Queue: queue, Note: saved.Note(envelope)},
			turn:    max(last.turn, e.message),
			index:   last.index + 1,
		}
		if e.stage == sent {
			s.head.Sent = len(copies) + 1
		}
		if e.stage == sent && keepsIDs {
			next.index = outbox.IndexFor(e.packet, last.index)
		}
		next.skipped = next.index - last.index - 1
		copies = append(copies, next)
		last = next
		size += message.Size()
	}
	if size > limits.Default().MaxStoredBytesPerClient {
		m.note("until you raise limits.max_stored_bytes_per_client, these queues take no more messages", s.id)
	}
	return copies
}

// fillQueues stores a message once for all the queues that have it in the same turn.
func (m *move) fillQueues(copies []queuedCopy) {
	m.summary.Queued = len(copies)
	slices.SortStableFunc(copies, func(a, b queuedCopy) int { return cmp.Compare(a.turn, b.turn) })
	var entries []store.Entry
	for i, c := range copies {
		for range c.skipped {
			m.batch.Append(saved.Message(&route.Message{}), []store.Entry{c.entry})
		}
		entries = append(entries, c.entry)
		if i+1 == len(copies) || !c.sharesWith(copies[i+1]) {
			m.batch.Append(saved.Message(c.message), entries)
			entries = entries[:0]
		}
	}
	for _, c := range copies {
		for index := c.index - c.skipped; index < c.index; index++ {
			m.batch.Remove(c.entry.Queue, index)
		}
	}
}

func (c queuedCopy) sharesWith(next queuedCopy) bool {
	return next.message == c.message && next.entry.Queue != c.entry.Queue
}
