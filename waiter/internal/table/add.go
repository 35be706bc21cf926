package table

import (
	"bytes"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A Request is a wait that its sender is entitled to. Its ReplyTo is the reply
// topic, and its Timeout has the default filled in.
type Request struct {
	wire.Wait
	Client      *Client
	Payload     []byte // the request as it was sent
	Correlation []byte
	Unconfirmed bool // "armed" must wait for [Table.Confirm]
	Admitted    bool // [Table.Admit] has found room for it under this lock, and its messages are out
}

// Plain reports whether r is one filter and no more. The table then keeps
// nothing of its Conditions but that filter.
func (r *Request) Plain() bool {
	if _, ok := onlyFilter(&r.Terms); !ok || r.Follow || r.Durable || r.Unconfirmed ||
		r.Select != nil || len(r.Correlation) > 0 {
		return false
	}
	return !r.Causes && !r.Conditions[0].Retained && r.Conditions[0].Name == ""
}

// bytes estimates the memory that r takes beyond a plain wait's.
func (r *Request) bytes() limits.Bytes {
	if r.Plain() {
		return 0
	}
	const (
		perPart    = 128 // a parsed test or a watch, beside its text
		perTracker = 384
	)
	size := len(r.Payload) + len(r.Correlation)
	for i := range r.Conditions {
		c := &r.Conditions[i]
		size += perPart * (1 + c.Where.Operands() + c.From.Operands())
		if c.Remembers() {
			size += perTracker
		}
		if c.From != nil {
			size += fromBytes
		}
		if c.Merge {
			size += mergeBytes
		}
	}
	return limits.Bytes(size)
}

// Find returns the pending wait or kept outcome that has this key, or nil.
func (t *Table) Find(key wire.Key) *Wait { return t.findIn(t.replyGroups[key.ReplyTo], key.ID) }

// Add arms a wait and returns it. If r repeats a wait that the table has, that
// one goes on instead, and Add returns nil.
func (t *Table) Add(now time.Duration, r *Request) (*Wait, *wire.Error) {
	t.Expire(now)
	if w := t.findIn(t.replyGroupOf(r), r.ID); w != nil {
		err := t.resume(now, w, r)
		if err == nil && r.Mode == wire.Barrier {
			t.release(now, t.barriers[r.Barrier]) // the member may have been away
		}
		t.dropIfLate(now, r)
		return nil, err
	}
	if err := t.Admit(r); err != nil && !r.Admitted {
		return nil, err
	}
	w := t.insert(r, now)
	if r.Timeout > 0 {
		w.deadline = now + r.Timeout
	}
	t.watch(w)
	t.listen(now, w)
	t.enterInLedger(w)
	t.acknowledge(now, w, r.Ack, false)
	if r.Mode == wire.Barrier {
		t.join(now, w)
	}
	t.dropIfLate(now, r)
	return w, nil
}

// dropIfLate is for a request that was still on its way when its sender left.
func (t *Table) dropIfLate(now time.Duration, r *Request) {
	if r.Client.presence == link.Gone {
		t.leaveIdleReplyGroup(r.Client)
		t.AudienceChanged(now, r.ReplyTo)
	}
}

// Admit reports why there is no room for r as a new wait, if there is none.
func (t *Table) Admit(r *Request) *wire.Error {
	switch {
	case t.len() >= t.Limits.MaxWaits:
		return wire.Errorf(wire.Limit, "the service already has limits.max_waits (%d) waits", t.Limits.MaxWaits)
	case *r.Client.waits >= t.Limits.MaxWaitsPerClient && !r.Client.shared:
		return wire.Errorf(wire.Limit, "this client already has limits.max_waits_per_client (%d) waits",
			t.Limits.MaxWaitsPerClient)
	case !t.hasBytesFor(r):
		return t.errNoBytes()
	}
	if r.Mode == wire.Barrier {
		if b := t.barriers[r.Barrier]; b != nil && b.parties != r.Parties {
			return wire.Errorf(wire.BadRequest, "barrier %q is waiting for %d parties, not %d",
				r.Barrier, b.parties, r.Parties)
		}
	}
	return nil
}

// hasBytesFor is always true of a plain wait with short names, which limits.max_waits allows for.
func (t *Table) hasBytesFor(r *Request) bool {
	filter, _ := onlyFilter(&r.Terms)
	size := r.bytes() + longNames(r.ID, filter.TopicFilter())
	if long := longNames(r.ReplyTo, ""); long > 0 && t.replyGroupOf(r) == nil {
		size += long
	}
	if size == 0 && !index.HasLevels(filter) {
		return true
	}
	return t.bytes+t.indexBytes()+size <= t.Limits.MaxWaitBytes
}

// longNames returns the charge for a wait's id and filter, or for a reply topic.
func longNames(a, b string) limits.Bytes {
	const free = 128
	return limits.Bytes(max(0, len(a)+len(b)-free))
}

func (t *Table) errNoBytes() *wire.Error {
	return wire.Errorf(wire.Limit, "waits and stored outcomes already fill limits.max_wait_bytes (%s)",
		t.Limits.MaxWaitBytes)
}

// insert enters a wait everywhere but in the index and the alarms.
func (t *Table) insert(r *Request, since time.Duration) *Wait {
	w := &Wait{id: r.ID, since: since, maxReply: int32(r.MaxReply), raw: r.Raw, explain: r.Explain, alarm: noAlarm}
	w.links[sameFilter] = unlinked
	if f, ok := onlyFilter(&r.Terms); ok {
		w.filter = f
	}
	t.bytes += longNames(w.id, w.filter.TopicFilter())
	if !r.Plain() {
		t.giveDetail(w, r)
		t.charge(w, r.bytes())
		t.recharge(w, size{})
	}
	if last := len(t.free) - 1; last >= 0 {
		w.slot, t.free = t.free[last], t.free[:last]
		t.slots[w.slot] = w
	} else {
		w.slot, t.slots = int32(len(t.slots)), append(t.slots, w)
	}
	t.adopt(r.Client, w, t.openReplyGroup(r))
	t.enterReplyGroup(w)
	return w
}

func (t *Table) giveDetail(w *Wait, r *Request) {
	w.detail = &detail{
		Matcher: match.NewMatcher(r.Terms), correlation: bytes.Clone(r.Correlation), before: t.samples.offered,
		causes: r.Causes, unconfirmed: r.Unconfirmed, holdsArmed: r.Unconfirmed,
	}
	if r.Durable {
		w.detail.durability = &durability{request: bytes.Clone(r.Payload), triggered: r.Triggered}
	}
}

// resume hands a wait to whoever sent its request again. It keeps its deadline.
func (t *Table) resume(now time.Duration, w *Wait, r *Request) *wire.Error {
	if err := checkSame(w, r); err != nil {
		return err
	}
	growth := r.bytes()
	if w.detail != nil {
		growth = limits.Bytes(len(r.Correlation) - len(w.detail.correlation))
	}
	const ordinary = 64 // bytes of Correlation Data, with which an outcome can always be collected
	if len(r.Correlation) > ordinary && growth > 0 && t.bytes+growth > t.Limits.MaxWaitBytes {
		return t.errNoBytes()
	}
	earlierShare := w.share
	earlierEntry := w.leaveLedger()
	earlierGrants := t.grants(w.requester())
	t.adopt(r.Client, w, earlierShare.replyGroup)
	t.disown(earlierShare)
	w.maxReply, w.explain = int32(r.MaxReply), r.Explain
	if w.detail == nil && (len(r.Correlation) > 0 || r.Causes) {
		w.detail = &detail{Matcher: match.NewMatcher(r.Terms)}
	}
	if w.detail != nil {
		t.charge(w, growth)
		w.detail.correlation, w.detail.causes = bytes.Clone(r.Correlation), r.Causes
	}
	t.enterInLedger(w)
	t.note(w, earlierEntry)
	switch {
	case w.state == pending && r.Triggered:
		t.markTriggered(now, w, r)
	case w.state == pending:
		t.acknowledge(now, w, r.Ack, true)
	case w.detail.unsaved > 0: // the outcome is sent as soon as it is on disk
		t.awaitDisk(w)
	default:
		t.emit(w, w.detail.outcome)
	}
	if t.grants(w.requester()) != earlierGrants {
		t.regrant(now, w)
	}
	return nil
}

func checkSame(w *Wait, r *Request) *wire.Error {
	if w.Lost() {
		return nil
	}
	// Anonymous users share reply topics. A client has no name only while there are no users.
	if r.Client.user != "" && r.Client.user != w.User() {
		return wire.Errorf(wire.IDInUse, "id %q names another user's wait on this reply topic; use a new id", r.ID)
	}
	terms := w.Terms()
	if terms.Equal(&r.Terms) {
		return nil
	}
	terms.Raw = r.Raw
	if terms.Equal(&r.Terms) {
		return wire.Errorf(wire.IDInUse, `id %q names this wait, but with "raw":%t; send it as it was first sent`,
			r.ID, w.raw)
	}
	return wire.Errorf(wire.IDInUse,
		"id %q already names a different wait on this reply topic; use a new id, or cancel that one", r.ID)
}

func (t *Table) acknowledge(now time.Duration, w *Wait, asked, resumed bool) {
	switch d := w.detail; {
	case !asked:
	case d == nil || !d.holdsArmed:
		t.emit(w, new(w.armed(now, resumed)))
	case resumed:
		d.owesResumed = true
	default:
		d.owesArmed = true
	}
}

func (w *Wait) armed(now time.Duration, resumed bool) wire.Reply {
	return wire.Reply{
		Status:    wire.Armed,
		Resumed:   resumed,
		Triggered: w.Durable() && w.detail.triggered,
		Left:      max(0, w.deadline-now),
	}
}

// Confirm says that an unconfirmed wait's messages now reach the table. It starts
// the wait's clocks, and sends the "armed" that it was owed.
func (t *Table) Confirm(now time.Duration, w *Wait) {
	if d := w.detail; d != nil && w.state == pending {
		d.unconfirmed = false
		t.releaseArmed(now, w)
		t.listen(now, w)
	}
}

// releaseArmed sends the "armed" that waits for a confirmation, or for a match.
func (t *Table) releaseArmed(now time.Duration, w *Wait) {
	if d := w.detail; d.holdsArmed {
		d.holdsArmed = false
		t.acknowledge(now, w, d.owesArmed, false)
		t.acknowledge(now, w, d.owesResumed, true)
	}
}
