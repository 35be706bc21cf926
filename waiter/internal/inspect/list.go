package inspect

import (
	"context"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// List returns a page of the waits and kept outcomes, and after them of the holds. It ends early with ctx.
func (v *Viewer) List(ctx context.Context, l wire.List) wire.Listing {
	page := wire.Listing{Waits: []wire.Pending{}, Service: v.source.Service(v.user)}
	v.causes = l.Causes
	room := wire.PageBytes(v.source.Limits())
	add := func(d *description) bool {
		if !v.asksFor(&l, d.listed()) {
			return true
		}
		p := v.spell(d, 0, len(d.Conditions))
		room -= len(wire.JSON(p)) + len(",")
		switch n := len(page.Waits) + len(page.Outcomes); {
		case n > 0 && (n >= l.Limit || room < 0):
			return false
		case d.outcome != nil:
			page.Outcomes = append(page.Outcomes, p)
		default:
			page.Waits = append(page.Waits, p)
		}
		return true
	}
	var next int
	if l.Cursor < firstHold {
		next = v.scan(ctx, scan{cursor: l.Cursor, visit: add})
	}
	if next == 0 && l.Cursor < firstHold {
		page.Waits = append(page.Waits, v.deafQueues(&l)...)
	}
	if next == 0 {
		next = v.listHolds(ctx, &l, &page, room)
	}
	page.Next = wire.Cursor(next)
	return page
}

// A listed is what a list's request can select a wait or a hold by.
type listed struct {
	user, queue string
	name        class.Class
	conditions  []wire.Condition
}

func (d *description) listed() listed {
	s := listed{user: d.user, name: nameOf(&d.Terms), conditions: d.Conditions}
	if d.Claim != nil {
		s.queue = d.Claim.Queue
	}
	return s
}

func (v *Viewer) asksFor(l *wire.List, s listed) bool {
	if l.Queue != "" && (s.queue != l.Queue || s.user != v.user) {
		return false
	}
	return !slices.ContainsFunc(l.Filters, func(f class.Filter) bool { return !concerns(f, s.name, s.conditions) })
}
