package table

// This file holds what waits have gathered to the grants of the moment. Every
// reply, and every look at a kept outcome, passes through shown.

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

var errLostGrant = wire.Errorf(wire.NotAuthorized,
	"the user may no longer receive what this wait listens to, so its silence would prove nothing")

// Regrant says that the world's grants have changed. A wait forgets the classes
// that it can hear no more. It is rejected if that would pass for a silence, or
// if one of them has met a condition of its all_of.
func (t *Table) Regrant(now time.Duration) {
	t.policy++
	t.Each(func(w *Wait) { t.regrant(now, w) })
}

func (t *Table) regrant(now time.Duration, w *Wait) {
	d := w.detail
	if d == nil || w.state != pending {
		return
	}
	grants := t.grants(w.requester())
	t.regrantJournals(w, grants)
	t.retellFrom(d)
	before := sizeOf(d)
	intact := d.Regrant(grants)
	t.recharge(w, before)
	if !intact {
		t.End(now, w, wire.Reply{Status: wire.Rejected, Error: errLostGrant})
	} else if _, whole := shownProgress(grants, d.Conditions, d.Progress); !whole {
		t.End(now, w, wire.Reply{Status: wire.Rejected, Error: wire.ErrWithdrawn})
	}
}

// Dismiss rejects a wait if it is pending, and leaves nothing of it.
func (t *Table) Dismiss(now time.Duration, w *Wait, why *wire.Error) {
	t.End(now, w, wire.Reply{Status: wire.Rejected, Error: why})
	if w.state == kept {
		t.forget(w, false)
	}
}

// Outcome returns a kept outcome as its user may have it now, or nil if w has none.
func (t *Table) Outcome(w *Wait) *wire.Reply {
	if w.state != kept {
		return nil
	}
	return new(t.shown(w, *w.detail.outcome))
}

// shown returns a reply of w, which has detail, without what its user may not
// receive. What w keeps stays whole, so a grant that comes back finds it.
func (t *Table) shown(w *Wait, r wire.Reply) wire.Reply {
	if r.Match == nil && r.AllOf == nil && r.Reason == "" {
		return r
	}
	grants, conditions := t.grants(w.requester()), w.detail.Conditions
	var whole bool
	r.AllOf, whole = shownProgress(grants, conditions, r.AllOf)
	if r.Match != nil {
		r.Match = shownMatch(grants, r.Match, filtersOf(conditions, r.Condition))
		whole = r.Match != nil
	}
	if !whole && r.Status == wire.Matched {
		return wire.Reply{ID: r.ID, Status: wire.Rejected, Error: wire.ErrWithdrawn, Gap: r.Gap}
	}
	if r.Reason != "" && !t.mayRead(w, grants, r.Quoted) {
		r.Reason = reason.Withheld
		r.Causes = nil
		r.Quoted = []class.Class{}
	}
	return r
}

// mayRead judges a reason. One that was stored without what it quotes may quote
// anything that the wait's filters match.
func (t *Table) mayRead(w *Wait, grants match.Grants, quoted []class.Class) bool {
	if quoted != nil {
		return match.AllReceivable(grants, quoted)
	}
	for i := range w.detail.Conditions {
		for _, f := range w.detail.Conditions[i].Filters {
			if !t.world.ReceivesAll(w.User(), f) {
				return false
			}
		}
	}
	return true
}

// filtersOf returns those of the named condition. A barrier has none.
func filtersOf(conditions []wire.Condition, name string) []class.Filter {
	for i := range conditions {
		if conditions[i].Name == name {
			return conditions[i].Filters
		}
	}
	return nil
}

// shownMatch leaves out the classes that may not be received. It returns nil if
// the others would not have matched the filters.
func shownMatch(grants match.Grants, m *wire.Match, filters []class.Filter) *wire.Match {
	classes := match.Receivable(grants, m.Classes)
	switch {
	case len(classes) == len(m.Classes):
		return m
	case len(classes) == 0 || !class.Selects(filters, classes):
		return nil
	}
	narrowed := *m
	narrowed.Classes = classes
	return &narrowed
}

// shownProgress is shownMatch for each condition of an all_of. One whose match
// is lost stays met, but has no value or class; the result is then not whole.
func shownProgress(
	grants match.Grants, conditions []wire.Condition, all []wire.Progress,
) (_ []wire.Progress, whole bool) {
	whole = true
	for i, p := range all {
		if p.Match == nil || match.AllReceivable(grants, p.Match.Classes) {
			continue
		}
		m := shownMatch(grants, p.Match, conditions[i].Filters)
		if m == nil {
			m, whole = &wire.Match{}, false
		}
		all = slices.Clone(all)
		all[i].Match = m
	}
	return all, whole
}
