package waiter

import (
	"context"
	"fmt"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// maxReasons bounds what is said of one near miss.
const maxReasons = 8

func (w *Waiter) handleExplain(r *request) link.Receipt {
	e, err := r.settings.parser().Explain(r.Payload)
	return w.inspect(r, e.Envelope, err, func(ctx context.Context) []byte { return wire.JSON(w.Explain(ctx, r.client.User(), e)) })
}

// Explain says what a message would do to the waits that user may see, and
// changes nothing. It ends early with ctx.
func (w *Waiter) Explain(ctx context.Context, user string, e wire.Explain) wire.Explanation {
	value := wire.ValueOf(e.Payload, false)
	t := trial{
		classes: e.Classes, payload: where.NewPayload(e.Payload), policy: w.Settings().Access,
		result: wire.Explanation{Value: value.JSON, Matches: []wire.Finding{}, NearMisses: []wire.Finding{}},
	}
	if value.Base64 {
		t.result.Encoding = "base64"
	}
	for _, c := range e.Classes {
		t.result.Classes = append(t.result.Classes, c.String())
		if !t.policy.Rights(user).MayPublish(c) {
			t.result.Unpermitted = append(t.result.Unpermitted, c.String())
		}
	}
	t.result.Next = wire.Cursor(w.scan(ctx, user, e.Cursor, func(s *sighting) bool { t.try(s); return true }))
	t.result.Trim(w.pageBytes())
	return t.result
}

// A trial takes an imagined message past the waits.
type trial struct {
	classes []class.Class
	payload where.Payload
	policy  *access.Policy
	result  wire.Explanation

	user    string
	visible []class.Class // the classes that user may receive; nil until asked
}

func (t *trial) try(s *sighting) {
	t.result.Considered++
	if t.visible == nil || s.user != t.user {
		rights := t.policy.Rights(s.user)
		t.user, t.visible = s.user, slices.DeleteFunc(slices.Clone(t.classes), func(c class.Class) bool { return !rights.MayReceive(c) })
	}
	if s.Mode == wire.Barrier {
		if slices.Contains(t.classes, s.Barrier) {
			t.result.Missed++
			t.result.Show(wire.Finding{Pending: s.describe(0, 0), Distance: int(hidden), Reasons: []string{"a barrier is released by its parties, never by a message"}})
		}
		return
	}
	if condition, effect := t.effect(s); effect != "" {
		if t.result.Matched++; t.result.Shows(0) {
			t.result.Show(wire.Finding{Pending: s.describe(condition, condition+1), Effect: effect})
		}
		return
	}
	nearest, least := -1, 0
	for i := range s.Conditions {
		if d, near := t.distance(s, i); near && (nearest < 0 || d < least) {
			nearest, least = i, d
		}
	}
	if nearest < 0 {
		return
	}
	if t.result.Missed++; t.result.Shows(least) {
		t.result.Show(wire.Finding{Pending: s.describe(nearest, nearest+1), Distance: least, Reasons: t.reasons(s, nearest)})
	}
}

// effect returns the first condition that the message would meet, and what that
// would do to the wait, if anything.
func (t *trial) effect(s *sighting) (first int, effect string) {
	first, open := -1, false
	for i := range s.Conditions {
		switch {
		case s.met(i):
		case !s.Conditions[i].MetBy(t.visible, &t.payload):
			open = true
		case first < 0:
			first = i
		}
	}
	switch {
	case first < 0:
		return 0, ""
	case s.Follow:
		return first, wire.Feeds
	case s.Mode == wire.AllOf && open:
		return first, wire.Advances
	}
	return first, wire.Ends
}

// distance ranks a condition that the message does nothing for. It is near if
// any of its filters matches or nearly does, or if it would be met a second time.
func (t *trial) distance(s *sighting, condition int) (distance int, near bool) {
	c := &s.Conditions[condition]
	if distance = 1; s.met(condition) {
		return distance, c.MetBy(t.visible, &t.payload)
	}
	for _, f := range c.Filters {
		m := t.miss(f)
		distance, near = distance+int(m.kind), near || m.kind != unrelated
	}
	return distance, near
}

// miss returns how f differs from the class that comes closest to it.
func (t *trial) miss(f class.Filter) miss {
	if slices.ContainsFunc(t.visible, f.Matches) {
		return miss{}
	}
	best := miss{kind: unrelated, filter: f}
	for _, c := range t.classes {
		if m := compare(f, c); m.kind < best.kind {
			best = m
		}
	}
	return best
}

func (t *trial) reasons(s *sighting, condition int) (reasons []string) {
	c := &s.Conditions[condition]
	if s.met(condition) {
		return []string{"this condition has been met already"}
	}
	for _, f := range c.Filters {
		switch m := t.miss(f); {
		case m.kind == none:
		case len(c.Filters) > 1 && (m.kind == misspelt || m.kind == sibling):
			reasons = append(reasons, fmt.Sprintf("no class matches %s: %s", f, m.reason(s.user)))
		default:
			reasons = append(reasons, m.reason(s.user))
		}
	}
	if reasons = append(reasons, c.Where.Failures(&t.payload)...); len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
	}
	return reasons
}
