package table

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A twin follows the table's rules with one list, and a disk that takes no time.
type twin struct {
	world  fakeWorld
	waits  []*twinWait
	events []Event
}

type twinWait struct {
	*Request
	deadline time.Duration
	seq      uint64
	progress []wire.Progress
	gap      bool
	outcome  *wire.Reply
}

func (x *twin) say(w *twinWait, r wire.Reply, ended bool) {
	r.ID = w.ID
	x.events = append(x.events, Event{To: link.Address{Topic: w.ReplyTo}, Reply: r, Ended: ended})
}

func (x *twin) remove(w *twinWait) {
	x.waits = slices.DeleteFunc(x.waits, func(other *twinWait) bool { return other == w })
}

func (x *twin) end(now time.Duration, w *twinWait, r wire.Reply) {
	r.Gap = w.gap
	x.say(w, r, true)
	if w.Durable && r.Status != wire.Cancelled {
		w.outcome, w.deadline = &r, now+resultTTL
	} else {
		x.remove(w)
	}
}

func (x *twin) pending() []*twinWait {
	return slices.DeleteFunc(slices.Clone(x.waits), func(w *twinWait) bool { return w.outcome != nil })
}

func (x *twin) add(now time.Duration, r *Request, maxWaits int) wire.Code {
	for _, w := range x.waits {
		switch {
		case w.ID != r.ID || w.ReplyTo != r.ReplyTo:
			continue
		case !w.Equal(&r.Terms), r.Client.user != "" && r.Client.user != w.Client.user:
			return wire.IDInUse
		case w.outcome != nil:
			x.say(w, *w.outcome, false)
		default:
			x.say(w, wire.Reply{Status: wire.Armed, Resumed: true, Left: max(0, w.deadline-now)}, false)
		}
		w.Request = r
		return ""
	}
	if len(x.waits) >= maxWaits {
		return wire.Limit
	}
	if r.Parties > 0 && slices.ContainsFunc(x.waits, func(w *twinWait) bool {
		return w.Barrier == r.Barrier && w.Parties != r.Parties
	}) {
		return wire.BadRequest
	}
	w := &twinWait{Request: r}
	if r.Timeout > 0 {
		w.deadline = now + r.Timeout
	}
	for _, c := range r.Conditions {
		if r.Mode == wire.AllOf {
			w.progress = append(w.progress, wire.Progress{Condition: c.Name})
		}
	}
	x.waits = append(x.waits, w)
	x.say(w, wire.Reply{Status: wire.Armed, Left: r.Timeout}, false)
	return ""
}

func (x *twin) offer(now time.Duration, m wire.Message) (matched int) {
	for _, w := range x.pending() {
		classes := slices.DeleteFunc(slices.Clone(m.Classes), func(c class.Class) bool {
			return !x.world.hidden[w.Client.user].MayReceive(c)
		})
		got := &wire.Match{Value: wire.ValueOf(m.Payload, w.Raw), Classes: classes, Plain: m.Plain}
		var met []string
		for i, c := range w.Conditions {
			if !class.Selects(c.Filters, classes) || !c.Where.Hold(&m.Read().Fields) {
				continue
			}
			if w.progress == nil {
				met = append(met, c.Name)
			} else if w.progress[i].Match == nil {
				met, w.progress[i].Match = append(met, c.Name), got
			}
		}
		switch {
		case met == nil:
			continue
		case w.Follow:
			w.seq++
			x.say(w, wire.Reply{Status: wire.Matched, Condition: met[0], Match: got, Seq: w.seq}, false)
		case w.progress == nil:
			x.end(now, w, wire.Reply{Status: wire.Matched, Condition: met[0], Match: got})
		case !slices.ContainsFunc(w.progress, func(p wire.Progress) bool { return p.Match == nil }):
			x.end(now, w, wire.Reply{Status: wire.Matched, AllOf: w.progress})
		}
		matched++
	}
	return matched
}

func (x *twin) cancel(now time.Duration, key wire.Key) (cancelled int) {
	for _, w := range slices.Clone(x.waits) {
		switch {
		case w.ReplyTo != key.ReplyTo || w.ID != cmp.Or(key.ID, w.ID) || key.ID == "" && w.Durable:
			continue
		case w.outcome != nil:
			x.remove(w)
		default:
			x.end(now, w, wire.Reply{Status: wire.Cancelled})
		}
		cancelled++
	}
	return cancelled
}

func (x *twin) interrupt(now time.Duration) {
	for _, w := range x.pending() {
		w.gap = w.Durable
		if !w.Durable {
			x.end(now, w, wire.Reply{Status: wire.Interrupted})
		}
	}
}

// settle applies, after any change, the rules that hold at all times.
func (x *twin) settle(now time.Duration) {
	rounds := map[class.Class][]*twinWait{}
	for _, w := range slices.Clone(x.waits) {
		due, presence := w.deadline != 0 && w.deadline <= now, max(w.Client.presence, x.world.audience[w.ReplyTo])
		switch {
		case due && w.outcome != nil:
			x.remove(w)
		case due:
			x.end(now, w, wire.Reply{Status: wire.Timeout, AllOf: w.progress})
		case presence == link.Gone && !w.Durable:
			x.end(now, w, wire.Reply{})
		case presence == link.Connected && w.Parties > 0:
			rounds[w.Barrier] = append(rounds[w.Barrier], w)
			if len(rounds[w.Barrier]) == w.Parties {
				x.release(now, rounds[w.Barrier])
				delete(rounds, w.Barrier)
			}
		}
	}
}

func (x *twin) release(now time.Duration, round []*twinWait) {
	var ids []string
	for _, w := range round {
		ids = append(ids, w.ID)
	}
	value, _ := json.Marshal(ids)
	for _, w := range round {
		x.end(now, w, wire.Reply{
			Status: wire.Matched,
			Match:  &wire.Match{Value: wire.Value{JSON: value}, Classes: []class.Class{w.Barrier}},
		})
	}
}
