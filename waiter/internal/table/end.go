package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// End gives a wait its outcome, unless it has one already. A reply without a
// status drops the wait without a word.
func (t *Table) End(now time.Duration, w *Wait, outcome wire.Reply) {
	if w.state != pending {
		return
	}
	durable := w.Durable()
	if !durable || outcome.Status != wire.Matched { // or else Saved does it
		t.unwatch(w)
	}
	if w.detail != nil {
		t.endDetail(now, w, &outcome)
	}
	if w.IsQueue() {
		t.remove(w)
		return
	}
	e := t.emit(w, &outcome)
	e.Ended, e.Waited = true, now-w.since
	if durable {
		e.Reply.Gap = w.detail.gap
		w.detail.unsaved++
	}
	if durable && outcome.Status != wire.Cancelled {
		e.Reply.Match = e.Reply.Match.Kept(t.room())
		t.charge(w, limits.Bytes(e.Reply.Match.Size()+outcome.ReasonSize()))
		t.keep(w, e.Reply, max(now+t.ResultTTL, w.deadline))
		e.Save = w.record()
		return
	}
	e.Forget = durable
	t.note(w, w.leaveLedger())
	t.remove(w)
}

// EndInterrupted is End with the outcome interrupted. The reason must quote no message.
func (t *Table) EndInterrupted(now time.Duration, w *Wait, reason string) {
	t.End(now, w, wire.Reply{Status: wire.Interrupted, Reason: reason, Quoted: []class.Class{}})
}

func (t *Table) endDetail(now time.Duration, w *Wait, outcome *wire.Reply) {
	d := w.detail
	t.closeBacklog(now, w)
	t.releaseClocks(w)
	before := sizeOf(d)
	d.Release()
	t.recharge(w, before)
	if d.Mode == wire.Barrier {
		t.leave(w)
	}
	if d.Claim != nil {
		t.notices = append(t.notices, Notice{Wait: w, Ended: true, Reply: *outcome})
	}
}

// remove undoes insert.
func (t *Table) remove(w *Wait) {
	if w.state == kept {
		t.kept--
	}
	w.state = removed
	t.clearAlarm(w)
	t.leaveReplyGroup(w)
	t.disown(w.share)
	t.slots[w.slot], t.free = nil, append(t.free, w.slot)
	t.bytes -= longNames(w.id, w.filter.TopicFilter())
	if w.detail != nil {
		t.bytes -= w.detail.bytes
	}
}

// Cancel ends the wait, or clears the kept outcome, that has this key. Without
// an id it ends all of the reply topic's waits but the durable ones. It returns
// how many there were: 0 means that a match or the deadline got there first.
func (t *Table) Cancel(now time.Duration, key wire.Key) (cancelled int) {
	return t.cancel(now, key, func(*Wait) bool { return true })
}

// CancelOwn is Cancel among one user's waits. Anonymous users share reply topics.
func (t *Table) CancelOwn(now time.Duration, key wire.Key, user string) (cancelled int) {
	return t.cancel(now, key, func(w *Wait) bool { return w.User() == user || w.Lost() })
}

func (t *Table) cancel(now time.Duration, key wire.Key, may func(*Wait) bool) (cancelled int) {
	t.Expire(now)
	if key.ID == "" {
		t.eachOrdinary(t.replyGroups[key.ReplyTo], func(w *Wait) {
			if may(w) {
				t.End(now, w, wire.Reply{Status: wire.Cancelled})
				cancelled++
			}
		})
		return cancelled
	}
	switch w := t.Find(key); {
	case w == nil || !may(w):
		return 0
	case w.state == kept:
		t.forget(w, false)
	default:
		t.End(now, w, wire.Reply{Status: wire.Cancelled})
	}
	return 1
}
