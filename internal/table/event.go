package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An Address says where and how a reply is sent.
type Address struct {
	Topic       string
	Correlation []byte
	MaxReply    int
	User        string // whose rights the reply was made under
	ClientID    string // what %c stood for in those
}

// Sources returns those of a reply to this address, using scratch if it is large enough.
func (to *Address) Sources(scratch []byte, reply *wire.Reply) wire.Sources {
	return reply.Sources(scratch, to.ClientID, to.MaxReply)
}

// An Event is something that happened to a wait.
//
// With Save or Forget its reply is not for sending: the caller changes the disk
// and then calls [Table.Saved]. A Durable event with neither, and no reply, says
// that whatever caused it must not be acknowledged before the earlier writes.
type Event struct {
	Wait    *Wait
	To      Address
	Reply   wire.Reply // without a Status if there is nothing to say
	Save    *wire.DurableWait
	Entry   *LedgerEntry // if set, the event is only that
	Durable bool
	Forget  bool
	Expired bool          // time caused it, and not the call that noticed
	Ended   bool          // the wait is pending no more
	Waited  time.Duration // when Ended
}

// emit adds an event about w that carries reply. The result is valid until the next.
func (t *Table) emit(w *Wait, reply *wire.Reply) *Event {
	t.events = append(t.events, Event{})
	e := &t.events[len(t.events)-1]
	e.Wait, e.Reply = w, *reply
	e.To = Address{Topic: w.ReplyTo(), MaxReply: int(w.maxReply), User: w.User(), ClientID: w.ClientID()}
	if w.detail != nil { // any other wait's match was judged in this very call
		e.To.Correlation, e.Durable = w.detail.correlation, w.detail.Durable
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
