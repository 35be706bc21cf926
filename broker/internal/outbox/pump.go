package outbox

// This file takes messages from the front of a queue to its connection.

import (
	"slices"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

// pump moves messages to the connection while its buffer and window have room.
func (o *Outbox) pump() {
	w := o.output
	if o.group != nil {
		o.group.wake()
	}
	if w == nil {
		return
	}
	if o.disk != nil {
		o.shrinkWindow()
		defer o.readAhead()
	}
	for w.split || o.resent < len(o.flying) || len(o.waiting) > 0 {
		switch {
		case w.roomFor(1) <= 0:
			return
		case w.split:
			o.continueMessage()
		case o.windowFull():
			o.watchWindow()
			return
		case o.resent < len(o.flying):
			o.resend()
		case o.waiting[0].message == replayPlace:
			o.fetchReplay()
			return
		case o.waiting[0].commit != nil && !o.waiting[0].commit.Done():
			o.awaitCommit(o.waiting[0].commit)
			return
		default:
			o.startNext()
		}
	}
}

func (o *Outbox) windowFull() bool {
	if o.resent < len(o.flying) {
		return o.resent >= o.output.Window
	}
	next, index := &o.waiting[0], o.lastIndex+1
	if next.stored {
		index = next.index
	} else if !o.output.acknowledges(next.envelope) {
		return false
	}
	if o.output.acknowledges(next.envelope) && !o.windowHasRoom() {
		return true
	}
	for i := 0; i < len(o.flying) && o.flying[i].index == 0; i++ { // from before a restart
		if o.flying[i].id == packetID(index) {
			return true
		}
	}
	oldest := slices.IndexFunc(o.flying, func(d delivery) bool { return d.index != 0 })
	return oldest >= 0 && index >= o.flying[oldest].index+packetIDs
}

func (o *Outbox) startNext() {
	d := o.waiting[0]
	o.waiting = dropFirst(o.waiting)
	d.commit = nil
	duplicate := d.stored && o.output.acknowledges(d.envelope) && o.disk.mayHaveSent()
	switch {
	case o.Void(d.message): // which is never of QoS 2
		o.forget(&d)
	case !duplicate && d.message.Expired():
		o.drop(&d, stats.MessageExpired, "dropped a queued message that passed its Message Expiry Interval")
	case !o.review(&d):
		d.id = packetID(d.index)
		if !duplicate {
			o.forget(&d)
		} else if o.withhold(&d) {
			o.flying = append(o.flying, d) // its PUBREL is the next thing to be sent again
		}
	case !o.fits(&d):
	case !o.output.acknowledges(d.envelope):
		o.startMessage(&d, false)
		if o.output.split {
			o.output.whole = new(d)
		} else {
			o.forget(&d)
		}
	default:
		if !d.stored {
			o.lastIndex++
			d.index = o.lastIndex
		}
		d.id = packetID(d.index)
		o.startMessage(&d, duplicate)
		if d.stored { // the store has it
			if o.output.split {
				o.output.whole = &delivery{message: d.message, envelope: d.envelope}
			} else {
				o.charge(&d, -1)
			}
			d.message, d.envelope.SubscriptionIDs = nil, nil // either would keep all that was read with it
		}
		o.flying = append(o.flying, d)
		o.resent++
	}
}

func (o *Outbox) resend() {
	switch d := &o.flying[o.resent]; {
	case d.received:
		b := o.output.buffer()
		b.bytes = o.output.Peer.AppendAck(b.bytes, packets.Pubrel, d.id, packets.CodeSuccess)
	case o.Void(d.message), !o.review(d):
		if !o.withhold(d) {
			o.flying = slices.Delete(o.flying, o.resent, o.resent+1)
		}
		return
	case o.fits(d):
		o.startMessage(d, true)
	default:
		o.flying = slices.Delete(o.flying, o.resent, o.resent+1)
		return
	}
	o.resent++
}

// fits drops a message that the client has said it cannot take.
func (o *Outbox) fits(d *delivery) bool {
	head := headOf(d.message, &d.envelope)
	if peer := o.output.Peer; peer.PublishSize(&head) <= peer.MaxPacket {
		return true
	}
	o.drop(d, stats.TooLarge, "dropped a message over the client's Maximum Packet Size")
	return false
}

func (o *Outbox) startMessage(d *delivery, duplicate bool) {
	w, head := o.output, headOf(d.message, &d.envelope)
	head.ID, head.Duplicate = d.id, duplicate
	if w.local != nil {
		w.addLocal(d.message, &head)
		return
	}
	b := w.buffer()
	b.bytes, w.properties = w.Peer.AppendPublishStart(b.bytes, &head)
	w.rest = d.message.Payload
	b.publishes++
	o.continueMessage()
}

func (o *Outbox) continueMessage() {
	w := o.output
	if w.continuePayload() && w.whole != nil {
		o.forget(w.whole)
		w.whole = nil
	}
}

func dropFirst(queue []delivery) []delivery {
	const worthKeeping = 2
	queue[0] = delivery{}
	switch {
	case len(queue) > 1:
		return queue[1:]
	case cap(queue) > worthKeeping:
		return nil
	}
	return queue[:0]
}
