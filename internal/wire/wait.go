package wire

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Wait is a request on the wait topic.
type Wait struct {
	Envelope
	Terms
	Timeout time.Duration // 0 if the request names none
	Ack     bool
	Explain bool // a timeout is to say why
	Causes  bool // and to list the parts of that for programs

	Triggered bool  // its sender has done what should cause the message, which a durable wait records
	Send      *Send // published if the wait is new; nil for nothing
}

// MaxTimeout keeps deadlines far from overflow.
const MaxTimeout = 100 * 365 * 24 * time.Hour

var (
	conditionFields = []string{
		"message_class", "where", "merge", "retained", "name", "for", "from", "silent", "failure",
	}
	waitFields = []string{
		"message_class", "reply_to", "id", "timeout", "ack", "explain", "causes", "raw", "select", "max_reply",
		"where", "merge", "retained", "name", "for", "from", "silent",
		"any_of", "all_of", "in_order", "together", "need", "follow", "barrier", "parties", "durable",
		"lock", "slots", "queue", "lease", "attempts", "worker", "release",
		"publish", "holding", "triggered",
	}
)

// A Scratch holds the condition of a wait that is one condition itself. A caller that
// keeps nothing of the result can use it again, which spares two allocations.
type Scratch struct {
	condition [1]Condition
	filter    [1]class.Filter
}

// Wait reads a request on the wait topic.
func (p Parser) Wait(payload []byte) (Wait, *Error) {
	var w Wait
	err := p.ReadWait(payload, &w, new(Scratch))
	return w, err
}

// ReadWait is Wait into the caller's memory. w must be zero.
func (p Parser) ReadWait(payload []byte, w *Wait, scratch *Scratch) *Error {
	r, own, modes := reader{Parser: p}, &scratch.condition[0], 0
	*own = Condition{Filters: scratch.filter[:0]}
	w.Explain = p.ExplainByDefault
	r.requestOfSize(p.SizeOfWait(payload), payload, waitFields, func(f field) {
		switch f.name {
		case "id", "reply_to", "max_reply":
			r.envelope(&w.Envelope, f)
		case "timeout":
			w.Timeout = r.duration(f)
		case "ack":
			w.Ack = r.flag(f)
		case "explain":
			w.Explain = r.flag(f)
		case "causes":
			w.Causes = r.flag(f)
		case "raw":
			w.Raw = r.flag(f)
		case "select":
			w.Select = r.paths(f)
		case "follow":
			w.Follow = r.flag(f)
		case "durable":
			w.Durable = r.flag(f)
		case "in_order":
			w.InOrder = r.flag(f)
		case "together":
			w.Together = r.flag(f)
		case "need":
			w.Need = r.count(f)
		case "parties":
			w.Parties = r.count(f)
		case "any_of":
			w.Mode, w.Conditions, modes = AnyOf, r.conditions(f), modes+1
		case "all_of":
			w.Mode, w.Conditions, modes = AllOf, r.conditions(f), modes+1
		case "barrier":
			w.Mode, w.Barrier, modes = Barrier, r.class(r.text(f)), modes+1
		case "lock", "slots", "queue", "lease", "attempts", "worker", "release":
			r.claim(w, f)
		case "publish", "holding":
			r.send(w, f)
		case "triggered":
			w.Triggered = r.flag(f)
		default:
			r.condition(own, f)
		}
	})
	if len(own.Filters) > 0 {
		w.Conditions, modes = scratch.condition[:], modes+1
	}
	if w.Claim != nil {
		r.checkClaim(w, modes)
	}
	switch {
	case modes == 0 && w.Claim == nil:
		r.fail(BadRequest, `say what to wait for, as in "message_class":"wkf.order"; `+
			`or use any_of, all_of, barrier, lock or queue`)
	case modes > 1:
		r.fail(BadRequest, "give only one of message_class, any_of, all_of and barrier")
	case w.Mode != Single && (own.hasFields() || own.Name != ""):
		r.fail(BadRequest, "where, merge, for, from, silent, "+
			"retained and name belong beside a message_class, inside each condition")
	}
	for i := range w.Conditions {
		w.Conditions[i].Together = w.Together && !w.Conditions[i].Failure
		r.checkCondition(&w.Conditions[i])
	}
	w.Explain = w.Explain || w.Causes
	r.checkCombination(w)
	if w.Send != nil {
		r.checkSend(w)
	}
	return r.err
}

