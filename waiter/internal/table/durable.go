package table

import (
	"bytes"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Restore enters a stored wait whatever the limits are, since it was promised.
// r is its request, parsed again.
func (t *Table) Restore(now time.Duration, r *Request, stored *wire.DurableWait) *Wait {
	w := t.insert(r, stored.Since)
	d := w.detail
	before := sizeOf(d)
	if outcome := stored.Outcome; outcome != nil {
		d.Release()
		d.Recall(outcome.AllOf, nil)
		t.recharge(w, before)
		t.charge(w, limits.Bytes(outcome.Match.Size()+outcome.ReasonSize()))
		t.keep(w, *outcome, stored.Deadline)
		return w
	}
	w.deadline, d.gap = stored.Deadline, true
	d.Recall(stored.Progress, stored.Memory)
	t.recharge(w, before)
	t.watch(w)
	t.listen(now, w)
	t.regrant(now, w)
	return w
}

// record returns what the store must have of a durable wait as it is now.
func (w *Wait) record() *wire.DurableWait {
	d := w.detail
	r := &wire.DurableWait{
		Key: wire.Key{ReplyTo: w.ReplyTo(), ID: w.id}, User: w.User(),
		Request: d.request, Correlation: d.correlation, Since: w.since, Deadline: w.deadline, Outcome: d.outcome,
	}
	if d.outcome == nil {
		r.Progress, r.Memory = d.Lasting(), d.Memory()
	}
	return r
}

// markTriggered stores r in place of the wait's first request, and answers once that is written.
func (t *Table) markTriggered(now time.Duration, w *Wait, r *Request) {
	d := w.detail
	t.charge(w, limits.Bytes(len(r.Payload)-len(d.request)))
	d.request, d.triggered = bytes.Clone(r.Payload), true
	d.unsaved++
	var reply wire.Reply
	if r.Ack {
		reply = w.armed(now, true)
	}
	t.emit(w, &reply).Save = w.record()
}

func (t *Table) keep(w *Wait, outcome wire.Reply, until time.Duration) {
	w.state = kept
	w.deadline = until
	w.detail.outcome = &outcome
	t.kept++
	t.schedule(w)
}

func (t *Table) forget(w *Wait, expired bool) {
	e := t.emit(w, &wire.Reply{})
	e.Forget, e.Expired = true, expired
	w.detail.unsaved++
	t.unwatch(w)
	t.remove(w)
}

// Saved says that the disk has the change that an event asked for. Its reply, if
// any, now goes to whoever last sent the request.
//
// Until then a met condition stays in the index. A crash would open it again, so
// a second message that meets it must not be acknowledged before the first.
func (t *Table) Saved(w *Wait, reply wire.Reply) {
	w.detail.unsaved--
	switch {
	case w.detail.unsaved > 0:
	case w.state == pending:
		t.unwatchSettled(w)
	default:
		t.unwatch(w)
	}
	if reply.Status != "" {
		t.emit(w, &reply)
	}
}

// awaitDisk holds back the acknowledgement of the call in progress.
func (t *Table) awaitDisk(w *Wait) { t.emit(w, &wire.Reply{}) }

// Record returns what the store must have of the durable wait with this key, or nil if there is none.
func (t *Table) Record(key wire.Key) *wire.DurableWait {
	if w := t.Find(key); w != nil && w.Durable() {
		return w.record()
	}
	return nil
}
