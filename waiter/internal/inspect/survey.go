package inspect

// This file finds waits for the console, and describes the few that it shows.

import (
	"cmp"
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Survey counts all the waits and kept outcomes, and finds those that s selects.
// It ends early with ctx.
func (v *Viewer) Survey(ctx context.Context, s *search.Search) wire.Survey {
	var survey wire.Survey
	v.scan(ctx, scan{visit: func(d *description) bool {
		count, found := &survey.Pending, &survey.FoundPending
		if d.outcome != nil {
			count, found = &survey.Kept, &survey.FoundKept
		}
		*count++
		if d.selectedBy(s) {
			*found = append(*found, wire.Found{Ref: d.ref, Place: d.place(), Left: d.left})
		}
		return true
	}})
	return survey
}

func (d *description) selectedBy(s *search.Search) bool {
	if s.Empty() {
		return true
	}
	if f, ok := s.Filter(); ok && d.concerns(f) {
		return true
	}
	name := nameOf(&d.Terms)
	texts := append(make([]string, 0, 8), cmp.Or(d.id, d.replyTo), d.user, name.String(), name.Topic())
	if d.Claim != nil {
		texts = append(texts, d.Claim.Queue, d.Claim.Worker)
	}
	for i := range d.Conditions {
		c := &d.Conditions[i]
		for _, f := range c.Filters {
			texts = append(texts, f.TopicFilter())
		}
		spelt := c.Describe()
		texts = append(texts, spelt.Filters...)
		texts = append(texts, spelt.Name, string(spelt.Where), string(spelt.From))
	}
	return s.Finds(texts...)
}

// Pending describes a wait as [Viewer.List] does, with its causes. It reports false
// if the wait has ended.
func (v *Viewer) Pending(ref wire.Ref) (_ wire.Pending, ok bool) {
	var d description
	v.source.Look(func(now time.Duration, t *table.Table) {
		wait := v.Find(now, t, ref)
		ok = wait != nil && wait.Pending()
		if ok {
			d = describe(now, t, ref.Slot, wait)
		}
	})
	if !ok {
		return wire.Pending{}, false
	}
	v.causes = true
	return v.spell(&d, 0, len(d.Conditions)), true
}

// Kept describes a kept outcome. It reports false if that has gone.
func (v *Viewer) Kept(ref wire.Ref) (_ wire.Outcome, ok bool) {
	var e ending
	v.source.Look(func(now time.Duration, t *table.Table) {
		wait := v.Find(now, t, ref)
		ok = wait != nil && !wait.Pending()
		if ok {
			e.set(wait, t.Outcome(wait))
		}
	})
	return v.spellEnding(&e), ok
}
