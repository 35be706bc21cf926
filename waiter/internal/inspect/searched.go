package inspect

// This file says what the console's search can find a wait by: the words and tests that its row shows.

import (
	"cmp"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// searched is what a search looks through.
type searched struct {
	texts []string
	tests []search.Test
}

func (d *description) selectedBy(s *search.Search) bool {
	if f, ok := s.Filter(); ok && d.concerns(f) {
		return true
	}
	name := nameOf(&d.Terms)
	row := searched{texts: make([]string, 0, 16)}
	row.texts = append(row.texts, cmp.Or(d.id, d.replyTo), d.user, name.String(), name.Topic())
	row.addKind(d)
	for i := range d.Conditions {
		c := &d.Conditions[i]
		for _, f := range c.Filters {
			row.texts = append(row.texts, f.TopicFilter())
		}
		row.addCondition(c.Describe())
	}
	return s.FindsWith(row.tests, row.texts...)
}

func (r *searched) addIf(shown bool, text string) {
	if shown {
		r.texts = append(r.texts, text)
	}
}

func (r *searched) addKind(d *description) {
	r.addIf(d.Durable, "durable")
	r.addIf(d.Follow && !d.IsQueue(), "follow")
	r.addIf(d.InOrder, "in order")
	r.addIf(d.Together, "together")
	r.addIf(d.Mode == wire.AnyOf, "any of")
	r.addIf(d.Mode == wire.Barrier, "barrier")
	r.addIf(d.Mode == wire.Lock, "lock")
	r.addIf(d.Mode == wire.Job, "job")
	r.addIf(d.IsQueue(), "queue")
	if d.Claim != nil {
		r.texts = append(r.texts, d.Claim.Queue, d.Claim.Worker)
	}
	if d.outcome != nil {
		r.texts = append(r.texts, string(d.outcome.Status))
	}
}

func (r *searched) addCondition(c wire.PendingCondition) {
	r.texts = append(r.texts, c.Filters...)
	r.texts = append(r.texts, c.Name, string(c.Where), string(c.From), c.For, c.Silent)
	r.addIf(c.From != nil, "from")
	r.addIf(c.For != "", "for")
	r.addIf(c.Silent != "", "silent for")
	r.addIf(c.Merge, "merging fields")
	r.addIf(c.Retained, "or retained")
	r.addIf(c.Failure, "fails on")
	r.addTests(jsontext.Raw(c.Where))
	r.addTests(jsontext.Raw(c.From))
}

// addTests takes each value of an "in" for a test of its own.
func (r *searched) addTests(object jsontext.Raw) {
	for path, operators := range object.Each {
		for operator, operand := range operators.Each {
			if !operand.IsArray() {
				test := search.Test{Path: path.Text(), Operator: operator.Text(), Value: operand.Text()}
				r.tests = append(r.tests, test)
				continue
			}
			for _, value := range operand.Each {
				r.tests = append(r.tests, search.Test{Path: path.Text(), Operator: "eq", Value: value.Text()})
			}
		}
	}
}
