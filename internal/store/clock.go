package store

import "time"

// A clock is the service's own time, on which deadlines are stored. While the
// service runs it is monotonic, so stepping the wall clock changes nothing.
// While it is stopped it advances with the wall clock, but never goes back, so
// a board that boots in 1970 gives no wait more time than it had left.
type clock struct {
	zero time.Time
	wall func() time.Time
	last clockRecord // as last written; the committing goroutine's own
}

func resumeClock(last *clockRecord, wall func() time.Time) clock {
	const longestStop = 60 * 365 * 24 * time.Hour // keeps sums of durations from overflowing
	now := time.Second                            // a deadline of 0 means none
	c := clock{wall: wall}
	if last != nil {
		c.last = *last
		now = last.Service + min(max(0, wall().Sub(last.Wall)), longestStop)
	}
	c.zero = time.Now().Add(-now)
	return c
}

// Now returns the service's time.
func (c *clock) Now() time.Duration { return time.Since(c.zero) }

func (c *clock) record() clockRecord { return clockRecord{c.Now(), c.wall().UTC()} }

// stepped reports whether the two clocks have drifted apart since they were last
// written. A restart would mistake the difference for time spent stopped.
func (c *clock) stepped() bool {
	now := c.record()
	return now.Wall.Sub(c.last.Wall.Add(now.Service-c.last.Service)).Abs() > time.Second
}
