package link

import "github.com/attesa-mqtt/attesa/internal/wire"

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
