package wire

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Mode says how a wait's conditions combine.
type Mode uint8

// The modes. A Barrier has no conditions, and neither has a request that only
// waits for a slot of a Lock, or for a Job.
const (
	Single Mode = iota
	AnyOf
	AllOf
	Barrier
	Lock
	Job
)

// A Condition is met by a message that matches every filter and passes Where,
// or by what such messages do over time. Package match says when.
type Condition struct {
	Name     string // in any_of and all_of: as given, or else the index
	Filters  []class.Filter
	Where    where.Tests
	From     where.Tests   // what an earlier message of the class must have passed
	For      time.Duration // how long the class must keep passing Where
	Silent   time.Duration // how long the class must send nothing that passes Where
	Retained bool
	Merge    bool // a test sees the latest value of its field in the class's messages
	Failure  bool // it ends an all_of at once; in an any_of it changes only how it is shown
	Together bool // of an all_of whose conditions must hold at one moment
}

// Terms are what a wait waits for. A request sent again must repeat them.
type Terms struct {
	Conditions []Condition
	Select     []where.Path // the fields that make the value; nil for the message's own
	Claim      *Claim       // nil unless it is about a lock or a queue
	Barrier    class.Class
	Parties    int
	Need       int // how many of an all_of must be met; 0 for all
	Mode       Mode
	Raw        bool
	Follow     bool
	Durable    bool
	InOrder    bool
	Together   bool
}

// Equal reports whether both wait for the same.
func (t *Terms) Equal(u *Terms) bool {
	return t.Mode == u.Mode && t.Barrier == u.Barrier && t.Parties == u.Parties && t.Need == u.Need &&
		t.Required() == u.Required() &&
		t.Raw == u.Raw && t.Follow == u.Follow && t.Durable == u.Durable &&
		t.InOrder == u.InOrder && t.Together == u.Together &&
		slices.Equal(t.Select, u.Select) && t.Claim.same(u.Claim) &&
		slices.EqualFunc(t.Conditions, u.Conditions, func(a, b Condition) bool {
			return a.Name == b.Name && a.Retained == b.Retained && a.For == b.For && a.Silent == b.Silent &&
				a.Merge == b.Merge && slices.Equal(a.Filters, b.Filters) &&
				a.Where.Equal(b.Where) && a.From.Equal(b.From)
		})
}

// Required counts the conditions of an all_of that are no failures. They stand first.
func (t *Terms) Required() int {
	if t.Mode != AllOf {
		return 0
	}
	if i := slices.IndexFunc(t.Conditions, func(c Condition) bool { return c.Failure }); i >= 0 {
		return i
	}
	return len(t.Conditions)
}

// WantsRetained reports whether a stored retained message can meet a condition.
func (t *Terms) WantsRetained() bool {
	return slices.ContainsFunc(t.Conditions, func(c Condition) bool { return c.Retained })
}
