package wire

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/duration"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// A Wait is a request on the wait topic.
type Wait struct {
	Envelope
	Terms
	Timeout time.Duration // 0 if the request names none
	Ack     bool
	Explain bool // a timeout is to say why
}

// MaxTimeout keeps deadlines far from overflow.
const MaxTimeout = 100 * 365 * 24 * time.Hour

var (
	conditionFields = []string{"message_class", "where", "retained", "name", "for", "from", "silent"}
	waitFields      = []string{
		"message_class", "reply_to", "id", "timeout", "ack", "explain", "raw", "select", "max_reply",
		"where", "retained", "name", "for", "from", "silent",
		"any_of", "all_of", "in_order", "together", "need", "follow", "barrier", "parties", "durable",
	}
)

// Wait reads a request on the wait topic.
func (p Parser) Wait(payload []byte) (Wait, *Error) {
	var (
		r     = reader{Parser: p}
		w     Wait
		own   Condition
		modes int
	)
	r.request(payload, waitFields, func(f field) {
		switch f.name {
		case "id", "reply_to", "max_reply":
			r.envelope(&w.Envelope, f)
		case "timeout":
			w.Timeout = r.duration(f)
		case "ack":
			w.Ack = r.flag(f)
		case "explain":
			w.Explain = r.flag(f)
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
		default:
			r.condition(&own, f)
		}
	})
	if own.Filters != nil {
		w.Conditions, modes = []Condition{own}, modes+1
	}
	switch {
	case modes == 0:
		r.fail(BadRequest, `say what to wait for, as in "message_class":"wkf.order"; or use any_of, all_of or barrier`)
	case modes > 1:
		r.fail(BadRequest, "give only one of message_class, any_of, all_of and barrier")
	case w.Mode != Single && (own.Where != nil || own.Retained || own.Name != "" || own.From != nil || own.For+own.Silent > 0):
		r.fail(BadRequest, "where, for, from, silent, retained and name belong beside a message_class, inside each condition")
	}
	for i := range w.Conditions {
		w.Conditions[i].Together = w.Together
		r.checkCondition(&w.Conditions[i])
	}
	r.checkCombination(&w)
	return w, r.err
}

func (r *reader) condition(c *Condition, f field) {
	switch f.name {
	case "message_class":
		r.oneOrMore(f, func(text string) { c.Filters = append(c.Filters, r.filter(text)) })
	case "name":
		c.Name = r.name(f)
	case "retained":
		c.Retained = r.flag(f)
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

func (r *reader) conditions(list field) []Condition {
	elements := list.Array()
	switch {
	case !list.IsArray() || len(elements) == 0:
		r.fail(BadRequest, `%s must be a list of conditions, as in [{"message_class":"job.done"},{"message_class":"job.failed"}]`, list.name)
		return nil
	case len(elements) > r.Limits.MaxConditions:
		r.fail(Limit, "%s lists more than limits.max_conditions (%d)", list.name, r.Limits.MaxConditions)
		return nil
	}
	conditions := make([]Condition, len(elements))
	for i, element := range elements {
		c := &conditions[i]
		r.object(field{"a condition", element}, conditionFields, func(f field) { r.condition(c, f) })
		if c.Filters == nil {
			r.fail(BadRequest, "condition %d of %s has no message_class", i, list.name)
		}
		if c.Name == "" {
			c.Name = strconv.Itoa(i)
		}
	}
	return conditions
}

func (r *reader) tests(f field) where.Tests {
	tests, err := where.Parse(f.Result)
	if err != nil {
		r.fail(BadRequest, "%s%s", f.name, strings.TrimPrefix(err.Error(), "where"))
	} else if len(tests) > r.Limits.MaxTests {
		r.fail(Limit, "%s has more tests than limits.max_tests (%d)", f.name, r.Limits.MaxTests)
	}
	return tests
}

func (r *reader) paths(f field) (paths []where.Path) {
	for _, element := range f.Array() {
		if element.Type != gjson.String {
			paths = nil
			break
		}
		paths = append(paths, where.Path(strings.Clone(element.Str)))
	}
	if len(paths) == 0 {
		r.fail(BadRequest, `%s must be a list of paths, as in ["ENERGY.Power","Time"]`, f.name)
	}
	return paths
}

func (r *reader) duration(f field) time.Duration {
	d, err := time.Duration(0), duration.ErrNotPositive
	switch {
	case f.Type == gjson.String:
		d, err = duration.Parse(f.Str)
	case f.Type != gjson.Number:
		err = errors.New(`give text such as "1.5s", "10m" or "2d", or a number of seconds`)
	case f.Num > 0:
		d, err = max(1, time.Duration(min(f.Num, MaxTimeout.Seconds())*float64(time.Second))), nil
	}
	if err != nil {
		r.fail(BadRequest, "%s: %v", f.name, err)
	}
	return min(d, MaxTimeout)
}
