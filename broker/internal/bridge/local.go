package bridge

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Message has its local topic. The bridge changes the prefixes.
type Message struct {
	Topic      string
	Payload    []byte
	Properties []byte    // of MQTT 5, encoded
	Expires    time.Time // zero for never
	QoS        byte
	Retain     bool

	// Of one from the far broker.
	Arrival   []byte // for [Local.Arrivals]; may be nil
	MayRepeat bool   // it may have been published before a crash, so no wait that is younger may see it
}

// A Kind says what a message from the far broker is.
type Kind uint8

// The kinds.
const (
	Live      Kind = iota
	Unflagged      // live, from a broker that does not say whether it was retained
	Replayed       // retained there at some time in the past
)

// Local is the embedded broker, as one bridge sees it.
type Local interface {
	// Connect starts handing out the stored session's queue from its oldest message.
	// The queue of an earlier call has been closed.
	Connect() Queue
	// Publish takes what came from the far side, and never echoes it to this bridge.
	// It may block. stored, unless it is nil, waits until the message is safe.
	Publish(m Message, kind Kind) (stored func() error)
	// Limits returns those in force.
	Limits() *limits.Limits

	// FarSession returns what SetFarSession was last given, in this run or an earlier one.
	FarSession() *saved.FarSession
	SetFarSession(*saved.FarSession)
	// Arrivals joins the Arrival of the last messages that an earlier run published, up to the
	// last that had any effect. It has none from before a call of ForgetArrivals.
	Arrivals() []byte
	ForgetArrivals()

	// Hearing says that the far broker's backlog has come, and that all of receive
	// arrives from now on, except what it has refused.
	Hearing(refused []class.Filter)
	// Deaf says that nothing arrives. A bridge starts so.
	Deaf()
	// Missed says that messages of these filters have been lost, and why.
	Missed(filters []class.Filter, why string)
}

// A Queue is what waits to be sent. All that it has handed out and that was not
// removed comes again, in order, after the next Connect.
type Queue interface {
	// Next waits for a message. At most 1,024 are neither removed nor set aside.
	Next(ctx context.Context) (Queued, error)
	Remove(id uint16)
	// SetAside leaves a message in the queue, where it holds up no other.
	SetAside(id uint16)
	// NearlyFull reports whether the queue is near its limit.
	NearlyFull() bool
	Close()
}

// A Queued is a message in a [Queue].
type Queued struct {
	Message
	ID        uint16 // the same each time that it is handed out
	Duplicate bool   // it may have been sent before
	// Void reports whether the message has been called back since it was handed out, and counts it as dropped.
	Void func() bool
}
