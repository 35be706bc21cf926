package wire

import "time"

// A Key identifies a wait that has an id.
type Key struct{ ReplyTo, ID string }

// A DurableWait is all that must be known of a durable wait after a restart.
type DurableWait struct {
	Key
	User        string
	Request     []byte // as it was sent
	Correlation []byte
	Since       time.Duration // when it was armed, on the service's clock
	Deadline    time.Duration // 0 for none; with an Outcome, when that expires
	Progress    []Progress    // of a pending all_of
	Memory      []byte        // what conditions over time keep through a gap
	Outcome     *Reply        // nil while it is pending
	Read        bool          // its outcome has reached a reader; only a store that opens sets this
}
