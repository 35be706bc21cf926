package link

import "github.com/attesa-mqtt/attesa/internal/wire"

// A Leased broker may be served by another waiter from one moment to the next. It holds
// back its own replies by itself. Those to a requester in the waiter's process need the calls here.
type Leased interface {
	// Lease returns the state for [wire.Service], which is empty where there is no lease. It does not wait.
	Lease() string
	// BeforeCall returns once a request may be handled, or why it may not.
	BeforeCall(wire.Op) error
	// AfterCall fails unless this waiter still served when it had handled the request.
	AfterCall(wire.Op) error
}
