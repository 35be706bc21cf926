package link

import "github.com/attesa-mqtt/attesa/internal/wire"

// A Requester is someone who makes requests. Only the waiter makes one, and a
// broker hands it back with each request.
type Requester interface {
	User() string // empty without users
	ID() string   // empty unless it is an MQTT client
}

// A Presence says how far someone is there.
type Presence uint8

// The presences, from least to most.
const (
	Gone    Presence = iota
	Offline          // the session lasts, without a connection
	Connected
)

// An Address says where and how a reply is sent.
type Address struct {
	Topic       string
	Correlation []byte
	MaxReply    int
	User        string // whose rights the reply was made under
	ClientID    string // what %c stood for in those
}

// Sources returns those of a reply to this address, using scratch if it is large enough.
func (to *Address) Sources(scratch []byte, reply *wire.Reply) wire.Sources {
	return reply.Sources(scratch, to.ClientID, to.MaxReply)
}

// A Ledger is told of one client's ordinary waits, so that a broker can answer for them
// after a crash. Armed comes before any reply of the wait, and Ended after its last.
// n is unique in the process. Neither may block or call the waiter.
type Ledger interface {
	Armed(n uint64, to Address, id string, r *Receipt) // r is that of the request
	Ended(n uint64)
}
