package waiter

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

func (w *Waiter) handleExplain(r *request) link.Receipt {
	e, err := r.settings.parser().Explain(r.Payload)
	return w.inspect(*r, e.Envelope, err, func(ctx context.Context, v *viewer) []byte { return wire.JSON(v.explain(ctx, e)) })
}

// Explain says what a message would do to the waits that user may see, and
// changes nothing. It ends early with ctx.
func (w *Waiter) Explain(ctx context.Context, user string, e wire.Explain) wire.Explanation {
	return w.newViewer(user, "").explain(ctx, e)
}

// A trial is a copy of a wait, which an imagined message may change.
type trial struct {
	sighting
	excerpt match.Wait
	grants  match.Grants
	at      time.Duration
}

func (v *viewer) explain(ctx context.Context, e wire.Explain) wire.Explanation {
	m := new(match.Message)
	m.Start(&e.Message, false)
	value := m.Reading.Value(false)
	result := wire.Explanation{Value: value.JSON, Matches: []wire.Finding{}, NearMisses: []wire.Finding{}}
	if value.Base64 {
		result.Encoding = "base64"
	}
	for _, c := range e.Classes {
		result.Classes = append(result.Classes, c.String())
		if !v.rights.MayPublish(c) {
			result.Unpermitted = append(result.Unpermitted, c.String())
		}
	}
	var trials []trial
	take := func(now time.Duration, slot int, wait *table.Wait) {
		if wait.Pending() {
			excerpt, grants := v.table.Excerpt(wait, e.Classes)
			trials = append(trials, trial{v.sight(now, slot, wait), excerpt, grants, now})
		}
	}
	result.Next = wire.Cursor(v.scan(ctx, e.Cursor, take, func() (resume int, stop bool) {
		for i := range trials {
			v.try(&trials[i], m, &result)
		}
		trials = trials[:0]
		return 0, false
	}))
	result.Trim(wire.PageBytes(&v.Settings().Limits))
	return result
}

func (v *viewer) try(t *trial, m *match.Message, result *wire.Explanation) {
	m.ShowTo(t.grants)
	verdict := t.excerpt.Try(t.at, m)
	result.Considered++
	switch {
	case !verdict.Near:
		return
	case verdict.Effect != "":
		result.Matched++
	default:
		result.Missed++
	}
	if result.Shows(verdict.Distance) {
		result.Show(wire.Finding{
			Pending: v.describe(&t.sighting, verdict.Condition, min(verdict.Condition+1, len(t.Conditions))),
			Effect:  verdict.Effect, Distance: verdict.Distance, Reasons: t.excerpt.Reasons(verdict, m, t.user),
		})
	}
}
