package inspect

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A description is a wait as it stood at one moment, for use after the table has
// been unlocked. A new kind of wait adds its state here, and to nameOf and spell.
type description struct {
	match.Standing    // its terms, and how far each condition has got
	ref               wire.Ref
	id, user, replyTo string
	clientID          string        // what %c stands for in its grants
	at                time.Duration // the moment
	left              time.Duration // 0 without a timeout
	outcome           *wire.Reply   // of a durable wait that has ended
	claim             table.ClaimStanding
	excerpt           match.Matcher // for explain: a copy that an imagined message may change
}

func describe(now time.Duration, t *table.Table, slot int, wait *table.Wait) description {
	d := description{
		Standing: t.Standing(now, wait),
		ref:      wire.Ref{Slot: slot, Since: wait.Since()},
		id:       wait.ID(),
		user:     wait.User(),
		replyTo:  wait.ReplyTo(),
		clientID: wait.ClientID(),
		at:       now,
		left:     max(0, wait.Deadline()-now),
		outcome:  t.Outcome(wait),
	}
	if d.Claim != nil {
		d.claim = t.Claims(now, wait)
	}
	return d
}

// nameOf returns the class that names a wait, such as a barrier, or else the zero class.
func nameOf(terms *wire.Terms) class.Class {
	if terms.Claim != nil {
		return terms.Claim.Lock
	}
	return terms.Barrier
}

// concerns reports whether the wait names any class that f matches.
func (d *description) concerns(f class.Filter) bool {
	return concerns(f, nameOf(&d.Terms), d.Conditions)
}

func concerns(f class.Filter, name class.Class, conditions []wire.Condition) bool {
	if name != (class.Class{}) && f.Matches(name) {
		return true
	}
	return slices.ContainsFunc(conditions, func(c wire.Condition) bool {
		return slices.ContainsFunc(c.Filters, f.Overlaps)
	})
}

// place returns the wait's name, or the first filter that it still needs to succeed.
func (d *description) place() string {
	if d.Mode == wire.Job {
		return d.Claim.Queue
	}
	if len(d.Conditions) == 0 {
		return nameOf(&d.Terms).String()
	}
	for i := range d.Conditions {
		if c := &d.Conditions[i]; !c.Failure && !d.Of(i).Met {
			return c.Filters[0].String()
		}
	}
	return d.Conditions[0].Filters[0].String()
}

// spell returns the wait as an answer has it, with the conditions from first up to end.
func (v *Viewer) spell(d *description, first, end int) wire.Pending {
	p := wire.Pending{
		ID: d.id, User: d.user, ReplyTo: d.replyTo, Mode: d.Mode.String(),
		Barrier: d.Barrier.String(), Parties: d.Parties,
		Follow: d.Follow, Seq: d.Matches, Durable: d.Durable,
		InOrder: d.InOrder, Together: d.Together, Need: d.Need,
		Age: wire.InSeconds(max(0, d.at-d.ref.Since)),
	}
	if d.left > 0 {
		p.Left = new(wire.InSeconds(d.left))
	}
	for _, path := range d.Select {
		p.Select = append(p.Select, string(path))
	}
	if v.site == nil {
		v.site = v.source.NewSite()
	}
	told := match.Viewer{Grants: &v.quotes, Read: v.read, Site: v.site}
	for i := first; i < end; i++ {
		c := d.Conditions[i].Describe()
		c.Met = d.Of(i).Met
		if d.outcome == nil {
			c.Progress = d.Progress(i, told).String()
		}
		p.Conditions = append(p.Conditions, c)
	}
	var why reason.Reason
	switch {
	case d.outcome != nil:
		p.Status = d.outcome.Status
		if d.user == v.user { // it may quote a message
			p.Reason = d.outcome.Reason
			v.quotes.Add(d.outcome.Quoted...)
		}
		return p
	case d.Claim != nil:
		d.spellClaim(&p)
		why = d.claim.Reason
	case d.Mode == wire.Barrier:
		p.Arrived = v.arrived(d.Barrier)
		why = reason.Reason{{Kind: reason.Arrived, Count: p.Arrived, Of: d.Parties}}
	default:
		why = d.Reason(told)
	}
	p.Reason = why.String()
	if v.causes {
		p.Causes = why.Causes()
	}
	return p
}
