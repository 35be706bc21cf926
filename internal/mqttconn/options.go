package mqttconn

import (
	"crypto/tls"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// DefaultKeepAlive also sets how soon the broker sends the will of a client whose
// machine has died: after one and a half times as long.
const DefaultKeepAlive = 10 * time.Second

// Options say where to connect, as whom, and how to treat what arrives.
type Options struct {
	URL string // of scheme tcp, tls, ws or wss, with its port
	TLS *tls.Config

	ClientID   string
	Username   string
	Password   string
	Will       *Message
	Persistent bool // the broker keeps the session after the connection
	// AsBridge asks the broker, as Mosquitto's own bridge does, to return nothing to
	// its sender and to keep the retain flag. One that cannot may answer [ErrLevel].
	AsBridge bool

	// Timing may be left out.
	Timing Timing
	// Limits returns those in force, of which ConnectTimeout, StallTimeout,
	// MaxPacketSize and MaxQueuedBytesPerClient apply.
	Limits func() *limits.Limits

	// OnArrival, if set, is called as each message comes off the network, ahead of
	// the handler. It must not block.
	OnArrival func(Position)
	// AckBursts has a burst acknowledged ahead of the handler, so that it waits here
	// rather than overflow the broker's queue. It is for a clean session, in which
	// nothing would be sent again anyway. The handler must acknowledge every message
	// all the same, in order.
	AckBursts bool
}

// Timing says how a link is watched, in whole seconds.
type Timing struct {
	KeepAlive time.Duration // as the broker is told; an idle connection pings this often
	PingEvery time.Duration // idle or not, and answered or not; 0 is never
	DeadAfter time.Duration // without a byte from the broker
}

var defaultTiming = Timing{
	KeepAlive: DefaultKeepAlive,
	PingEvery: DefaultKeepAlive / 2,
	DeadAfter: DefaultKeepAlive * 3 / 2,
}

// A Message is one that has arrived, or a will.
type Message struct {
	Topic   string
	Payload []byte
	QoS     byte
	Retain  bool

	// The rest is set on arrival.
	ID        uint16 // its packet id, above QoS 0
	Duplicate bool
	Skipped   bool // it is over limits.max_packet_size, and has lost its payload

	size   int // of its body on the network
	source interface{ Ack() }
}

// Ack acknowledges a message that has arrived. At QoS 0 it does nothing.
func (m Message) Ack() { m.source.Ack() }
