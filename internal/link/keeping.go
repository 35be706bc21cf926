package link

import "time"

// A Keeping broker may keep messages while the waiter is away, for the waits that are older than they are.
type Keeping interface {
	// ArmsByCall comes before the write of a durable wait or queue whose request did not come through
	// the broker, and so may be newer than a message that is being kept. It does not wait.
	ArmsByCall(now time.Duration)
}
