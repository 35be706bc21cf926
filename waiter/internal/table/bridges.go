package table

// This file keeps clocks from running out on time in which a bridge could not hear.

import (
	"fmt"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// backlogPatience is how long after the start a stored wait's deadline waits for a bridge's backlog.
const backlogPatience = 30 * time.Second

// A Bridge is a link over which some classes come.
type Bridge struct {
	name    string // empty for another broker's, whose client id is not for everyone
	all     match.Source
	unheard match.Source  // what does not come just now
	horizon time.Duration // all that it was to bring by then has been offered
	wanted  bool          // a clock waits for a later horizon
	started time.Duration // until its first backlog has come, when the service did; otherwise -1
}

// AddBridge enters one that does not hear yet. atStart says that the stored waits are still to be restored.
func (t *Table) AddBridge(now time.Duration, name string, source match.Source, atStart bool) *Bridge {
	b := &Bridge{name: name, all: source, unheard: source, started: -1}
	if atStart {
		b.started = now
	}
	t.bridges = append(t.bridges, b)
	return b
}

// RemoveBridge lets the clocks of its classes start again, and run freely.
func (t *Table) RemoveBridge(now time.Duration, b *Bridge) {
	t.bridges = slices.DeleteFunc(t.bridges, func(other *Bridge) bool { return other == b })
	b.unheard = b.all
	t.BridgeHears(now, b, nil)
}

// BridgeHears says that its backlog has come, and that all but refused arrives from now
// on. The clocks of its classes start again, since QoS 0 is not kept through an outage.
func (t *Table) BridgeHears(now time.Duration, b *Bridge, refused []class.Filter) {
	wasUnheard := b.unheard
	b.unheard = match.Source{Filters: refused, Except: b.all.Except}
	b.started = -1
	if !wasUnheard.Empty() {
		t.Each(func(w *Wait) {
			if w.detail != nil {
				t.restartClocks(now, w, wasUnheard)
				t.schedule(w)
			}
		})
	}
	t.BridgeHeardUpTo(now, b, now)
}

func (t *Table) restartClocks(now time.Duration, w *Wait, s match.Source) {
	if restarted := w.detail.RestartClocks(now, s); restarted && w.stores() {
		t.noteGap(w)
	}
}

// BridgeIsDeaf says that nothing arrives over it.
func (t *Table) BridgeIsDeaf(now time.Duration, b *Bridge) {
	b.unheard = b.all
	t.BridgeHeardUpTo(now, b, b.horizon)
}

// BridgeHeardUpTo moves its horizon.
func (t *Table) BridgeHeardUpTo(now time.Duration, b *Bridge, horizon time.Duration) {
	b.horizon, b.wanted = max(b.horizon, horizon), false
	for w, awaited := range t.behindBridge {
		if awaited == b {
			delete(t.behindBridge, w)
			t.schedule(w)
		}
	}
	t.Expire(now)
}

// AwaitsBridges reports whether [Bridge.HasHeldClocks] may hold for any.
func (t *Table) AwaitsBridges() bool { return len(t.behindBridge) > 0 }

// HasHeldClocks reports whether a clock is waiting for [Table.BridgeHeardUpTo].
func (b *Bridge) HasHeldClocks() bool { return b.wanted }

// BridgeMissed interrupts the waits for which a bridge may have lost a message, or gives them a gap.
func (t *Table) BridgeMissed(now time.Duration, b *Bridge, lost []class.Filter, why string) {
	t.Expire(now)
	source := match.Source{Filters: lost, Except: b.all.Except}
	reason := fmt.Sprintf("the bridge %q may have missed messages: %s", b.name, why)
	t.Each(func(w *Wait) {
		switch {
		case !w.listensTo(source):
		case w.stores():
			t.InterruptWait(now, w)
			if w.state == pending {
				t.listen(now, w)
			}
		default:
			t.EndInterrupted(now, w, reason)
		}
	})
}

// sayIfMissed interrupts a wait, or gives it a gap, if a replay that it has not taken would have mattered as news.
func (t *Table) sayIfMissed(now time.Duration, w *Wait, o *offer) {
	switch {
	case w.state != pending || !w.wouldTakeAsNews(o):
	case w.stores():
		t.noteGap(w)
	default:
		const reason = "another broker's bridge has returned with a retained message that may be old or new"
		t.EndInterrupted(now, w, reason)
	}
}

// wouldTakeAsNews is given an offer that has been shown to w.
func (w *Wait) wouldTakeAsNews(o *offer) bool {
	if w.detail == nil {
		return slices.ContainsFunc(o.Visible, w.filter.Matches)
	}
	for i := range w.detail.Conditions {
		c := &w.detail.Conditions[i]
		wantsNews := !c.Retained && c.Silent == 0 && !w.detail.Settled(i)
		if wantsNews && class.Selects(c.Filters, o.Visible) && c.Where.Hold(&o.Reading.Fields) {
			return true
		}
	}
	return false
}

// listensTo reports whether a message from a source could still matter to w. A filter
// that is only the bridge's state topic, in either spelling, watches the link itself.
func (w *Wait) listensTo(s match.Source) bool {
	overlaps := func(f class.Filter) bool { return s.Overlaps(f) && f.TopicFilter() != s.Except.Topic()+"/#" }
	if w.detail == nil {
		return overlaps(w.filter)
	}
	for i, c := range w.detail.Conditions {
		if !w.detail.Settled(i) && slices.ContainsFunc(c.Filters, overlaps) {
			return true
		}
	}
	return false
}

// heldByBridge reports whether the clock that is due may not run out, and acts on that.
func (t *Table) heldByBridge(now time.Duration, w *Wait, due time.Duration) bool {
	for _, b := range t.bridges {
		switch unheard := w.detail.DueDependsOn(b.unheard); {
		case unheard && w.stores():
			t.restartClocks(now, w, b.unheard)
		case unheard:
			t.EndInterrupted(now, w, b.deafness())
		case due > b.horizon && w.detail.DueDependsOn(b.all):
			b.wanted = true
			t.behindBridge[w] = b
		default:
			continue
		}
		return true
	}
	return false
}

func (b *Bridge) deafness() string {
	if b.name == "" {
		return "a clock ran out while another broker's bridge, which brings its messages, was away"
	}
	return fmt.Sprintf("a clock ran out while the bridge %q could not hear", b.name)
}

// backlogDeadline returns until when a wait from before the start stays for an answer
// that may be in a bridge's backlog, or 0.
func (t *Table) backlogDeadline(w *Wait) (until time.Duration) {
	for _, b := range t.bridges {
		if b.started >= 0 && w.since <= b.started && w.Durable() && w.state == pending && w.listensTo(b.all) {
			until = max(until, b.started+backlogPatience)
		}
	}
	return until
}
