package outbox

// This file keeps a group's message in the store while a member that is not stored
// has it at QoS 1. A crash ends that member's session, and the others then get the message.

import (
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A loan is the entry that a message still has in its group's stored queue.
type loan struct {
	queue *Outbox
	index uint64
}

// borrows reports whether a crash would take a message from a member, when others could still have it.
func borrows(member *Outbox, e route.Envelope) bool { return e.QoS == 1 && !member.Stored() }

// mustStoreFirst reports whether a message for that member goes through the group's stored queue.
// If that is full, the member gets it all the same.
func (g *Group) mustStoreFirst(to member, m *route.Message, d *Dispatch) bool {
	if !borrows(to.box, to.terms.Envelope(m)) || g.lasting.Load() == 0 {
		return false
	}
	queue := &g.stored.Load().fresh
	_, limit := queue.storedLimit(m, d.pending[queue])
	return limit == ""
}

// lend gives a member that has room an entry of a group's stored queue. It reports false if the member has left.
func (o *Outbox) lend(to *Outbox, entry *delivery, e route.Envelope) bool {
	to.mu.Lock()
	if to.output == nil || to.abandoned.Load() {
		to.mu.Unlock()
		return false
	}
	o.disk.lent.Add(1)
	to.addUnstored(delivery{message: entry.message.Keep(), envelope: e, loan: &loan{o, entry.index}})
	to.pump()
	size, endable := to.size.bytes, to.endable()
	to.mu.Unlock()
	to.checkSize(size, endable)
	return true
}

// end removes the entry in b. It is safe under any lock.
func (l *loan) end(b *store.Batch) {
	b.Remove(l.queue.disk.queue, l.index)
	l.queue.disk.lent.Add(-1)
}

// settle is end for a message that its member has finished with.
func (l *loan) settle() {
	l.queue.pool.Change(l.end)
	l.queue.group.wake() // which lets held publishers go on
}

// drained reports whether a group's queue has nothing left to hand out.
func (o *Outbox) drained() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) == 0 && (o.disk == nil || o.disk.read == o.disk.end)
}

// relieve lets publishers go on if settled loans have made room.
func (g *Group) relieve() {
	for _, queue := range g.inOrder() {
		queue.mu.Lock()
		queue.relieve()
		queue.mu.Unlock()
	}
}
