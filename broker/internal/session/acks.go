package session

import (
	"sync"
	"sync/atomic"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// receiveMaximum is how many of a client's publishes may be unfinished. One that
// has that many waiting for the disk is not read from.
const receiveMaximum = 1024

var errNotStored = Because(packets.ErrUnspecifiedError, "it was acted on, but data_dir cannot be written, so a crash could undo the result")

// An ack is a PUBACK, PUBREC, PUBREL or PUBCOMP, and the work that it follows.
type ack struct {
	kind    byte
	id      uint16
	reason  packets.Code
	commit  *store.Commit
	stored  func() error
	failure error
}

func (a *ack) ready() bool { return a.stored == nil && (a.commit == nil || a.commit.Done()) }

// refuses reports whether it says that a publish had no effect, if MQTT 5 sends it.
func (a *ack) refuses() bool {
	return (a.kind == packets.Puback || a.kind == packets.Pubrec) && a.reason.Code >= packets.ErrUnspecifiedError.Code
}

// acks are those that wait. They leave in order, from a goroutine that lasts
// while there are any, so that many publishes can share one sync.
type acks struct {
	unsent   atomic.Int32
	silenced bool // one could not be sent, so no later one may; belongs to whoever sends

	mu      sync.Mutex
	queue   []ack
	sending bool
	sent    chan struct{} // closed when some have left
}

// acknowledge sends a, or queues it. It returns slow if the reader must let the disk catch up.
func (c *Connection) acknowledge(a ack) (slow func()) {
	q := &c.acks
	if q.unsent.Load() == 0 && a.ready() {
		c.sendAck(&a)
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = append(q.queue, a)
	unsent := q.unsent.Add(1)
	if !q.sending {
		q.sending = true
		go c.sendQueuedAcks() // Closed waits for it
	}
	if unsent >= receiveMaximum || a.commit != nil && c.registry.pool.Store.Behind() {
		return func() { q.await(unsent / 2) }
	}
	return nil
}

func (c *Connection) sendQueuedAcks() {
	q, flush := &c.acks, c.registry.pool.Flush
	for batch := q.next(0); batch != nil; batch = q.next(len(batch)) {
		for i := range batch {
			if !batch[i].ready() {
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
	if q.sent != nil {
		close(q.sent)
		q.sent = nil
	}
	batch, q.queue = q.queue, nil
	q.sending = batch != nil
	return batch
}

// await returns when at most that many are unsent.
func (q *acks) await(most int32) {
	for {
		q.mu.Lock()
		if q.unsent.Load() <= most {
			q.mu.Unlock()
			return
		}
		q.sent = make(chan struct{})
		sent := q.sent
		q.mu.Unlock()
		<-sent
	}
}

// sendAck waits for an acknowledgement's work, and writes it. If the disk has
// failed, it says so where MQTT can, and ends the connection where it cannot.
func (c *Connection) sendAck(a *ack) {
	work := Receipt{Commit: a.commit, Stored: a.stored}
	refused := c.version == 5 && a.refuses() // which is true whatever the disk does
	if !refused && (a.failure != nil || work.Wait() != nil) {
		c.registry.Refused(stats.Publish, errNotStored, c.Describe())
		if c.version < 5 || a.kind == packets.Pubrel || a.kind == packets.Pubcomp {
			c.acks.silenced = true
			c.Kick(errNotStored)
		} else if a.kind == packets.Pubrec {
			c.session.noteRefused(a.id)
			c.open.Add(-1)
		}
		a.reason = errNotStored
	}
	if !c.acks.silenced {
		c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendAck(out, a.kind, a.id, a.reason) })
	}
}
