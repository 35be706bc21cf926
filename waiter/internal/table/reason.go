package table

// This file keeps what it takes to say why a wait has not ended. An index hides a
// failing message from the waits, so the last one is kept beside the index, once
// for all the waits that would name the same.

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

const (
	// maxAudiences bounds the work that reasons cost a message in one bucket.
	maxAudiences = 32
	// largestSample is the largest payload that is kept for a reason.
	largestSample = limits.MiB
	// sampleShare is the part of limits.max_wait_bytes that samples may take besides.
	sampleShare = 8
	// largestSpare is the most memory that waits to be used for the next sample.
	largestSpare = 4096
)

// An audience is the watches of a bucket that have the same filters and grants.
type audience struct {
	requester                 // any of theirs; none for all who came after maxAudiences
	condition *wire.Condition // likewise
	watches   int
	last      *sample
}

type sample struct {
	match.Sample
	number  uint64 // among the messages offered
	holders int32
	lent    bool // it may be read outside the lock, and so must never change
}

type samples struct {
	offered uint64
	bytes   limits.Bytes
	spare   *sample
}

func (t *Table) joinAudience(b *bucket, w *Wait, c *wire.Condition) *audience {
	wanted := audience{requester: w.requester(), condition: c}
	i := slices.IndexFunc(b.audiences, func(a *audience) bool {
		return !a.isEveryone() && slices.Equal(a.condition.Filters, c.Filters) &&
			t.grants(a.requester) == t.grants(wanted.requester)
	})
	if i < 0 && len(b.audiences) >= maxAudiences {
		wanted, i = audience{}, slices.IndexFunc(b.audiences, (*audience).isEveryone)
	}
	if i < 0 {
		i, b.audiences = len(b.audiences), append(b.audiences, new(wanted))
	}
	b.audiences[i].watches++
	return b.audiences[i]
}

func (a *audience) isEveryone() bool { return a.client == nil }

func (t *Table) leaveAudience(b *bucket, a *audience) {
	if a == nil {
		return
	}
	a.watches--
	if a.watches == 0 {
		t.samples.release(a.last)
		b.audiences = slices.DeleteFunc(b.audiences, func(other *audience) bool { return other == a })
	}
}

// remember makes the message the last of each audience that it reaches.
func (t *Table) remember(b *bucket, o *offer) {
	for _, a := range b.audiences {
		if !a.isEveryone() {
			o.ShowTo(t.grants(a.requester))
			if !class.Selects(a.condition.Filters, o.Visible) {
				continue
			}
		}
		earlier := a.last
		a.last = t.holdSample(o)
		t.samples.release(earlier)
	}
}

// rememberStored gives each condition that has none a retained message to name.
func (t *Table) rememberStored(d *detail, o *offer) {
	for i := range d.watches {
		if x := &d.watches[i]; x.audience != nil && x.stored == nil && o.Reaches(&d.Conditions[i]) {
			x.stored = t.holdSample(o)
		}
	}
}

func (t *Table) holdSample(o *offer) *sample {
	if all := &t.samples; o.sample == nil {
		o.sample, all.spare = all.spare, nil
		if o.sample == nil {
			o.sample = new(sample)
		}
		size := limits.Bytes(len(o.Payload))
		o.sample.Take(&o.Offered, size <= largestSample && all.bytes+size <= t.Limits.MaxWaitBytes/sampleShare)
		o.sample.number, o.sample.holders = all.offered, 1 // the offer itself
		all.bytes += limits.Bytes(o.sample.Size())
	}
	o.sample.holders++
	return o.sample
}

func (all *samples) release(s *sample) {
	if s == nil {
		return
	}
	s.holders--
	if s.holders > 0 {
		return
	}
	all.bytes -= limits.Bytes(s.Size())
	if !s.lent && s.Size() <= largestSpare {
		all.spare = s
	}
}

// Standing returns how far a wait has got. It may be read after the
// table has been unlocked.
func (t *Table) Standing(now time.Duration, w *Wait) match.Standing {
	d := w.detail
	if d == nil {
		return match.Standing{Terms: w.Terms(), Grants: t.grants(w.requester()), Since: w.since}
	}
	s := d.Standing(now)
	s.Since = w.since
	s.Grants = t.grants(w.requester())
	s.Matches = d.seq
	s.Gap = d.Durable && d.gap
	for i := range d.watches {
		a, last := d.watches[i].audience, d.watches[i].stored
		if a != nil && a.last != nil && a.last.number > d.before {
			if a.isEveryone() && !class.Selects(d.Conditions[i].Filters, match.Receivable(s.Grants, a.last.Classes())) {
				s.Each[i].Unsure = true
			} else {
				last = a.last
			}
		}
		if last != nil {
			s.Each[i].Last, last.lent = &last.Sample, true
			s.Each[i].Fields = t.mergedFields(w, i, last)
		}
	}
	return s
}

// giveReason has a timeout say why w is not met, and which classes that names or quotes.
func (t *Table) giveReason(now time.Duration, w *Wait, timeout *wire.Reply) {
	var why reason.Reason
	quotes := match.Quotes{Classes: []class.Class{}}
	switch d := w.detail; {
	case d != nil && d.Mode == wire.Barrier:
		why = t.barrierReason(now, t.barriers[d.Barrier])
	case d != nil && d.Claim != nil:
		why = t.Claims(now, w).Reason
	default:
		s := t.Standing(now, w)
		quotes.Grants = s.Grants
		why = s.Reason(match.Viewer{Grants: &quotes, Read: (*match.Sample).ReadOnce, Site: t.Site})
	}
	timeout.Reason, timeout.Quoted = why.String(), quotes.Classes
	if w.detail != nil && w.detail.causes {
		timeout.Causes = why.Causes()
	}
}

// Excerpt returns a copy of a pending wait that can be tried with a message of
// these classes, and the grants to show the message to.
func (t *Table) Excerpt(w *Wait, classes []class.Class) (match.Matcher, match.Grants) {
	grants := t.grants(w.requester())
	if w.detail == nil {
		return match.NewMatcher(w.Terms()), grants
	}
	t.catchUp(w, classes)
	return w.detail.Excerpt(match.Receivable(grants, classes)), grants
}
