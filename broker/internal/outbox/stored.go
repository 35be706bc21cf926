package outbox

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// readAhead returns how much of a stored queue a connected session holds in
// memory, beside its next message. It shrinks while many catch up at once.
func (p *Pool) readAhead() limits.Bytes {
	const most, least, sharers = 256 * limits.KiB, limits.KiB, 64
	return min(max((p.Limits().MaxQueuedBytes/4-p.online.load())/sharers, least), most)
}

// A backlog is the part of a session's queue that is in the store. The outbox's
// waiting deliveries are a copy of its start.
type backlog struct {
	id    saved.ID
	queue *store.Queue
	next  uint64 // the index of the next message; guarded by the pool's appending

	hasShared atomic.Bool  // it has been given a group's message since it last gave them back
	lent      atomic.Int32 // of a group's entries, those that are on [loan]

	// Guarded by the outbox.
	read, end uint64     // the messages between these are in the store alone
	later     []delivery // unstored messages that stand among those
	sent      int        // how many of the first messages an earlier connection may have had
	reading   bool
	awaiting  bool      // a commit
	pressure  *pressure // nil unless the queue is long
}

// Store keeps the outbox's queue in the store from now on. It comes before any other call.
func (o *Outbox) Store(id saved.ID, queue *store.Queue) {
	o.disk = &backlog{id: id, queue: queue, next: queue.Next(), read: queue.Next(), end: queue.Next()}
	if queue.Len() > 0 {
		o.disk.read = 1
	}
}

// Stored reports whether the queue is kept in the store.
func (o *Outbox) Stored() bool { return o.disk != nil }

// Restore takes what the store had of the session beside its queue.
func (o *Outbox) Restore(s *saved.Session) {
	o.dropped.Store(s.Head.Dropped)
	o.disk.sent = s.Head.Sent
	if s.Head.Left == 0 { // a crash ended its connection
		o.disk.sent = min(o.disk.queue.Len(), MaxWindow)
	}
	byPlace := func(a, b uint16) int { return cmp.Compare(s.Releasing[a], s.Releasing[b]) }
	for _, id := range slices.SortedFunc(maps.Keys(s.Releasing), byPlace) {
		o.flying = append(o.flying, delivery{envelope: route.Envelope{QoS: 2}, id: id, stored: true, received: true})
	}
}

func (b *backlog) mayHaveSent() bool {
	if b.sent == 0 {
		return false
	}
	b.sent--
	return true
}

// addStored is told of each message that the store has just been given. Only a
// connected session that keeps up holds it in memory too.
func (o *Outbox) addStored(by *Dispatch, d delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.disk
	if o.abandoned.Load() {
		return
	}
	if o.output != nil && b.read == b.end && (len(o.waiting) == 0 || o.size.bytes < o.pool.readAhead()) {
		o.charge(&d, 1)
		o.waiting = append(o.waiting, d)
		b.read = d.index + 1
	}
	if o.disk.queue.Len() == 1 { // whatever an earlier connection had is gone
		b.sent = 0
	}
	b.end = d.index + 1
	by.weigh(o, d.message.Size(), true)
	o.pump()
}

// addAmongStored gives an unstored message its place after those that are stored by now.
func (o *Outbox) addAmongStored(d delivery) {
	b := o.disk
	d.index = b.end
	if b.read == b.end {
		o.waiting = append(o.waiting, d)
	} else {
		b.later = append(b.later, d)
	}
}

// readAhead fetches more of the queue before the connection runs out.
func (o *Outbox) readAhead() {
	const few = 64
	b, w := o.disk, o.output
	if b.reading || b.read == b.end || len(o.waiting) > few || len(o.waiting) > 0 && o.size.bytes > o.pool.readAhead() {
		return
	}
	if o.abandoned.Load() {
		return
	}
	b.reading = true
	from, end := b.read, b.end
	o.pool.working.Go(func() {
		o.awaitMemory(w)
		defer o.pool.fetching.Unlock()
		batch, through, err := o.readStored(from, end)
		if err != nil {
			o.pool.Stats.Drops[stats.DiskFailure].Add(1)
			o.pool.Log.Error("disconnected a client whose stored queue cannot be read",
				append(o.owner.Describe(), "error", err)...)
			w.link.Kick(packets.Code{Code: packets.ErrUnspecifiedError.Code, Reason: "its stored queue cannot be read"})
		}
		o.takeRead(w, batch, through, err == nil)
		o.pool.Flush()
	})
}

