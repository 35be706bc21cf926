package link

import "github.com/attesa-mqtt/attesa/internal/wire"

// A Fencing broker can take back what was published under a hold.
type Fencing interface {
	// Lapsed says that a hold has ended without a release. It is called with the
	// waiter's lock held, before the next holder's record is given to the store.
	Lapsed(wire.Fence)
}

// An Independent broker is [Embedded], but may take messages while the waiter is stopped.
type Independent interface{ GoesOnAlone() }
