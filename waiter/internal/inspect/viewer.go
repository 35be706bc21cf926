// Package inspect shows the waits to a user: list, explain, recent outcomes and the
// console's survey. It changes nothing.
//
// All of them work on one description of a wait, which is copied under the table's
// lock, a few waits at a time, and read after that is released. A user sees its own
// waits, and an admin everyone's. A message is named or quoted only under the
// viewer's grants of the moment.
package inspect

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
	"github.com/attesa-mqtt/attesa/waiter/internal/topics"
)

// scanStride is how many slots of the table are read under one lock.
const scanStride = 512

// A Source is the waiter that is looked at.
type Source interface {
	// Look calls look with the table locked. look must not change it.
	Look(look func(now time.Duration, t *table.Table))
	// LookAtHolds is Look for the holds.
	LookAtHolds(look func(now time.Duration, r *hold.Registry))
	// Now reads the table's clock.
	Now() time.Duration
	History() *History
	Topics() *topics.Log
	Retained() link.RetainedTopics // nil on a remote broker
	NewSite() match.Site
	Limits() *limits.Limits
	Service(user string) wire.Service
}

// A Viewer is someone who looks at waits, for one answer. It is not safe for concurrent use.
type Viewer struct {
	source   Source
	user     string
	rights   *access.Rights
	quotes   match.Quotes // its rights, for all that names or quotes a message
	causes   bool         // its reasons come with their parts
	site     match.Site   // nil until a wait is spelt
	payloads map[*match.Sample]*where.Payload
	arrivals map[class.Class]int
}

// NewViewer returns a viewer with the rights that user has now.
func NewViewer(source Source, user string, rights *access.Rights) *Viewer {
	return &Viewer{
		source: source, user: user, rights: rights, quotes: match.Quotes{Grants: rights},
		payloads: map[*match.Sample]*where.Payload{}, arrivals: map[class.Class]int{},
	}
}

// Quoted returns the classes of the messages that v's answers have named or quoted.
func (v *Viewer) Quoted() []class.Class { return v.quotes.Classes }

func (v *Viewer) sees(now time.Duration, wait *table.Wait) bool {
	if wait == nil || !v.rights.Admin() && wait.User() != v.user {
		return false
	}
	return wait.Deadline() == 0 || wait.Deadline() > now
}

// Find returns the wait that ref names, if it is still there and v may see it.
// The caller holds the table.
func (v *Viewer) Find(now time.Duration, t *table.Table, ref wire.Ref) *table.Wait {
	wait := t.At(ref.Slot)
	if !v.sees(now, wait) || wait.Since() != ref.Since {
		return nil
	}
	return wait
}

// A scan goes through the waits and kept outcomes that a viewer may see.
type scan struct {
	cursor int
	// copyMore, if set, is called under the lock for what a description leaves out.
	copyMore func(t *table.Table, wait *table.Wait, d *description)
	// visit is called without the lock. It returns false to leave d for the next page.
	visit func(d *description) bool
}

// scan returns the slot to go on from, if ctx or visit ended it early, and otherwise 0.
func (v *Viewer) scan(ctx context.Context, s scan) (next int) {
	var (
		stride []description
		last   bool
	)
	copyStride := func(now time.Duration, t *table.Table) {
		for end := min(s.cursor+scanStride, t.Slots()); s.cursor < end; s.cursor++ {
			wait := t.At(s.cursor)
			if !v.sees(now, wait) {
				continue
			}
			stride = append(stride, describe(now, t, s.cursor, wait))
			if s.copyMore != nil {
				s.copyMore(t, wait, &stride[len(stride)-1])
			}
		}
		last = s.cursor >= t.Slots()
	}
	for {
		stride = stride[:0]
		v.source.Look(copyStride)
		for i := range stride {
			if !s.visit(&stride[i]) {
				return stride[i].ref.Slot
			}
		}
		switch {
		case last:
			return 0
		case ctx.Err() != nil:
			return s.cursor
		}
	}
}

func (v *Viewer) read(s *match.Sample) *where.Payload {
	if v.payloads[s] == nil {
		v.payloads[s] = s.Read()
	}
	return v.payloads[s]
}

func (v *Viewer) arrived(barrier class.Class) int {
	if _, known := v.arrivals[barrier]; !known {
		v.source.Look(func(_ time.Duration, t *table.Table) { v.arrivals[barrier] = t.Arrived(barrier) })
	}
	return v.arrivals[barrier]
}
