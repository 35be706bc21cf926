package reason

import (
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
)

const retainedAdvice = `a retained message, which counts only for a wait with "retained" (--retained)`

// missed spells what the service knows of a condition that no message has matched.
func (c *Cause) missed() string {
	switch c.Kind {
	case CameBefore:
		return fmt.Sprintf("%s last came %s", c.Message, c.beforeArming())
	case CameBeforeAndRetained:
		return fmt.Sprintf("%s last came %s, and has %s", c.Message, c.beforeArming(), retainedAdvice)
	case IsRetained:
		return fmt.Sprintf("%s has %s", c.Message, retainedAdvice)
	case CameInOtherCase:
		return fmt.Sprintf("a message came on %q%s, which differs from %s in letter case",
			c.Message.Class.Topic(), c.ifLongAgo(), c.filters())
	case CameWithDots:
		return fmt.Sprintf("a message came on %q%s, and not on %q: only single slashes divide a topic into segments",
			c.Message.Class.Topic(), c.ifLongAgo(), c.Wanted)
	case PublishRefused:
		return fmt.Sprintf("a publish on %s was refused%s", c.Message, c.ifLongAgo())
	}
	return ""
}

func (c *Cause) beforeArming() string {
	precision := time.Millisecond
	switch {
	case c.Elapsed >= time.Hour:
		precision = time.Minute
	case c.Elapsed >= 10*time.Second:
		precision = time.Second
	case c.Elapsed >= time.Second:
		precision = 100 * time.Millisecond
	}
	return duration.Format(max(c.Elapsed.Round(precision), precision)) + " before the wait was armed"
}

func (c *Cause) ifLongAgo() string {
	if c.Elapsed < time.Second {
		return ""
	}
	return " " + c.beforeArming()
}
