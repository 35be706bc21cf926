package table

import (
	"bytes"
	"container/heap"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/dense"
	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Request is a wait that its sender is entitled to. Its ReplyTo is the reply
// topic, and its Timeout has the default filled in.
type Request struct {
	wire.Wait
	Client      *Client
	Payload     []byte // the request as it was sent
	Correlation []byte
	Unconfirmed bool // "armed" must wait for [Table.Confirm]
}

func (r *Request) plain() bool {
	if r.Mode != wire.Single || r.Follow || r.Durable || r.Unconfirmed || len(r.Correlation) > 0 {
		return false
	}
	c := &r.Conditions[0]
	return len(c.Filters) == 1 && c.Where == nil && !c.Retained && c.Name == ""
}

// bytes estimates the memory that r takes beyond a plain wait's.
func (r *Request) bytes() limits.Bytes {
	if r.plain() {
		return 0
	}
	const perPart = 128 // a parsed test or a watch, beside its text
	size := len(r.Payload) + len(r.Correlation)
	for _, c := range r.Conditions {
		size += perPart * (1 + c.Where.Operands())
	}
	return limits.Bytes(size)
}

// Find returns the pending wait or kept outcome that has this key, or nil.
func (t *Table) Find(key wire.Key) *Wait {
	in := t.inboxes[key.ReplyTo]
	if in == nil || key.ID == "" {
		return nil
	}
	slot, ok := t.ids.Find(idHash(in, key.ID), func(slot int32) bool { return t.slots[slot].inbox == in && t.slots[slot].id == key.ID })
	if !ok {
		return nil
	}
	return t.slots[slot]
}

// Add arms a wait and returns it. If r repeats a wait that the table has, that
// one goes on instead, and Add returns nil.
func (t *Table) Add(now time.Duration, r *Request) (*Wait, *wire.Error) {
	t.Expire(now)
	if w := t.Find(wire.Key{ReplyTo: r.ReplyTo, ID: r.ID}); w != nil {
		err := t.resume(w, r)
		if err == nil && r.Mode == wire.Barrier {
			t.release(now, t.barriers[r.Barrier]) // the member may have been away
		}
		t.dropIfLate(now, r)
		return nil, err
	}
	if err := t.Admit(r); err != nil {
		return nil, err
	}
	var deadline time.Duration
	if r.Timeout > 0 {
		deadline = now + r.Timeout
	}
	w := t.insert(r, now, deadline)
	t.watch(w)
	t.acknowledge(w, r.Ack, false)
	if r.Mode == wire.Barrier {
		t.join(now, w)
	}
	t.dropIfLate(now, r)
	return w, nil
}

// dropIfLate is for a request that was still on its way when its sender left.
func (t *Table) dropIfLate(now time.Duration, r *Request) {
	if r.Client.presence == Gone {
		t.AudienceChanged(now, r.ReplyTo)
	}
}

// Admit reports why there is no room for r as a new wait, if there is none.
func (t *Table) Admit(r *Request) *wire.Error {
	switch {
	case t.len() >= t.Limits.MaxWaits:
		return wire.Errorf(wire.Limit, "the service already has limits.max_waits (%d) waits", t.Limits.MaxWaits)
	case *r.Client.waits >= t.Limits.MaxWaitsPerClient && !r.Client.crowd:
		return wire.Errorf(wire.Limit, "this client already has limits.max_waits_per_client (%d) waits", t.Limits.MaxWaitsPerClient)
	case (!r.plain() || index.HasLevels(r.Conditions[0].Filters[0])) && t.bytes+t.watches.bytes()+r.bytes() > t.Limits.MaxWaitBytes:
		return t.errNoBytes()
	}
	if r.Mode == wire.Barrier {
		if b := t.barriers[r.Barrier]; b != nil && b.parties != r.Parties {
			return wire.Errorf(wire.BadRequest, "barrier %q is waiting for %d parties, not %d", r.Barrier, b.parties, r.Parties)
		}
	}
	return nil
}

func (t *Table) errNoBytes() *wire.Error {
	return wire.Errorf(wire.Limit, "waits and stored outcomes already fill limits.max_wait_bytes (%s)", t.Limits.MaxWaitBytes)
}

// insert enters a wait everywhere but in the index.
func (t *Table) insert(r *Request, since, deadline time.Duration) *Wait {
	w := &Wait{id: r.ID, since: since, maxReply: int32(r.MaxReply), raw: r.Raw}
	if r.plain() {
		w.watch.filter = r.Conditions[0].Filters[0]
	} else {
		w.detail = newDetail(r)
		t.charge(w, r.bytes())
	}
	if last := len(t.free) - 1; last >= 0 {
		w.slot, t.free = t.free[last], t.free[:last]
		t.slots[w.slot] = w
	} else {
		w.slot, t.slots = int32(len(t.slots)), append(t.slots, w)
	}
	if w.inbox = t.inboxes[r.ReplyTo]; w.inbox == nil {
		w.inbox = &inbox{topic: strings.Clone(r.ReplyTo), hash: dense.HashOf(wire.Key{ReplyTo: r.ReplyTo})}
		t.inboxes[w.inbox.topic] = w.inbox
	}
	w.inbox.push(w)
	r.Client.adopt(w)
	if w.id != "" {
		t.ids.Add(idHash(w.inbox, w.id), w.slot)
	}
	t.setDeadline(w, deadline)
	return w
}

func newDetail(r *Request) *detail {
	d := &detail{terms: r.Terms, correlation: bytes.Clone(r.Correlation), unconfirmed: r.Unconfirmed}
	if r.Durable {
		d.request = bytes.Clone(r.Payload)
	}
	if r.Mode == wire.AllOf {
		for _, c := range r.Conditions {
			d.progress = append(d.progress, wire.Progress{Condition: c.Name})
		}
	}
	return d
}

func (t *Table) charge(w *Wait, size limits.Bytes) {
	w.detail.bytes += size
	t.bytes += size
}

func (t *Table) setDeadline(w *Wait, deadline time.Duration) {
	if w.deadline != 0 {
		heap.Remove(&t.deadlines, int(w.heapIndex))
	}
	if w.deadline = deadline; deadline != 0 {
		heap.Push(&t.deadlines, w)
	}
}

// resume hands a wait to whoever sent its request again. It keeps its deadline.
func (t *Table) resume(w *Wait, r *Request) *wire.Error {
	// A user does not inherit what was received under other rights, before there were users.
	foreign := w.state == kept && r.Client.user != "" && r.Client.user != w.owner.user
	if terms := w.Terms(); foreign || !terms.Equal(&r.Terms) {
		if terms.Raw = r.Raw; !foreign && terms.Equal(&r.Terms) {
			return wire.Errorf(wire.IDInUse, `id %q names this wait, but with "raw":%t; send it as it was first sent`, r.ID, w.raw)
		}
		return wire.Errorf(wire.IDInUse, "id %q already names a different wait on this reply topic; use a new id, or cancel that one", r.ID)
	}
	var growth limits.Bytes
	if w.detail == nil {
		growth = r.bytes()
	} else {
		growth = limits.Bytes(len(r.Correlation) - len(w.detail.correlation))
	}
	const ordinary = 64 // bytes of Correlation Data, with which an outcome can always be collected
	if len(r.Correlation) > ordinary && growth > 0 && t.bytes+growth > t.Limits.MaxWaitBytes {
		return t.errNoBytes()
	}
	w.owner.disown(w)
	r.Client.adopt(w)
	w.maxReply = int32(r.MaxReply)
	if w.detail == nil && len(r.Correlation) > 0 {
		t.unwatch(w)
		w.detail = &detail{terms: r.Terms}
		t.watch(w)
	}
	if d := w.detail; d != nil {
		t.charge(w, growth)
		d.correlation = bytes.Clone(r.Correlation)
	}
	switch {
	case w.state == pending:
		t.acknowledge(w, r.Ack, true)
	case w.detail.unsaved > 0: // the outcome is sent as soon as it is on disk
		t.awaitDisk(w)
	default:
		t.events = append(t.events, w.event(*w.detail.outcome))
	}
	return nil
}

func (t *Table) acknowledge(w *Wait, asked, resumed bool) {
	switch d := w.detail; {
	case !asked:
	case d == nil || !d.unconfirmed:
		t.events = append(t.events, w.event(wire.Reply{Status: wire.Armed, Resumed: resumed}))
	case resumed:
		d.owesResumed = true
	default:
		d.owesArmed = true
	}
}

// Confirm says that an unconfirmed wait's messages now reach the table, and
// sends the "armed" that it was owed. A match confirms a wait too.
func (t *Table) Confirm(w *Wait) {
	if d := w.detail; d != nil && d.unconfirmed && w.state == pending {
		d.unconfirmed = false
		t.acknowledge(w, d.owesArmed, false)
		t.acknowledge(w, d.owesResumed, true)
	}
}
