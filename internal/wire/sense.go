package wire

// This file refuses waits whose fields are each well formed, but make no sense together.

import "slices"

func (r *reader) checkCondition(c *Condition) {
	switch {
	case c.Silent > 0 && c.For > 0:
		r.fail(BadRequest, "for and silent exclude each other: "+
			"for is how long messages keep passing where, and silent how long none comes")
	case c.Silent > 0 && c.From != nil:
		r.fail(BadRequest, "from and silent exclude each other; "+
			"to wait for a message and then a silence, use all_of with in_order")
	case c.For > 0 && len(c.Where) == 0:
		r.fail(BadRequest, "for needs where: the tests that messages must keep passing")
	case c.From != nil && len(c.Where) == 0:
		r.fail(BadRequest, "from needs where: the tests that the later message must pass")
	case c.Merge && len(c.Where) == 0:
		r.fail(BadRequest, "merge needs where: the tests that are to see the latest value of their fields")
	}
}

func (r *reader) checkCombination(w *Wait) {
	switch {
	case (w.Mode == Barrier) != (w.Parties > 0):
		r.fail(BadRequest, `barrier and parties go together, as in {"barrier":"shift.start","parties":20}`)
	case w.Parties > r.Limits.MaxWaits:
		r.fail(Limit, "%d parties could never wait at once; limits.max_waits is %d", w.Parties, r.Limits.MaxWaits)
	case w.Follow && (w.Mode == AllOf || w.Mode == Barrier):
		r.fail(BadRequest, "follow does not combine with all_of or barrier")
	case w.Durable && (w.Follow || w.Mode == Barrier):
		r.fail(BadRequest, "durable does not combine with follow or barrier")
	case w.Durable && w.ID == "":
		r.fail(BadRequest, "a durable wait needs an id, by which to collect its outcome")
	case w.Triggered && !w.Durable:
		r.fail(BadRequest, "triggered is a record that only a durable wait keeps")

	case w.Mode != AllOf && (w.InOrder || w.Together || w.Need > 0):
		r.fail(BadRequest, "in_order, together and need say how the conditions of an all_of count, "+
			"and this wait has no all_of")
	case w.Mode != AnyOf && w.Mode != AllOf &&
		slices.ContainsFunc(w.Conditions, func(c Condition) bool { return c.Failure }):
		r.fail(BadRequest, "failure marks a condition of an any_of or all_of, and this wait has neither")
	case w.Mode == AllOf && (w.Required() == 0 || slices.ContainsFunc(w.Conditions[w.Required():], isNoPlainFailure)):
		r.fail(BadRequest, "list the failures of an all_of after its other conditions, and give them no for or silent")
	case w.InOrder && w.Together:
		r.fail(BadRequest, "in_order and together exclude each other: one after another, or all at one moment")
	case w.InOrder && w.Need > 0:
		r.fail(BadRequest, "need does not combine with in_order; to stop sooner, leave the last conditions out")
	case w.Need > w.Required():
		r.fail(BadRequest, "need is %d, but all_of has only %d conditions", w.Need, w.Required())

	case w.Select != nil && w.Raw:
		r.fail(BadRequest, "select and raw exclude each other: the value is either some fields or the whole payload")
	case w.Select != nil && !slices.ContainsFunc(w.Conditions, func(c Condition) bool { return c.Silent == 0 }):
		r.fail(BadRequest, "select takes fields from a message, and a barrier or a silence has none")

	case w.MaxReply > 0 && w.MaxReply < w.shortestReply():
		r.fail(BadRequest, "max_reply must be at least %d for this request", w.shortestReply())
	}
}

func isNoPlainFailure(c Condition) bool { return !c.Failure || c.For+c.Silent > 0 }

// shortestReply is a size that every reply to w can be cut down to.
func (w *Wait) shortestReply() int {
	longest := Reply{ID: w.ID, Status: Interrupted, Gap: w.Durable}
	if w.Follow {
		longest.Seq = 1 << 40
	}
	if w.Claim != nil {
		longest.Hold, longest.Gap = w.Claim.longestHold(), w.Claim.Queue != ""
	}
	size := longest.encode(nil, bare).Len()
	if w.Mode == AnyOf || w.Mode == AllOf {
		for _, c := range w.Conditions[w.Required():] { // escapes can make a shorter name the longer one
			longest.Condition = c.Name
			size = max(size, longest.encode(nil, bare).Len())
		}
	}
	return size
}
