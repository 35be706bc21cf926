package inspect

import (
	"context"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Explain says what a message would do to the waits. It ends early with ctx.
func (v *Viewer) Explain(ctx context.Context, e wire.Explain) wire.Explanation {
	m := new(match.Offered)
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
	result.Next = wire.Cursor(v.scan(ctx, scan{
		cursor: e.Cursor,
		copyMore: func(t *table.Table, wait *table.Wait, d *description) {
			if wait.Pending() {
				d.excerpt, d.Grants = t.Excerpt(wait, e.Classes)
			}
		},
		visit: func(d *description) bool {
			if d.outcome == nil {
				v.try(d, m, &result)
			}
			return true
		},
	}))
	result.Trim(wire.PageBytes(v.source.Limits()))
	return result
}

func (v *Viewer) try(d *description, m *match.Offered, result *wire.Explanation) {
	m.ShowTo(d.Grants)
	verdict := d.excerpt.Try(d.at, m)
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
			Pending:  v.spell(d, verdict.Condition, min(verdict.Condition+1, len(d.Conditions))),
			Effect:   verdict.Effect,
			Distance: verdict.Distance,
			Reasons:  d.excerpt.Reasons(verdict, m, d.user).Sentences(),
		})
	}
}
