package outbox

import (
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// keepingUp is the stored queue of a connected client that other sessions'
// queues cannot crowd out.
const keepingUp = 1 * limits.MiB

// A Dispatch is one publish on its way into queues. All that it changes in the
// store is written together or not at all, and its payload only once.
type Dispatch struct {
	pool    *Pool
	targets []target
	loads   []*load
	pending map[*Outbox]limits.Bytes // what targets holds for each; nil if it is one message
}

type target struct {
	box      *Outbox
	message  *route.Message
	envelope route.Envelope
	index    uint64
}

// Dispatch begins one. It must be ended by [Dispatch.Commit].
func (p *Pool) Dispatch() Dispatch { return Dispatch{pool: p} }

// ExpectSeveral says that an outbox may be given more than one message.
func (d *Dispatch) ExpectSeveral() { d.pending = map[*Outbox]limits.Bytes{} }

// Stores reports whether m would go into the store for this outbox.
func (o *Outbox) Stores(m *route.Message, e route.Envelope) bool {
	return o.disk != nil && (e.QoS > 0 || m.Reply || o.bridge)
}

// To queues a message for one session or, if the envelope names a group, for any of its members.
func (d *Dispatch) To(o *Outbox, m *route.Message, e route.Envelope) link.SendResult {
	if e.Group != 0 {
		return d.toGroup(m, e)
	}
	return d.toOutbox(o, m, e)
}

func (d *Dispatch) toOutbox(o *Outbox, m *route.Message, e route.Envelope) link.SendResult {
	if !o.Stores(m, e) {
		return o.send(d, m, e)
	}
	result := o.admitStored(m, d.pending[o])
	if result == link.Unheard {
		o.mu.Lock()
		o.noteOverrun(true)
		o.mu.Unlock()
		return result
	}
	d.targets = append(d.targets, target{box: o, message: m.Keep(), envelope: e})
	if d.pending != nil {
		d.pending[o] += m.Size()
	}
	return result
}

// admitStored applies the limits on stored queues. A full one keeps what it has.
func (o *Outbox) admitStored(m *route.Message, pending limits.Bytes) link.SendResult {
	if o.abandoned.Load() {
		return link.Unheard
	}
	why, limit := o.storedLimit(m, pending)
	if limit == "" {
		return link.Queued
	}
	l, held := o.pool.Limits(), limits.Bytes(o.disk.queue.Bytes())+pending
	if m.Reply && held < 2*roomForReplies(l.MaxStoredBytesPerClient, l) {
		return link.Behind
	}
	o.noteDrop(why, "dropped a message for a session whose queue is full", m, "limit", limit)
	return link.Unheard
}

// storedLimit names the limit that keeps m out of the stored queue, if one does.
func (o *Outbox) storedLimit(m *route.Message, pending limits.Bytes) (why stats.Drop, limit string) {
	l, disk := o.pool.Limits(), o.pool.Store
	held, online := limits.Bytes(o.disk.queue.Bytes())+pending, o.online.Load()
	why = stats.OfflineFull
	switch {
	case disk.Behind() && disk.Err() != nil:
		why, limit = stats.DiskFailure, "data_dir cannot be written"
	case held+m.Size() > l.MaxStoredBytesPerClient && (held > 0 || !online):
		limit = "limits.max_stored_bytes_per_client"
	case limits.Bytes(disk.QueuedBytes())+m.Size() > l.MaxStoredBytes && (held > keepingUp || !online):
		limit = "limits.max_stored_bytes"
	case o.disk.queue.OutOfSpace():
		limit = "the free space of data_dir"
	}
	return why, limit
}

// Excess returns by how many bytes a reply is too large for the session. A stored
// queue that replies have taken far past its limit gets them without their values.
func (o *Outbox) Excess(m *route.Message, e *route.Envelope) int {
	l := o.pool.Limits()
	if o.disk != nil && limits.Bytes(o.disk.queue.Bytes()) > roomForReplies(l.MaxStoredBytesPerClient, l) {
		return m.Payload.Len()
	}
	head := headOf(m, e)
	return codec.Peer{Version: 5}.PublishSize(&head) - int(min(limits.Bytes(o.maxPacket.Load()),
		l.MaxQueuedBytesPerClient/2))
}

// HasStoredCopies reports whether Commit will add any to the batch.
func (d *Dispatch) HasStoredCopies() bool { return d.targets != nil }

// Commit adds the stored copies to the receipt's batch, and gives that to the store.
func (d *Dispatch) Commit(r *link.Receipt) {
	if d.targets == nil {
		r.Commit()
	} else {
		d.commitTargets(r)
	}
	for _, l := range d.loads {
		r.After(l)
	}
}

func (d *Dispatch) commitTargets(r *link.Receipt) {
	d.pool.appending.Lock()
	defer d.pool.appending.Unlock()
	d.appendTargets(r.Batch(d.pool.Store))
	commit := r.Commit()
	for _, t := range d.targets {
		t.box.addStored(d, storedDelivery(t.message, t.envelope, t.index, commit))
	}
}

// appendTargets adds each message once. A publish is more than one where a
// bridge or a small client gets it in another form.
func (d *Dispatch) appendTargets(b *store.Batch) {
	entries := make([]store.Entry, 0, len(d.targets))
	for rest := d.targets; len(rest) > 0; {
		m := rest[0].message
		run := slices.IndexFunc(rest, func(t target) bool { return t.message != m })
		if run < 0 {
			run = len(rest)
		}
		entries = entries[:0]
		for i := range rest[:run] {
			t := &rest[i]
			d.redirect(t)
			t.index = t.box.disk.next
			t.box.disk.next++
			entries = append(entries, store.Entry{Queue: t.box.disk.queue, Note: saved.Note(t.envelope)})
		}
		b.Append(saved.Message(m), entries)
		rest = rest[run:]
	}
}
