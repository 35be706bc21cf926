package session

// This file is a connection's one queue of acknowledgements and answers.

import (
	"sync"
	"sync/atomic"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

const (
	// receiveMaximum is how many of a client's publishes may be unfinished. One that
	// has that many in its queue is not read from.
	receiveMaximum = 1024
	// maxUnanswered is the size of all clients' requests that wait for their answers,
	// beyond which one that adds another is not read from until it has been answered.
	maxUnanswered = 4 << 20
	// answerOverhead is what an answer holds besides parts of its request.
	answerOverhead = 1 << 10
)

// noPacket is the kind of an ack that has only an answer, as at QoS 0.
const noPacket = 0

var errNotStored = Because(packets.ErrUnspecifiedError,
	"it was acted on, but data_dir cannot be written, so a crash could undo the result")

// An ack is a PUBACK, PUBREC, PUBREL or PUBCOMP, and the receipt of the work that it follows.
type ack struct {
	link.Receipt
	kind       byte
	id         uint16
	answerSize int32 // what its answer counts towards maxUnanswered
}

// acks are those that wait. They leave in order, from a goroutine that lasts
// while there are any, so that many publishes can share one sync.
type acks struct {
	unsent   atomic.Int32
	silenced bool // one could not be sent, so no later one may; belongs to whoever sends

	mu      sync.Mutex
	queue   []ack
	sending bool
	left    uint32        // how many have ever left; it may wrap
	sent    chan struct{} // closed when some have left
}

// acknowledge sends a, or queues it. It returns slow if the reader must let the queue catch up.
func (c *Connection) acknowledge(a *ack) (slow func()) {
	q := &c.acks
	if a.Answer != nil && q.unsent.Load() == 0 && a.Ready() {
		c.sendAnswer(a)
	}
	if a.Answer == nil && (a.kind == noPacket || q.unsent.Load() == 0 && a.Ready()) {
		c.sendAck(a)
		return nil
	}
	if a.Answer == nil {
		a.answerSize = 0
	}
	tooLarge := a.answerSize > 0 && c.registry.unanswered.Add(int64(a.answerSize)) > maxUnanswered
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = append(q.queue, *a)
	unsent := q.unsent.Add(1)
	if !q.sending {
		q.sending = true
		go c.sendQueuedAcks() // Closed waits for it
	}
	switch {
	case tooLarge:
		return func() { q.await(unsent) }
	case unsent >= receiveMaximum, c.registry.diskIsBehind() && !a.Ready():
		return func() { q.await(unsent - unsent/2) }
	}
	return nil
}

// sendQueuedAcks sends a batch's answers before it waits for any of their own
// writes, so that those share a sync too.
func (c *Connection) sendQueuedAcks() {
	q, flush := &c.acks, c.registry.pool.Flush
	for batch := q.next(0); batch != nil; batch = q.next(len(batch)) {
		for i := range batch {
			a := &batch[i]
			if a.Answer == nil {
				continue
			}
			if !a.Ready() {
				flush()
			}
			c.sendAnswer(a)
			c.registry.unanswered.Add(-int64(a.answerSize))
		}
		for i := range batch {
			if !batch[i].Ready() {
				flush()
			}
			c.sendAck(&batch[i])
		}
		flush()
	}
}

// next counts those that have left, and returns the next batch or nil.
func (q *acks) next(sent int) (batch []ack) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unsent.Add(-int32(sent))
	q.left += uint32(sent)
	if q.sent != nil {
		close(q.sent)
		q.sent = nil
	}
	batch, q.queue = q.queue, nil
	q.sending = batch != nil
	return batch
}

// await returns when the first n of those that are unsent now have left, or all of them.
func (q *acks) await(n int32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n = min(n, q.unsent.Load())
	for before := q.left; q.left-before < uint32(n); {
		if q.sent == nil {
			q.sent = make(chan struct{})
		}
		sent := q.sent
		q.mu.Unlock()
		<-sent
		q.mu.Lock()
	}
}

func (q *acks) awaitAll() { q.await(q.unsent.Load()) }

// AwaitAnswers returns when all that is queued now has been answered and acknowledged.
func (r *Registry) AwaitAnswers() {
	for _, c := range r.Connections() {
		c.acks.awaitAll()
	}
	r.wills.acks.awaitAll()
}

func (r *Registry) diskIsBehind() bool { return r.pool.Store != nil && r.pool.Store.Behind() }

func (c *Connection) sendAnswer(a *ack) {
	if a.kind == packets.Pubrec {
		c.session.forgetAnswer(&a.Receipt, a.id)
	}
	a.SendAnswer()
}

// sendAck waits for an acknowledgement's work, and writes it. If the disk has
// failed, it says so where MQTT can, and ends the connection where it cannot.
func (c *Connection) sendAck(a *ack) {
	if a.kind == noPacket {
		return
	}
	reason, ofPublish := CodeOf(a.Refusal), a.kind == packets.Puback || a.kind == packets.Pubrec
	refused := c.version == 5 && ofPublish && a.Refusal != nil // which is true whatever the disk does
	if !refused && a.Wait() != nil {
		c.refused(stats.Publish, errNotStored)
		if c.version < 5 || !ofPublish {
			c.acks.silenced = true
			c.Kick(errNotStored)
		} else if a.kind == packets.Pubrec {
			c.session.noteRefused(a.id)
			c.open.Add(-1)
		}
		reason = errNotStored
	}
	if !c.acks.silenced {
		c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendAck(out, a.kind, a.id, reason) })
	}
}

// Refuse returns a reason code as a receipt has it.
func Refuse(code packets.Code) *link.Refusal {
	return &link.Refusal{Code: code.Code, Reason: code.Reason}
}

// CodeOf is the reverse of [Refuse]. For nil it is the zero code, which says success.
func CodeOf(refusal *link.Refusal) packets.Code {
	if refusal == nil {
		return packets.Code{}
	}
	return packets.Code{Code: refusal.Code, Reason: refusal.Reason}
}
