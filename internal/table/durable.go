package table

import (
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Restore enters a stored wait whatever the limits are, since it was promised.
// r is its request, parsed again.
func (t *Table) Restore(r *Request, stored *wire.DurableWait) *Wait {
	w := t.insert(r, stored.Since, stored.Deadline)
	progress := stored.Progress
	if stored.Outcome != nil {
		progress = stored.Outcome.AllOf
		t.keep(w, *stored.Outcome, stored.Deadline)
		t.charge(w, matchBytes(stored.Outcome.Match))
	}
	for _, p := range progress {
		t.charge(w, matchBytes(p.Match))
	}
	if w.state == pending {
		copy(w.detail.progress, progress)
		w.detail.gap = true
		t.watch(w)
	}
	return w
}

// record returns what the store must have of a durable wait as it is now.
func (w *Wait) record() *wire.DurableWait {
	d := w.detail
	r := &wire.DurableWait{
		Key: wire.Key{ReplyTo: w.inbox.topic, ID: w.id}, User: w.owner.user,
		Request: d.request, Correlation: d.correlation, Since: w.since, Deadline: w.deadline, Outcome: d.outcome,
	}
	if d.outcome == nil {
		r.Progress = slices.Clone(d.progress)
	}
	return r
}

func (t *Table) keep(w *Wait, outcome wire.Reply, until time.Duration) {
	w.state, w.detail.outcome = kept, &outcome
	t.kept++
	t.setDeadline(w, until)
}

func (t *Table) forget(w *Wait, expired bool) {
	e := w.event(wire.Reply{})
	e.Forget, e.Expired = true, expired
	w.detail.unsaved++
	t.unwatch(w)
	t.remove(w)
	t.events = append(t.events, e)
}

// Saved says that the disk has the change that an event asked for. Its reply, if
// any, now goes to whoever last sent the request.
//
// Until then a met condition stays in the index. A crash would open it again, so
// a second message that meets it must not be acknowledged before the first.
func (t *Table) Saved(w *Wait, reply wire.Reply) {
	d := w.detail
	if d.unsaved--; d.unsaved == 0 {
		for i := range d.watches {
			if w.state != pending || d.progress[i].Match != nil {
				t.watches.removeField(&d.watches[i])
			}
		}
	}
	if reply.Status != "" {
		t.events = append(t.events, w.event(reply))
	}
}

// awaitDisk holds back the acknowledgement of the call in progress.
func (t *Table) awaitDisk(w *Wait) { t.events = append(t.events, w.event(wire.Reply{})) }

// hold returns a match that w may keep after its message has gone. Past
// limits.max_wait_bytes the value is left out, and the reply will say so.
func (t *Table) hold(w *Wait, m *wire.Match) *wire.Match {
	if m == nil {
		return nil
	}
	held := *m // the strings share the memory of the whole packet
	held.SourceGUID, held.SourceDes, held.Classes = strings.Clone(m.SourceGUID), strings.Clone(m.SourceDes), nil
	for _, c := range m.Classes {
		own, _ := class.FromTopic(strings.Clone(c.Topic()))
		held.Classes = append(held.Classes, own)
	}
	if t.bytes+matchBytes(m) > t.Limits.MaxWaitBytes {
		held.Value = wire.Value{}
	}
	t.charge(w, matchBytes(&held))
	return &held
}

func matchBytes(m *wire.Match) limits.Bytes {
	if m == nil {
		return 0
	}
	size := len(m.Value.JSON) + len(m.SourceGUID) + len(m.SourceDes)
	for _, c := range m.Classes {
		size += len(c.Topic())
	}
	return limits.Bytes(size)
}
