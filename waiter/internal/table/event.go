package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An Event is something that happened to a wait.
//
// With Save or Forget its reply is not for sending: the caller changes the disk
// and then calls [Table.Saved]. A Durable event with neither, and no reply, says
// that whatever caused it must not be acknowledged before the earlier writes.
type Event struct {
	Wait    *Wait
	To      link.Address
	Reply   wire.Reply // without a Status if there is nothing to say
	Save    *wire.DurableWait
	Entry   *LedgerEntry // if set, the event is only that
	Durable bool
	Forget  bool
	Kept    bool          // the wait has an outcome that is kept
	Expired bool          // time caused it, and not the call that noticed
	Ended   bool          // the wait is pending no more
	Waited  time.Duration // when Ended
}

// emit adds an event about w that carries reply. The result is valid until the next.
func (t *Table) emit(w *Wait, reply *wire.Reply) *Event {
	t.events = append(t.events, Event{})
	e := &t.events[len(t.events)-1]
	e.Wait, e.Reply = w, *reply
	e.To = link.Address{Topic: w.ReplyTo(), MaxReply: int(w.maxReply), User: w.User(), ClientID: w.ClientID()}
	if w.detail != nil { // any other wait's match was judged in this very call
		e.To.Correlation, e.Durable = w.detail.correlation, w.detail.Durable
		e.Kept = w.state == kept
		e.Reply = t.shown(w, e.Reply)
	}
	e.Reply.ID, e.Reply.Explain = w.id, w.explain
	return e
}

// Eventful reports whether Take has anything to return.
func (t *Table) Eventful() bool { return len(t.events) > 0 }

// Take returns the events since the last call, in order. The next events go into
// spare, which is nil or comes from [Recycle].
func (t *Table) Take(spare []Event) []Event {
	t.shrinkIfEmpty()
	events := t.events
	t.events = spare
	return events
}

// Recycle empties events that have been acted on, for another [Table.Take].
func Recycle(events []Event) []Event {
	if cap(events) > worthKeeping/8 {
		return nil
	}
	clear(events)
	return events[:0]
}
