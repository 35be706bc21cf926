package wire

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// What one answer to list or explain may hold.
const (
	DefaultPageLength = 100
	MaxPageLength     = 1000
	MaxPageBytes      = 256 << 10 // of its waits; one wait that is larger comes alone
)

// PageBytes keeps an answer well inside one packet.
func PageBytes(l *limits.Limits) int { return int(min(MaxPageBytes, l.MaxPacketSize/2)) }

// A List is a request on the list topic.
type List struct {
	Envelope
	Filters []class.Filter // a wait must concern each
	Queue   string         // if set, only the asker's queue of this name, its requests and its holds
	Cursor  int
	Limit   int
	Causes  bool // each reason is to come with its parts
}

var listFields = []string{"message_class", "queue", "cursor", "limit", "causes", "reply_to", "id"}

// List reads a request on the list topic.
func (p Parser) List(payload []byte) (List, *Error) {
	r := reader{Parser: p}
	l := List{Limit: DefaultPageLength}
	r.request(payload, listFields, func(f field) {
		switch f.name {
		case "message_class":
			r.oneOrMore(f, func(text string) { l.Filters = append(l.Filters, r.filter(text)) })
		case "queue":
			l.Queue = r.label(f)
		case "cursor":
			l.Cursor = r.cursor(f)
		case "causes":
			l.Causes = r.flag(f)
		case "limit":
			l.Limit = min(r.count(f), MaxPageLength)
		default:
			r.envelope(&l.Envelope, f)
		}
	})
	return l, r.err
}

func (r *reader) cursor(f field) int {
	text := r.text(f)
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil && text != "" {
		r.fail(BadRequest, `cursor must be the "next" of an earlier answer`)
	}
	return int(n)
}

// Cursor spells where the next page starts. It is empty after the last.
func Cursor(next int) string {
	if next == 0 {
		return ""
	}
	return strconv.Itoa(next)
}

// A Listing is the answer to a [List].
type Listing struct {
	Waits    []Pending `json:"waits"`
	Outcomes []Pending `json:"outcomes,omitempty"` // of durable waits, until they are cancelled or expire
	Holds    []Held    `json:"holds,omitempty"`
	Next     string    `json:"next,omitempty"`
	Service  Service   `json:"service"`
}

// Service is the state of the waiter as a whole.
type Service struct {
	Mode     string  `json:"mode"` // Embedded or Upstream
	Ready    bool    `json:"ready"`
	Store    string  `json:"store"`
	Lease    string  `json:"lease,omitempty"`     // with upstream.jetstream
	Pending  *int    `json:"pending,omitempty"`   // for admins
	SetAside bool    `json:"set_aside,omitempty"` // damage was found since the start
	Damage   *Damage `json:"damage,omitempty"`    // what that cost

	Certificates []Certificate `json:"certificates,omitempty"`
}

// The states of a [Service]'s store.
const (
	NoStore      = "none"
	StoreOK      = "ok"
	StoreFailing = "failing"
)

// The states of a [Service]'s lease.
const (
	LeaseHeld    = "held"
	LeaseStandby = "standby"
)

// Pending describes a wait.
type Pending struct {
	ID         string             `json:"id,omitempty"`
	User       string             `json:"user,omitempty"`
	ReplyTo    string             `json:"reply_to"`
	Mode       string             `json:"mode"`
	Conditions []PendingCondition `json:"conditions,omitempty"`
	Barrier    string             `json:"barrier,omitempty"`
	Parties    int                `json:"parties,omitempty"`
	Arrived    int                `json:"arrived,omitempty"`
	Lock       string             `json:"lock,omitempty"`
	Slots      int                `json:"slots,omitempty"`
	Queue      string             `json:"queue,omitempty"`
	Worker     string             `json:"worker,omitempty"`
	Jobs       *int               `json:"jobs,omitempty"` // of a queue: those that are not finished
	Follow     bool               `json:"follow,omitempty"`
	Durable    bool               `json:"durable,omitempty"`
	Seq        uint64             `json:"seq,omitempty"` // of a follow: its matches so far
	InOrder    bool               `json:"in_order,omitempty"`
	Together   bool               `json:"together,omitempty"`
	Need       int                `json:"need,omitempty"`
	Select     []string           `json:"select,omitempty"`
	Age        Seconds            `json:"age"`              // since it was armed
	Left       *Seconds           `json:"left,omitempty"`   // nil without a timeout; of an outcome, until it expires
	Reason     string             `json:"reason,omitempty"` // why it has not ended, or timed out
	Causes     []Cause            `json:"causes,omitempty"` // the parts of Reason, if they were asked for
	Status     Status             `json:"status,omitempty"` // of an outcome
}

// A PendingCondition is a condition as a request would spell it.
type PendingCondition struct {
	Name     string          `json:"name,omitempty"`
	Filters  []string        `json:"message_class"`
	Where    json.RawMessage `json:"where,omitempty"`
	From     json.RawMessage `json:"from,omitempty"`
	Merge    bool            `json:"merge,omitempty"`
	For      string          `json:"for,omitempty"`
	Silent   string          `json:"silent,omitempty"`
	Retained bool            `json:"retained,omitempty"`
	Failure  bool            `json:"failure,omitempty"`
	Met      bool            `json:"met,omitempty"`      // of an all_of
	Progress string          `json:"progress,omitempty"` // how far for, from or silent has got
}

// Describe spells the condition for an answer.
func (c *Condition) Describe() PendingCondition {
	p := PendingCondition{Name: c.Name, Merge: c.Merge, Retained: c.Retained, Failure: c.Failure}
	for _, f := range c.Filters {
		p.Filters = append(p.Filters, f.String())
	}
	if len(c.Where) > 0 {
		p.Where, _ = c.Where.MarshalJSON() // it never fails
	}
	if len(c.From) > 0 {
		p.From, _ = c.From.MarshalJSON()
	}
	if c.For > 0 {
		p.For = duration.Format(c.For)
	}
	if c.Silent > 0 {
		p.Silent = duration.Format(c.Silent)
	}
	return p
}

func (m Mode) String() string {
	return [...]string{"single", "any_of", "all_of", "barrier", "lock", "job"}[m]
}

// QueueMode is the mode of a [Pending] that is a queue.
const QueueMode = "queue"

// Seconds is a time in an answer, to the millisecond.
type Seconds float64

// InSeconds converts d.
func InSeconds(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

// Duration is the inverse of [InSeconds].
func (s Seconds) Duration() time.Duration { return time.Duration(s * Seconds(time.Second)) }

// JSON encodes one of this package's answers or their parts, which cannot fail.
func JSON(answer any) []byte {
	out, _ := json.Marshal(answer)
	return out
}
