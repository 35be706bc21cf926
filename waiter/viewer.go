package waiter

import (
	"context"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A sighting is a copy of a wait, for use after the table has been unlocked.
type sighting struct {
	match.Standing
	slot              int
	id, user, replyTo string
	age, left         time.Duration // left is 0 without a timeout
	outcome           *wire.Reply   // of a durable wait that has ended
}

func (w *Waiter) sight(now time.Duration, slot int, wait *table.Wait) sighting {
	return sighting{
		Standing: w.table.Standing(now, wait), slot: slot, id: wait.ID(), user: wait.User(), replyTo: wait.ReplyTo(),
		age: max(0, now-wait.Since()), left: max(0, wait.Deadline()-now), outcome: w.table.Outcome(wait),
	}
}

// scan goes through the waits and outcomes that v may see, from cursor on, a stride
// at a time. It calls take for each under the lock, and then look without it. It
// stops if look returns a slot to go on from, or ctx ends. 0 means that none is left.
func (v *viewer) scan(ctx context.Context, cursor int, take func(now time.Duration, slot int, wait *table.Wait), look func() (resume int, stop bool)) (next int) {
	for {
		now := v.lock()
		end := min(cursor+scanStride, v.table.Slots())
		for ; cursor < end; cursor++ {
			if wait := v.table.At(cursor); visible(now, wait, v.user, v.rights.Admin()) {
				take(now, cursor, wait)
			}
		}
		last := cursor >= v.table.Slots()
		v.mu.Unlock()
		switch resume, stop := look(); {
		case stop:
			return resume
		case last:
			return 0
		case ctx.Err() != nil:
			return cursor
		}
	}
}

// concerns reports whether the wait names any class that f matches.
func (s *sighting) concerns(f class.Filter) bool {
	if s.Mode == wire.Barrier {
		return f.Matches(s.Barrier)
	}
	return slices.ContainsFunc(s.Conditions, func(c wire.Condition) bool { return slices.ContainsFunc(c.Filters, f.Overlaps) })
}

// A viewer is someone who looks at waits, for one request.
type viewer struct {
	*Waiter
	user     string
	rights   *access.Rights
	quotes   match.Quotes // its rights, for all that names or quotes a message
	payloads map[*match.Sample]*where.Payload
	arrivals map[class.Class]int
}

func (w *Waiter) newViewer(user, clientID string) *viewer {
	rights := w.Settings().Access.Rights(user).For(clientID)
	return &viewer{
		Waiter: w, user: user, rights: rights, quotes: match.Quotes{Grants: rights},
		payloads: map[*match.Sample]*where.Payload{}, arrivals: map[class.Class]int{},
	}
}

func (v *viewer) read(s *match.Sample) *where.Payload {
	if v.payloads[s] == nil {
		v.payloads[s] = s.Read()
	}
	return v.payloads[s]
}

func (v *viewer) arrived(barrier class.Class) int {
	if _, known := v.arrivals[barrier]; !known {
		v.mu.Lock()
		v.arrivals[barrier] = v.table.Arrived(barrier)
		v.mu.Unlock()
	}
	return v.arrivals[barrier]
}

// describe spells a wait, with the conditions from first up to end.
func (v *viewer) describe(s *sighting, first, end int) wire.Pending {
	p := wire.Pending{
		ID: s.id, User: s.user, ReplyTo: s.replyTo, Mode: s.Mode.String(), Barrier: s.Barrier.String(), Parties: s.Parties,
		Follow: s.Follow, Seq: s.Matches, Durable: s.Durable, InOrder: s.InOrder, Together: s.Together, Need: s.Need, Age: wire.InSeconds(s.age),
	}
	if s.left > 0 {
		p.Left = new(wire.InSeconds(s.left))
	}
	for _, path := range s.Select {
		p.Select = append(p.Select, string(path))
	}
	told := match.Viewer{Grants: &v.quotes, Read: v.read}
	for i := first; i < end; i++ {
		c := s.Conditions[i].Describe()
		c.Met = s.Of(i).Met
		if s.outcome == nil {
			c.Progress = s.Progress(i, told)
		}
		p.Conditions = append(p.Conditions, c)
	}
	switch {
	case s.outcome != nil:
		p.Status = s.outcome.Status
		if s.user == v.user { // it may quote a message
			p.Reason = s.outcome.Reason
			v.quotes.Add(s.outcome.Quoted...)
		}
	case s.Mode == wire.Barrier:
		p.Arrived = v.arrived(s.Barrier)
		p.Reason = table.BarrierReason(p.Arrived, s.Parties)
	default:
		p.Reason = s.Reason(told)
	}
	return p
}
