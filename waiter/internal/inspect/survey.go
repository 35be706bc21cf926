package inspect

// This file finds waits for the console, and describes the few that it shows.

import (
	"context"
	"hash/fnv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Survey counts all the waits, kept outcomes, locks and queues, and finds those that s selects.
// It ends early with ctx.
func (v *Viewer) Survey(ctx context.Context, s *search.Search) wire.Survey {
	var survey wire.Survey
	shared := sharedByName{}
	v.scan(ctx, scan{visit: func(d *description) bool {
		count, found := &survey.Pending, &survey.FoundPending
		if d.outcome != nil {
			count, found = &survey.Kept, &survey.FoundKept
		} else if d.Claim != nil {
			shared.addWait(d)
		}
		*count++
		exact := !s.Empty() && d.id == s.Text()
		if s.Empty() || exact || d.selectedBy(s) {
			*found = append(*found, wire.Found{Ref: d.namedRef(), Place: d.place(), Left: d.left, Exact: exact})
		}
		return true
	}})
	v.addHolds(shared)
	survey.Shared, survey.FoundShared = len(shared), shared.selectedBy(s)
	return survey
}

// namedRef returns a reference that outlasts a restart. Its hash must do so too, and so has no seed.
func (d *description) namedRef() wire.Ref {
	name := fnv.New64a()
	for _, part := range [...]string{d.user, d.replyTo, d.id} {
		name.Write([]byte(part))
		name.Write([]byte{0})
	}
	return wire.Ref{Slot: d.ref.Slot, Since: d.ref.Since, Name: name.Sum64()}
}

// Locate returns ref with the slot that its wait or kept outcome has now. If that has gone, the slot
// is -1, and replaced says whether a later one has its id, as when a requester asks again after a restart.
func (v *Viewer) Locate(ref wire.Ref) (located wire.Ref, replaced bool) {
	located.Slot = -1
	found := false
	visit := func(d *description) bool {
		switch other := d.namedRef(); {
		case other.Name != ref.Name:
		case d.Durable && other.Since < ref.Since: // its record has the moment before it was stored
			located, found = other, true
		case other.Since != ref.Since:
			replaced = d.id != ""
		case !found || other.Slot == ref.Slot:
			located, found = other, true
		}
		return true
	}
	v.scan(context.Background(), scan{visit: visit})
	return located, replaced && !found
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
	v.quotes.Grants = v.rightsOver(d.user, d.clientID)
	return v.spell(&d, 0, len(d.Conditions)), true
}

// rightsOver lets a user see what its own wait could, whose grants had a client's id for %c.
func (v *Viewer) rightsOver(user, clientID string) *access.Rights {
	if user != v.user {
		return v.rights
	}
	return v.rights.For(clientID)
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
