package outbox

// This file judges each message as it leaves, for the first time or again, since
// the grants may have changed while it was queued.

import (
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// review reports whether d has anything that the session may still be sent, and
// makes that its message.
func (o *Outbox) review(d *delivery) bool {
	if o.owner.MayReceive(d.message) {
		return true
	}
	o.noteDrop(stats.GrantWithdrawn, "withheld a queued message that its user may no longer receive", d.message)
	head := headOf(d.message, &d.envelope)
	room := o.output.Peer.MaxPacket - (o.output.Peer.PublishSize(&head) - head.PayloadSize)
	instead := o.owner.Substitute(d.message, max(1, room))
	if instead == nil {
		return false
	}
	o.replace(d, instead)
	return true
}

func (o *Outbox) replace(d *delivery, m *route.Message) {
	o.charge(d, -1)
	d.message = m.Keep()
	o.charge(d, 1)
}

// withhold gives up a delivery that the client may have had before. One of QoS 2
// goes on to its PUBREL, or the client could take the next message with that
// packet id for a repeat. It reports whether d does.
func (o *Outbox) withhold(d *delivery) (releasing bool) {
	if d.envelope.QoS < 2 {
		o.forget(d)
		return false
	}
	o.release(d)
	return true
}
