package match

// This file lets the table ask which classes a clock depends on, since some come
// over a link that can be down.

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Source is the classes that come one way.
type Source struct {
	Filters []class.Filter
	Except  class.Class // which is published here
	Topics  Topics      // further ones; may be nil
}

// Topics are a set of classes that may change at any time.
type Topics interface {
	Empty() bool
	Has(class.Class) bool
	Overlaps(class.Filter) bool
}

// Empty reports whether the source brings nothing.
func (s Source) Empty() bool { return len(s.Filters) == 0 && (s.Topics == nil || s.Topics.Empty()) }

func (s Source) brings(c class.Class) bool {
	if s.Topics != nil && s.Topics.Has(c) {
		return true
	}
	return c != s.Except && slices.ContainsFunc(s.Filters, func(f class.Filter) bool { return f.Matches(c) })
}

// Overlaps reports whether the source brings any class of a filter.
func (s Source) Overlaps(f class.Filter) bool {
	if s.Topics != nil && s.Topics.Overlaps(f) {
		return true
	}
	return f.TopicFilter() != s.Except.Topic() && slices.ContainsFunc(s.Filters, f.Overlaps)
}

// dependsOn reports whether a message from a source could stop a subject's clock.
func (t *tracker) dependsOn(n int32, s Source) bool {
	if name := t.all[n].name; name != nobody {
		return slices.ContainsFunc(classesOf(name), s.brings)
	}
	return slices.ContainsFunc(t.Filters, s.Overlaps)
}

// DueDependsOn reports whether a message from a source could stop the clock that is [Matcher.Due].
func (w *Matcher) DueDependsOn(s Source) bool {
	_, condition := w.nextClock()
	t := w.tracker(condition)
	return t.dependsOn(t.first(running), s)
}

// RestartClocks sets back to now those that depend on a source, and reports whether there were any.
func (w *Matcher) RestartClocks(now time.Duration, s Source) (restarted bool) {
	for _, t := range w.trackers {
		for _, n := range slices.Collect(t.in(running)) {
			if t.dependsOn(n, s) {
				t.all[n].since = now
				t.move(n, running)
				restarted = true
			}
		}
	}
	return restarted
}
