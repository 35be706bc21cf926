package store

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// A clock is the service's own time, on which deadlines are stored. While the
// service runs it is monotonic, so stepping the wall clock changes nothing.
// While it is stopped it advances with the wall clock, but never goes back, so
// a board that boots in 1970 gives no wait its time anew.
type clock struct {
	started time.Time
	offset  time.Duration // the service's time at started
	wall    func() time.Time
	last    clockRecord // as last written; the writer's own
}

func resumeClock(contents *Contents, wall func() time.Time) clock {
	c := clock{started: time.Now(), offset: time.Second, wall: wall} // a deadline of 0 means none
	if contents.clock == nil {
		return c
	}
	c.last = *contents.clock
	// A stop need only be long enough to pass every deadline. A clock that keeps
	// jumping between 1970 and today would otherwise overflow this one.
	longest := 365 * 24 * time.Hour
	for _, w := range contents.Waits {
		longest = max(longest, w.Deadline-c.last.Service)
	}
	c.offset = c.last.Service + min(max(0, wall().Sub(c.last.Wall)), longest)
	return c
}

// Now returns the service's time.
func (c *clock) Now() time.Duration { return c.offset + time.Since(c.started) }

func (c *clock) record() clockRecord { return clockRecord{c.Now(), c.wall().UTC()} }

// recordIfDue is the log's [log.Options.EachRound].
func (c *clock) recordIfDue(r log.Round) (k log.Key, value []byte, due bool) {
	if !c.isDue(r) {
		return k, nil, false
	}
	c.last = c.record()
	return clockKey, c.last.encode(), true
}

func (c *clock) isDue(r log.Round) bool {
	recorded := c.last.Service != 0
	switch {
	case r.Last, r.Synced, r.Probe:
		return true
	case r.Changes && (!recorded || c.stale()):
		return true
	default:
		return r.Tick && (r.Keys(waitSpace) > 0 && c.stale() || recorded && c.stepped())
	}
}

// stepped reports whether the two clocks have drifted apart since they were last
// written. A restart would mistake the difference for time spent stopped.
func (c *clock) stepped() bool {
	now := c.record()
	return now.Wall.Sub(c.last.Wall.Add(now.Service-c.last.Service)).Abs() > time.Second
}

// stale reports whether a crash, followed by a wall clock that went back, would
// now give waits more than a minute back.
func (c *clock) stale() bool { return c.Now()-c.last.Service > time.Minute }