// hasFields reports whether the condition says more of a message than its class.
func (c *Condition) hasFields() bool {
	return c.Where != nil || c.From != nil || c.Merge || c.Retained || c.For+c.Silent > 0
}

func (r *reader) condition(c *Condition, f field) {
	switch f.name {
	case "message_class":
		r.oneOrMore(f, func(text string) { c.Filters = append(c.Filters, r.filter(text)) })
	case "name":
		c.Name = r.name(f)
	case "retained":
		c.Retained = r.flag(f)
	case "failure":
		c.Failure = r.flag(f)
	case "merge":
		c.Merge = r.flag(f)
	case "where":
		c.Where = r.tests(f)
	case "from":
		c.From = r.tests(f)
		if len(c.From) == 0 {
			r.fail(BadRequest, `from has no tests; say what an earlier message must pass, as in {"state":"running"}`)
		}
	case "for":
		c.For = r.duration(f)
	case "silent":
		c.Silent = r.duration(f)
	}
}

func (r *reader) conditions(list field) (conditions []Condition) {
	for _, element := range list.Each {
		if len(conditions) == r.Limits.MaxConditions {
			r.fail(Limit, "%s lists more than limits.max_conditions (%d)", list.name, r.Limits.MaxConditions)
		}
		if r.err != nil || !list.IsArray() {
			break
		}
		var c Condition
		r.object(field{"a condition", element}, conditionFields, func(f field) { r.condition(&c, f) })
		if c.Filters == nil {
			r.fail(BadRequest, "condition %d of %s has no message_class", len(conditions), list.name)
		}
		if c.Name == "" {
			c.Name = strconv.Itoa(len(conditions))
		}
		conditions = append(conditions, c)
	}
	if conditions == nil {
		r.fail(BadRequest, `%s must be a list of conditions, `+
			`as in [{"message_class":"job.done"},{"message_class":"job.failed"}]`, list.name)
	}
	return slices.Clone(conditions) // without spare room, since the wait keeps it
}

func (r *reader) tests(f field) where.Tests {
	tests, err := where.Read(f.name, f.Raw)
	if err == nil && !r.Stored {
		err = tests.CheckSyntax(f.name)
	}
	if err != nil {
		r.fail(BadRequest, "%v", err)
	} else if len(tests) > r.Limits.MaxTests {
		r.fail(Limit, "%s has more tests than limits.max_tests (%d)", f.name, r.Limits.MaxTests)
	}
	return tests
}

func (r *reader) paths(f field) (paths []where.Path) {
	n := f.strings(r.Limits.MaxTests, func(text string) {
		path := where.Path(strings.Clone(text))
		err := path.Check()
		if err == nil && !r.Stored {
			err = path.CheckSyntax()
		}
		if err != nil {
			r.fail(BadRequest, "%s %.80q: %v", f.name, text, err)
		}
		paths = append(paths, path)
	})
	if n <= 0 {
		r.fail(BadRequest, `%s must be a list of paths, as in ["ENERGY.Power","Time"]`, f.name)
	} else if n > r.Limits.MaxTests {
		r.fail(Limit, "%s has more paths than limits.max_tests (%d)", f.name, r.Limits.MaxTests)
	}
	return paths
}

func (r *reader) duration(f field) time.Duration {
	d, err := time.Duration(0), duration.ErrNotPositive
	switch {
	case f.IsString():
		d, err = duration.Parse(f.Text())
	case f.IsNumber():
		if seconds, _ := strconv.ParseFloat(f.Text(), 64); seconds > 0 { // infinite if it is out of range
			d, err = max(1, time.Duration(min(seconds, MaxTimeout.Seconds())*float64(time.Second))), nil
		}
	default:
		err = errors.New(`give text such as "1.5s", "10m" or "2d", or a number of seconds`)
	}
	if err != nil {
		r.fail(BadRequest, "%s: %v", f.name, err)
	}
	return min(d, MaxTimeout)
}
