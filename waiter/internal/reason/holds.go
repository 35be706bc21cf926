package reason

import (
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
)

// ofHolds spells the causes that locks and queues have.
func (c *Cause) ofHolds() string {
	switch {
	case c.Kind == StoringHold:
		return "its hold is being written to data_dir"
	case c.Kind == HoldsPaused:
		left := duration.Format(c.Length.Truncate(time.Second) + time.Second)
		return "data_dir was restored or damaged, so no hold is given for another " + left
	case c.Kind == SlotsHeld && c.Count < c.Of:
		return "a slot is free, but nobody is connected to hear of it"
	case c.Kind == SlotsHeld && c.Of == 1:
		return "the lock is held"
	case c.Kind == SlotsHeld:
		return fmt.Sprintf("all %d slots are held", c.Of)
	case c.Kind == JobsStored:
		return fmt.Sprintf("%d queued, of which %d held", c.Of, c.Count)
	case c.Count+c.Of == 0:
		return "no job is ready"
	default:
		return fmt.Sprintf("no job is ready: %d held, and %d waiting for another attempt", c.Count, c.Of)
	}
}
