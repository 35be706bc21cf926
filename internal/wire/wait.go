package wire

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Mode says how a wait's conditions combine.
type Mode uint8

// The modes. A Barrier has no conditions.
const (
	Single Mode = iota
	AnyOf
	AllOf
	Barrier
)

// A Condition is met by a message that matches every filter and passes Where.
type Condition struct {
	Name     string // in any_of and all_of: as given, or else the index
	Filters  []class.Filter
	Where    where.Tests
	Retained bool
}

// Terms are what a wait waits for. A request sent again must repeat them.
type Terms struct {
	Conditions []Condition
	Barrier    class.Class
	Parties    int
	Mode       Mode
	Raw        bool
	Follow     bool
	Durable    bool
}

// A Wait is a request on the wait topic.
type Wait struct {
	Envelope
	Terms
	Timeout time.Duration // 0 if the request names none
	Ack     bool
}

// MaxTimeout keeps deadlines far from overflow.
const MaxTimeout = 100 * 365 * 24 * time.Hour

var (
	conditionFields = []string{"message_class", "where", "retained", "name"}
	waitFields      = []string{
		"message_class", "reply_to", "id", "timeout", "ack", "raw", "max_reply",
		"where", "retained", "name", "any_of", "all_of", "follow", "barrier", "parties", "durable",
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
		case "timeout":
			w.Timeout = r.timeout(f)
		case "ack":
			w.Ack = r.flag(f)
		case "raw":
			w.Raw = r.flag(f)
		case "follow":
			w.Follow = r.flag(f)
		case "durable":
			w.Durable = r.flag(f)
		case "parties":
			w.Parties = r.count(f)
		case "any_of":
			w.Mode, w.Conditions, modes = AnyOf, r.conditions(f), modes+1
		case "all_of":
			w.Mode, w.Conditions, modes = AllOf, r.conditions(f), modes+1
		case "barrier":
			w.Mode, w.Barrier, modes = Barrier, r.class(r.text(f)), modes+1
		default:
			r.envelope(&w.Envelope, f)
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
	case w.Mode != Single && (own.Where != nil || own.Retained || own.Name != ""):
		r.fail(BadRequest, "where, retained and name belong beside a message_class, inside each condition")
	}
	r.checkCombination(&w)
	return w, r.err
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
	case w.MaxReply > 0 && w.MaxReply < w.shortestReply():
		r.fail(BadRequest, "max_reply must be at least %d for this request", w.shortestReply())
	}
}

// shortestReply is a size that every reply to w can be cut down to.
func (w *Wait) shortestReply() int {
	longest := Reply{ID: w.ID, Status: Interrupted, Gap: w.Durable}
	if w.Follow {
		longest.Seq = 1 << 40
	}
	size := longest.encode(nil, bare).Len()
	if w.Mode == AnyOf {
		for _, c := range w.Conditions { // escapes can make a shorter name the longer one
			longest.Condition = c.Name
			size = max(size, longest.encode(nil, bare).Len())
		}
	}
	return size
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
		var err error
		if c.Where, err = where.Parse(f.Result); err != nil {
			r.fail(BadRequest, "%v", err)
		} else if len(c.Where) > r.Limits.MaxTests {
			r.fail(Limit, "where has more tests than limits.max_tests (%d)", r.Limits.MaxTests)
		}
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

func (r *reader) timeout(f field) time.Duration {
	var d time.Duration
	switch {
	case f.Type == gjson.String:
		d, _ = time.ParseDuration(f.Str) // zero on failure, and refused below
	case f.Type == gjson.Number && f.Num > 0:
		d = max(1, time.Duration(min(f.Num, MaxTimeout.Seconds())*float64(time.Second)))
	}
	if d <= 0 {
		r.fail(BadRequest, `timeout must be above zero: text such as "1.5s", "10m" or "2h", or a number of seconds`)
	}
	return min(d, MaxTimeout)
}

// Equal reports whether both wait for the same.
func (t *Terms) Equal(u *Terms) bool {
	return t.Mode == u.Mode && t.Barrier == u.Barrier && t.Parties == u.Parties &&
		t.Raw == u.Raw && t.Follow == u.Follow && t.Durable == u.Durable &&
		slices.EqualFunc(t.Conditions, u.Conditions, func(a, b Condition) bool {
			return a.Name == b.Name && a.Retained == b.Retained && slices.Equal(a.Filters, b.Filters) && a.Where.Equal(b.Where)
		})
}

// WantsRetained reports whether a stored retained message can meet a condition.
func (t *Terms) WantsRetained() bool {
	return slices.ContainsFunc(t.Conditions, func(c Condition) bool { return c.Retained })
}

// MetBy reports whether a message of these classes and this payload meets c.
func (c *Condition) MetBy(classes []class.Class, payload *where.Payload) bool {
	for _, f := range c.Filters {
		if !slices.ContainsFunc(classes, f.Matches) {
			return false
		}
	}
	return c.Where.Hold(payload)
}
