package mqttconn

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// DefaultKeepAlive also sets how soon the broker sends the will of a client whose
// machine has died: after one and a half times as long.
const DefaultKeepAlive = 10 * time.Second

// Options say where to connect, as whom, and how to treat what arrives.
type Options struct {
	URL   string // of scheme tcp, tls, ws or wss, with its port
	TLS   *tls.Config
	Proxy Proxy // may be nil
	// Dial, if set, makes the connection in place of those three.
	Dial func(context.Context) (net.Conn, error)

	ClientID   string
	Username   string
	Password   string
	Will       *Message
	Persistent bool // the broker keeps the session after the connection

	// MQTT5 is spoken in place of 3.1.1. A broker that cannot may answer [ErrLevel].
	// It needs Timing.PingEvery, and has no AckBursts.
	MQTT5          bool
	UserProperties map[string]string // of its CONNECT

	// Timing may be left out.
	Timing Timing
	// Limits returns those in force, of which ConnectTimeout, StallTimeout,
	// MaxPacketSize and MaxQueuedBytesPerClient apply.
	Limits func() *limits.Limits

	// OnArrival, if set, is called as each message comes off the network, ahead of
	// the handler. It must not block.
	OnArrival func(Position)
	// AckBursts has a burst acknowledged ahead of the handler, so that it waits here
	// rather than overflow the broker's queue. What is acknowledged is not sent again,
	// even if it was never handled. The handler must acknowledge messages all the same, in order.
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

// Terms are what a broker has said in its CONNACK. MQTT 3.1.1 says only SessionPresent.
type Terms struct {
	SessionPresent  bool
	Window          int // how many messages may be unacknowledged
	MaxQoS          byte
	Retain          bool
	Wildcards       bool
	SubscriptionIDs bool

	maxPacket int64
}

// A Subscription is the options of some filters. All but QoS are MQTT 5's.
type Subscription struct {
	QoS               byte
	ID                int  // comes with its messages; 0 for none
	NoLocal           bool // what this client id publishes does not come back
	RetainAsPublished bool // or else only a replay has the retain flag
	NoReplay          bool // subscribing brings no retained messages
}

// A Message is one that has arrived, one for [Sender.Send], or a will.
type Message struct {
	Topic   string
	Payload []byte
	QoS     byte
	Retain  bool

	ID        uint16 // its packet id, above QoS 0
	Duplicate bool

	// Only MQTT 5 carries these.
	Properties []byte // those that a broker passes on, encoded, without their length
	Expiry     uint32 // in seconds; 0 for never

	// The rest is set on arrival.
	SubscriptionID int  // the last that it has, or 0
	Skipped        bool // it is over limits.max_packet_size, and has lost its payload

	size   int // of its body on the network
	source interface{ Ack() }
}

// measure notes the size of a message that has arrived, and undoes what
// [skipPayload] did to get it through paho.
func (m *Message) measure() {
	m.size = 2 + len(m.Topic) + 2*int(min(m.QoS, 1)) + len(m.Payload)
	m.Topic, m.Skipped = strings.CutPrefix(m.Topic, oversize)
	if m.Skipped && len(m.Payload) == 4 {
		m.size = int(binary.BigEndian.Uint32(m.Payload))
		m.Payload = nil
	}
}

// Ack acknowledges a message that has arrived. At QoS 0 it does nothing.
func (m Message) Ack() { m.source.Ack() }