// awaitMemory takes the pool's turn to fetch, once the queues of connected
// clients have room. Each session has its own copy of what it fetches, so many
// that return to one large message must take it in turns.
func (o *Outbox) awaitMemory(w *Output) {
	const pause = 10 * time.Millisecond
	for p := o.pool; ; time.Sleep(pause) {
		p.fetching.Lock()
		o.mu.Lock()
		left := o.output != w
		o.mu.Unlock()
		if left || p.online.load() <= p.Limits().MaxQueuedBytes/4*3 {
			return
		}
		p.fetching.Unlock()
	}
}

// readStored returns the first messages from one index up to another, and where they end.
func (o *Outbox) readStored(from, end uint64) (batch []delivery, through uint64, err error) {
	const most = 512
	items, err := o.disk.queue.Read(from, most, int(o.pool.readAhead()))
	if err != nil {
		return nil, from, err
	}
	through, commit := end, o.pool.Barrier()
	for _, item := range items {
		if item.Index >= end {
			return batch, end, nil
		}
		if item.Lost {
			o.dropLost(item.Index)
			through = item.Index + 1
			continue
		}
		m, e, err := saved.Item(item)
		if err != nil {
			return nil, from, err
		}
		batch, through = append(batch, storedDelivery(m, e, item.Index, commit)), item.Index+1
	}
	return batch, through, nil
}

// dropLost takes out an entry whose message damage has taken, which the store has logged.
func (o *Outbox) dropLost(index uint64) {
	o.dropped.Add(1)
	o.pool.Stats.Drops[stats.DiskFailure].Add(1)
	o.pool.Change(func(b *store.Batch) { b.Remove(o.disk.queue, index) })
}

// storedDelivery holds back what a crash must not undo once the client has seen
// it: a QoS 2 packet id, a reply, and a request's message, which would be sent again.
func storedDelivery(m *route.Message, e route.Envelope, index uint64, commit *store.Commit) delivery {
	d := delivery{message: m, envelope: e, index: index, stored: true}
	if e.QoS == 2 || m.Reply || m.Guard != nil {
		d.commit = commit
	}
	return d
}

func (o *Outbox) takeRead(w *Output, batch []delivery, through uint64, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.disk
	b.reading = false
	switch {
	case o.output != w || o.abandoned.Load():
	case !ok:
		return
	default:
		for i := range batch {
			o.takeLater(batch[i].index)
			o.charge(&batch[i], 1)
			o.waiting = append(o.waiting, batch[i])
		}
		o.takeLater(through)
		b.read = through
	}
	o.pump()
	o.progress()
}

// takeLater lets the unstored messages in that came before the stored one at index.
func (o *Outbox) takeLater(index uint64) {
	for b := o.disk; len(b.later) > 0 && b.later[0].index <= index; b.later = dropFirst(b.later) {
		o.waiting = append(o.waiting, b.later[0])
	}
}

// awaitCommit goes on sending after a commit, even one that failed: its
// publisher is told, and ordinary waits outlast a failing disk.
func (o *Outbox) awaitCommit(commit *store.Commit) {
	if o.disk.awaiting {
		return
	}
	o.disk.awaiting = true
	o.pool.working.Go(func() {
		_ = commit.Wait()
		o.mu.Lock()
		o.disk.awaiting = false
		o.pump()
		o.mu.Unlock()
		o.pool.Flush()
	})
}

// rewind leaves an offline session's stored messages to the store alone.
func (o *Outbox) rewind() {
	b := o.disk
	o.flying = slices.DeleteFunc(o.flying, func(d delivery) bool {
		if !d.received {
			b.read = min(b.read, d.index)
			b.sent++
		}
		return !d.received
	})
	var unstored []delivery
	for _, d := range o.waiting {
		if d.stored {
			b.read = min(b.read, d.index)
			o.charge(&d, -1)
		} else {
			unstored = append(unstored, d)
		}
	}
	o.waiting, b.later = nil, append(unstored, b.later...)
	o.takeLater(b.read)
}

func (o *Outbox) dropStored() {
	b := o.disk
	o.pool.Change(func(batch *store.Batch) {
		batch.Drop(b.queue)
		for i := range o.flying {
			if o.flying[i].received {
				b.id.SetReleasing(batch, o.flying[i].id, nil)
			}
		}
	})
	b.later, b.read, b.sent = nil, b.end, 0
}
