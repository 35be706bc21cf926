// Package table holds the pending waits, and decides how each one ends.
//
// It does no I/O, reads no clock and starts no goroutine. Each call is given the
// time, as a duration on a monotonic clock, and records what happened as events
// for [Table.Take]. A wait leaves the table in the call that ends it, so it has
// one outcome, and its events are in order. A Table is not safe for concurrent use.
package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/dense"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The World answers what the table cannot know by itself.
type World interface {
	// MayReceive reports whether user may have messages of class c just now.
	MayReceive(user string, c class.Class) bool
	// Audience returns the best presence among those who subscribe to exactly topic.
	Audience(topic string) Presence
}

// Settings may be replaced between calls.
type Settings struct {
	Limits    *limits.Limits
	ResultTTL time.Duration
}

// A Table is the set of pending waits, and of outcomes kept for durable ones.
type Table struct {
	Settings
	world World
	contents
	perUser map[string]*int // waits of each named user
	events  []Event
	offer   offer // reused, so that a message nobody wants allocates nothing
}

// contents is everything that grows with the number of waits.
type contents struct {
	slots     []*Wait // a wait keeps its slot, which makes a cursor for paging
	free      []int32
	inboxes   map[string]*inbox
	ids       dense.Set // the slots of the waits that have one
	watches   watchIndex
	deadlines deadlines
	barriers  map[class.Class]*barrier
	kept      int
	bytes     limits.Bytes
}

func idHash(in *inbox, id string) dense.Hash { return max(1, in.hash^dense.HashOf(id)) }

func emptyContents() contents {
	return contents{inboxes: map[string]*inbox{}, barriers: map[class.Class]*barrier{}}
}

// New returns an empty table.
func New(world World, settings Settings) *Table {
	return &Table{Settings: settings, world: world, contents: emptyContents(), perUser: map[string]*int{}}
}

// An Address says where and how a reply is sent.
type Address struct {
	Topic       string
	Correlation []byte
	MaxReply    int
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
	Durable bool
	Forget  bool
	Expired bool          // time caused it, and not the call that noticed
	Ended   bool          // the wait is pending no more
	Waited  time.Duration // when Ended
}

// worthKeeping is the capacity above which an emptied container is let go.
// Go's maps and slices never shrink, so a burst would otherwise stay resident.
const worthKeeping = 8192

// Take returns the events since the last call, in order. The next events go into
// spare, which is nil or comes from [Recycle].
func (t *Table) Take(spare []Event) []Event {
	if len(t.slots) > worthKeeping && t.len() == 0 {
		t.contents = emptyContents()
	}
	events := t.events
	t.events = spare
	return events
}

// Recycle empties events that have been acted on, for another [Table.Take].
func Recycle(events []Event) []Event {
	if cap(events) > worthKeeping {
		return nil
	}
	clear(events)
	return events[:0]
}

// Eventful reports whether Take has anything to return.
func (t *Table) Eventful() bool { return len(t.events) > 0 }

func (t *Table) len() int { return len(t.slots) - len(t.free) }

// A Size counts what a table holds.
type Size struct {
	Pending int
	Kept    int // outcomes of durable waits
	Filters int // entries of the index
	Bytes   limits.Bytes
}

// Size returns what the table holds.
func (t *Table) Size() Size {
	return Size{t.len() - t.kept, t.kept, t.watches.len(), t.bytes + t.watches.bytes()}
}

// Page visits the pending waits in at most n slots, starting at cursor, and
// returns the next cursor, or 0 after the last. A wait that is pending from the
// first page to the last is visited once. visit returns false to end the page.
func (t *Table) Page(cursor, n int, visit func(*Wait) bool) (next int) {
	for end, more := cursor+n, true; more && cursor < min(end, len(t.slots)); cursor++ {
		if w := t.slots[cursor]; w != nil && w.state == pending {
			more = visit(w)
		}
	}
	if cursor >= len(t.slots) {
		return 0
	}
	return cursor
}

// Each visits every pending wait. visit may end it.
func (t *Table) Each(visit func(*Wait)) {
	t.Page(0, len(t.slots), func(w *Wait) bool { visit(w); return true })
}
