package link

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Sending is the plain publishes of one request on their way to subscribers.
// The waiter has checked their topics and grants. A broker may keep it.
type Sending struct {
	wire.Send
	Since    time.Time // from when their Expires count
	StopWill bool      // the request is a will that the service's own stop set off
	// Settle is set if a start would send them again. The broker calls it with the receipt
	// whose batch stores their copies or, if it stores none, once they are out of its
	// hands. It then commits that receipt, and no stored copy may leave sooner.
	Settle func(*Receipt)
}

// Expiry returns from when nobody may be given p, or zero for never.
func (s *Sending) Expiry(p *wire.Publication) time.Time {
	if p.Expires <= 0 {
		return time.Time{}
	}
	return s.Since.Add(p.Expires)
}

// Settled is for a broker that has passed on all of the messages, and stores none.
func (s *Sending) Settled() {
	if s.Settle != nil {
		var r Receipt
		s.Settle(&r)
		r.Commit()
	}
}

// A Step is the waiter's part of a [Sending]: it gives the messages to the waits, and may
// arm one more. stored are the retained messages from before. refusal is why the broker
// cannot take the messages, if it cannot. The step returns nil if they are not to be sent.
type Step func(stored Retained, refusal *wire.Error) *Receipt

// An EmbeddedSender is an [Embedded] broker's part of a [Sending].
type EmbeddedSender interface {
	// SendPlain calls step as Retained calls use. It then retains and queues the
	// messages, which it does not offer to the waiter, and commits step's receipt.
	SendPlain(s *Sending, conditions []wire.Condition, step Step)
}

// A RemoteSender is a [Remote] broker's part of a [Sending].
type RemoteSender interface {
	// CannotForward returns why the waiter can never publish p there, if it cannot.
	CannotForward(p *wire.Publication) *wire.Error
	// Forward queues all of the messages or none. Waits get them when they come back.
	Forward(s *Sending) *wire.Error
}
