package waiter

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A Ref names one wait, with or without an id, and never a later one in its place.
type Ref struct {
	slot  int
	since time.Duration
}

// Compare orders waits by when they were armed, with no ties.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.since, other.since), cmp.Compare(r.slot, other.slot))
}

// MarshalText spells the reference for a page to send back.
func (r Ref) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d@%d", r.slot, r.since), nil }

// UnmarshalText is the inverse of [Ref.MarshalText].
func (r *Ref) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d@%d", &r.slot, &r.since)
	return err
}

// A Found is as little of a wait as it takes to count and sort it.
type Found struct {
	Ref
	Place string        // its barrier, or the first filter that it still needs to succeed
	Left  time.Duration // 0 without a timeout
}

// A Survey is what one user may see of the table.
type Survey struct {
	Pending, Kept           int // whatever was searched for
	FoundPending, FoundKept []Found
}

// Survey counts all the waits and kept outcomes that user may see, and finds
// those that search selects. It holds the table for a few slots at a time, and
// ends early with ctx.
func (w *Waiter) Survey(ctx context.Context, user string, search *Search) Survey {
	type entry struct {
		Found
		searchable
		needed int
		kept   bool
	}
	var (
		survey  Survey
		entries []entry
	)
	take := func(now time.Duration, slot int, wait *table.Wait) {
		terms := wait.Terms()
		entries = append(entries, entry{
			Found{Ref: Ref{slot, wait.Since()}, Left: max(0, wait.Deadline()-now)},
			searchable{wait.ID(), wait.User(), wait.ReplyTo(), terms},
			firstNeeded(terms.Conditions, wait.Progress()), !wait.Pending(),
		})
	}
	w.newViewer(user, "").scan(ctx, 0, take, func() (resume int, stop bool) {
		for i := range entries {
			e, count, found := &entries[i], &survey.Pending, &survey.FoundPending
			if e.kept {
				count, found = &survey.Kept, &survey.FoundKept
			}
			*count++
			if search.selects(&e.searchable) {
				e.Place = placeOf(&e.terms, e.needed)
				*found = append(*found, e.Found)
			}
		}
		entries = entries[:0]
		return 0, false
	})
	return survey
}

func visible(now time.Duration, wait *table.Wait, user string, admin bool) bool {
	return wait != nil && (admin || wait.User() == user) && (wait.Deadline() == 0 || wait.Deadline() > now)
}

func firstNeeded(conditions []wire.Condition, progress []wire.Progress) int {
	for i := range conditions {
		if !meansFailure(&conditions[i]) && (progress == nil || progress[i].Match == nil) {
			return i
		}
	}
	return 0
}

func placeOf(terms *wire.Terms, needed int) string {
	if terms.Mode == wire.Barrier {
		return terms.Barrier.String()
	}
	return terms.Conditions[needed].Filters[0].String()
}

// find returns the wait that ref names, if it is still there and user may see
// it. The caller holds the table.
func (w *Waiter) find(now time.Duration, user string, ref Ref) *table.Wait {
	wait := w.table.At(ref.slot)
	if !visible(now, wait, user, w.Settings().Access.Rights(user).Admin()) || wait.Since() != ref.since {
		return nil
	}
	return wait
}

// Describer returns a function, for one answer, that describes a wait as
// [Waiter.List] does. That reports false if the wait has ended.
func (w *Waiter) Describer(user string) func(Ref) (_ wire.Pending, ok bool) {
	v := w.newViewer(user, "")
	return func(ref Ref) (wire.Pending, bool) {
		now := w.lock()
		wait := w.find(now, user, ref)
		if wait == nil || !wait.Pending() {
			w.mu.Unlock()
			return wire.Pending{}, false
		}
		s := w.sight(now, ref.slot, wait)
		w.mu.Unlock()
		return v.describe(&s, 0, len(s.Conditions)), true
	}
}

// DescribeKept describes a kept outcome. It reports false if that has gone.
func (w *Waiter) DescribeKept(user string, ref Ref) (_ Outcome, ok bool) {
	var e ending
	w.mu.Lock()
	wait := w.find(w.now(), user, ref)
	ok = wait != nil && !wait.Pending()
	if ok {
		e.set(wait, w.table.Outcome(wait))
	}
	w.mu.Unlock()
	return e.describe(user, w.Settings().Access.Rights(user)), ok
}

// CancelOne cancels a pending wait or, with kept, discards a kept outcome. Unlike
// a cancel by id, it never discards an outcome that came while the user was
// deciding. It reports whether there was one, and why that is not yet on disk.
func (w *Waiter) CancelOne(user string, ref Ref, kept bool) (cancelled bool, err error) {
	now := w.lock()
	wait := w.find(now, user, ref)
	cancelled = wait != nil && wait.Pending() != kept
	if cancelled && kept {
		w.table.Cancel(now, wire.Key{ReplyTo: wait.ReplyTo(), ID: wait.ID()})
	} else if cancelled {
		w.table.End(now, wait, wire.Reply{Status: wire.Cancelled})
	}
	commit := w.unlockAndDeliver()
	w.broker.Flush()
	if commit != nil {
		err = commit.Wait()
	}
	return cancelled, err
}
