package waiter

import (
	"cmp"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

const (
	recentOutcomes = 128
	valueStart     = 120 // bytes of each one's value
)

// A history is what the waiter remembers of the waits that have ended.
type history struct {
	totals stats.Outcomes
	noted  uint64
	recent [recentOutcomes]ending // a ring
}

// An ending copies what it has of a message, whose strings share the memory of
// the whole packet. Its buffers are used again, so noting one allocates nothing.
type ending struct {
	status       wire.Status
	id, user     string
	filter       class.Filter
	barrier      class.Class
	hasOthers    bool
	at, waited   time.Duration
	topic, value []byte
}

// note remembers the waits that ended among the latest events. The caller holds
// the table too, which is why a large batch gets no more work than a small one.
func (h *history) note(events []table.Event) {
	for i := max(0, len(events)-recentOutcomes); i < len(events); i++ {
		e := &events[i]
		if !e.Ended {
			continue
		}
		r := &h.recent[h.noted%recentOutcomes]
		h.noted++
		*r = ending{
			status: e.Reply.Status, id: e.Reply.ID, user: e.Wait.User(),
			at: e.Wait.Since() + e.Waited, waited: e.Waited, topic: r.topic[:0], value: r.value[:0],
		}
		// Asking for the terms twice keeps a plain wait's off the heap.
		if c := e.Wait.Terms().Conditions; len(c) > 0 {
			r.filter, r.hasOthers = c[0].Filters[0], len(c) > 1 || len(c[0].Filters) > 1
		} else {
			r.barrier = e.Wait.Terms().Barrier
		}
		if m := e.Reply.Match; m != nil {
			r.topic = append(r.topic, m.Classes[0].Topic()...)
			r.value = append(r.value, m.Value.JSON[:min(len(m.Value.JSON), valueStart+1)]...)
		}
	}
}

// Outcomes counts the waits that have ended since the start.
func (w *Waiter) Outcomes() stats.Outcomes {
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.history.totals
}

// Recent returns the latest outcomes that user may see, the newest first. Even
// an admin sees a message's class and value only with a grant to receive it.
func (w *Waiter) Recent(user string) []wire.Outcome {
	rights, outcomes := w.Settings().Access.Rights(user), []wire.Outcome{}
	w.sending.Lock()
	defer w.sending.Unlock()
	now, h := w.now(), &w.history
	for n := h.noted; n > 0 && h.noted-n < recentOutcomes; n-- {
		r := &h.recent[(n-1)%recentOutcomes]
		if !rights.Admin() && r.user != user {
			continue
		}
		o := wire.Outcome{
			Number: n, Status: cmp.Or(r.status, stats.Dropped), ID: r.id, User: r.user,
			WaitedFor: cmp.Or(r.filter.String(), r.barrier.String()), HasOthers: r.hasOthers,
			Waited: wire.InSeconds(r.waited), Ago: wire.InSeconds(now - r.at),
		}
		if c, err := class.FromTopic(string(r.topic)); err == nil && rights.MayReceive(c) {
			if o.Class, o.ValueStart = c.String(), string(r.value); len(r.value) > valueStart {
				o.ValueStart = strings.ToValidUTF8(o.ValueStart[:valueStart], "") + "…"
			}
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}
