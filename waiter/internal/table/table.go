// Package table holds the pending waits, and decides how each one ends.
//
// It does no I/O, reads no clock and starts no goroutine. Each call is given the
// time, as a duration on a monotonic clock, and records what happened as events
// for [Table.Take]. A wait leaves the table in the call that ends it, so it has
// one outcome, and its events are in order. A Table is not safe for concurrent use.
package table

import (
	"maps"
	"math"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// The World answers what the table cannot know by itself.
type World interface {
	// Grants returns what a requester may receive, until [Table.Regrant].
	Grants(user, clientID string) match.Grants
	// ReceivesAll reports whether a user may receive every class that f matches.
	ReceivesAll(user string, f class.Filter) bool
	// Audience returns the best presence among those who subscribe to exactly topic.
	// Given a user, only those count who would be sent its replies.
	Audience(topic, user string) link.Presence
}

// Settings may be replaced between calls.
type Settings struct {
	Limits    *limits.Limits
	ResultTTL time.Duration
}

// A Table is the set of pending waits, and of outcomes kept for durable ones.
type Table struct {
	Settings
	// Claims says how things stand for a wait that has a claim.
	Claims func(now time.Duration, w *Wait) ClaimStanding

	Site  match.Site // for the reasons of timeouts; may be nil
	world World
	contents
	replyGroups map[string]*replyGroup
	perUser     map[string]*int // waits of each named user
	events      []Event
	notices     []Notice
	offer       offer // reused, so that a message nobody wants allocates nothing
	samples     samples

	policy   int           // counts the calls of Regrant
	ledgered uint64        // waits ever entered in a ledger
	deaf     bool          // between Interrupt and Resume
	horizon  time.Duration // every message up to this time has been offered
	bridges  []*Bridge

	replaying bool
	replayed  time.Duration // when the latest message of a replay came
}

// contents is everything that grows with the number of waits.
type contents struct {
	slots        []*Wait // a wait keeps its slot, which makes a cursor for paging
	free         []int32
	plain        plainIndex
	buckets      index.Index[*bucket]
	alarms       alarms
	barriers     map[class.Class]*barrier
	members      map[*replyGroup]map[*Wait]bool // of barriers
	heldClocks   map[*Wait]bool                 // their clocks have run out beyond the horizon
	behindBridge map[*Wait]*Bridge              // or beyond a bridge's
	kept         int
	deferring    int // durable waits that have a backlog
	bytes        limits.Bytes
	overTime
}

func emptyContents() contents {
	return contents{
		barriers:     map[class.Class]*barrier{},
		members:      map[*replyGroup]map[*Wait]bool{},
		heldClocks:   map[*Wait]bool{},
		behindBridge: map[*Wait]*Bridge{},
		overTime:     newOverTime(),
	}
}

// New returns an empty table.
func New(world World, settings Settings) *Table {
	return &Table{
		Settings: settings, world: world, contents: emptyContents(),
		replyGroups: map[string]*replyGroup{}, perUser: map[string]*int{}, horizon: math.MaxInt64,
	}
}

// worthKeeping is the capacity above which an emptied container is let go.
// Go's maps and slices never shrink, so a burst would otherwise stay resident.
const worthKeeping = 8192

func (t *Table) shrinkIfEmpty() {
	if len(t.slots) > worthKeeping && t.len() == 0 {
		t.contents, t.replyGroups = emptyContents(), maps.Collect(maps.All(t.replyGroups))
	}
}

// Empty reports whether there is no wait, and no outcome kept.
func (t *Table) Empty() bool { return t.len() == 0 }

func (t *Table) len() int { return len(t.slots) - len(t.free) }

// Size returns what the table holds.
func (t *Table) Size() stats.Size {
	return stats.Size{
		Pending: t.len() - t.kept,
		Kept:    t.kept,
		Filters: t.plain.len() + t.buckets.Len(),
		Bytes:   t.bytes + t.indexBytes(),
	}
}

// indexBytes estimates the memory of the filters with a "+", which waits share.
func (t *Table) indexBytes() limits.Bytes {
	return index.LevelBytes * limits.Bytes(t.plain.wild.Levels()+t.buckets.Levels())
}

// room returns what is left of limits.max_wait_bytes.
func (t *Table) room() int64 { return int64(t.Limits.MaxWaitBytes - t.bytes) }

// Each visits every pending wait. visit may end it.
func (t *Table) Each(visit func(*Wait)) {
	for _, w := range t.slots {
		if w != nil && w.state == pending {
			visit(w)
		}
	}
}

// Slots returns how many slots [Table.At] can be asked for.
func (t *Table) Slots() int { return len(t.slots) }

// At returns what a slot holds: a pending wait, one whose outcome is kept, or nil.
// An outcome is kept until it is cancelled, or expires at [Wait.Deadline].
func (t *Table) At(slot int) *Wait {
	if slot < 0 || slot >= len(t.slots) {
		return nil
	}
	return t.slots[slot]
}
