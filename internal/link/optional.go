package link

// This file has what only some brokers are or can do. Callers find out by a type assertion.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Roster is a broker that knows its clients. Its methods may take a while,
// and may call the waiter. user is who asks.
type Roster interface {
	Clients(user string, c wire.Clients) wire.Roster
	SearchClients(user string, s wire.ClientSearch) []wire.Client
	Disconnect(user string, d wire.Disconnect) (wire.Disconnection, *wire.Error)
	Bridges() []wire.Bridge
}

// ErrNoRoster refuses what only a [Roster] can answer.
var ErrNoRoster = wire.Errorf(wire.Unsupported,
	"only the embedded broker knows its clients; ask the broker that they connect to")

// A Plain is a broker that can publish for a requester in this process.
type Plain interface {
	// PublishPlain does what a user's publish at QoS 1 does, and returns when that
	// would be acknowledged. It checks the topic and the user's grant, and may
	// keep payload. A request topic is refused. matched is -1 where it cannot be known.
	PublishPlain(user, topic string, payload []byte, retain bool) (matched int, err *wire.Error)
}

// CatchingUp is a broker that can tell when no message is still on its way to the
// waiter. No clock of a for or silent runs out until it has.
type CatchingUp interface {
	// CatchUp calls done, later and on another goroutine, once every message that the
	// broker has now has been offered. If any is lost, the waiter is suspended instead.
	CatchUp(done func())
}

// A Fencing broker can take back what was published under a hold.
type Fencing interface {
	// Lapsed says that a hold has ended without a release. It is called with the
	// waiter's lock held, before the next holder's record is given to the store.
	Lapsed(wire.Fence)
}

// An Independent broker is [Embedded], but may take messages while the waiter is stopped.
type Independent interface{ GoesOnAlone() }

// A Keeping broker may keep messages while the waiter is away, for the waits that are older than they are.
type Keeping interface {
	// ArmsByCall comes before the write of a durable wait or queue whose request did not come through
	// the broker, and so may be newer than a message that is being kept. It does not wait.
	ArmsByCall(now time.Duration)
}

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

// A Standby is a broker on which the waiter may serve in place of another, whose
// durable waits, locks and queues it does not have.
type Standby interface {
	// StandsIn reports whether it does so now.
	StandsIn() bool
}

// Unconfirmed is the code of a [Plain] publish that was not refused: it has taken
// effect, or may have, but is not safe. It is no code of the protocol.
const Unconfirmed wire.Code = "unconfirmed"
