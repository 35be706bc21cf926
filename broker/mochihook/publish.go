package mochihook

import (
	"bytes"
	"fmt"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// OnPublish hands a request or a message to the waiter. It is the only event
// that comes before the PUBACK. A request is neither retained nor forwarded.
func (h *Hook) OnPublish(cl *mqtt.Client, pk packets.Packet) (packets.Packet, error) {
	if h.isOwn(cl) || pk.Ignore {
		return pk, nil
	}
	if cl.Net.Inline { // the program may use its buffers again
		pk.Payload, pk.Properties.CorrelationData = bytes.Clone(pk.Payload), bytes.Clone(pk.Properties.CorrelationData)
	}
	if !h.prefix.Reserves(pk.TopicName) {
		if err := h.offer(cl, &pk); err != nil && pk.FixedHeader.Qos > 0 && !cl.Net.Inline {
			cl.Stop(err) // so that it sends the message again
			return pk, packets.ErrRejectPacket
		}
		return pk, nil
	}
	refusal := h.request(cl, &pk)
	switch {
	case refusal == packets.CodeSuccess || pk.FixedHeader.Qos == 0 || cl.Net.Inline:
	case cl.Properties.ProtocolVersion == 5: // given the code, mochi would answer QoS 2 with a PUBACK
		_ = cl.WritePacket(packets.Packet{ // a failure ends the connection anyway
			FixedHeader: packets.FixedHeader{Type: packets.Puback + pk.FixedHeader.Qos - 1},
			PacketID:    pk.PacketID,
			ReasonCode:  refusal.Code,
			Properties:  packets.Properties{ReasonString: refusal.Reason},
		})
		return pk, packets.ErrRejectPacket
	// the errors topic has not had it, and 3.1.1 has no other way to say no
	case refusal.Code != packets.ErrImplementationSpecificError.Code:
		cl.Stop(refusal)
		return pk, packets.ErrRejectPacket
	}
	return pk, packets.CodeSuccessIgnore
}

// OnWill hands over a will that is about to be published. Wills skip OnPublish.
func (h *Hook) OnWill(cl *mqtt.Client, will mqtt.Will) (mqtt.Will, error) {
	if will.WillDelayInterval == 0 {
		h.takeWill(cl, &packets.Packet{
			TopicName:   will.TopicName,
			Payload:     will.Payload,
			FixedHeader: packets.FixedHeader{Qos: will.Qos, Retain: will.Retain},
		})
	}
	return will, nil
}

// OnWillSent hands over a will whose delay has passed.
func (h *Hook) OnWillSent(cl *mqtt.Client, pk packets.Packet) {
	if pk.Connect.WillProperties.WillDelayInterval > 0 {
		h.takeWill(cl, &pk)
	}
}

func (h *host) takeWill(cl *mqtt.Client, pk *packets.Packet) {
	if h.prefix.Reserves(pk.TopicName) {
		_ = h.request(cl, pk) // a refusal has been logged, and nobody is left to tell
	} else {
		_ = h.offer(cl, pk) // the store has logged it, and tries again
	}
}

// request acts on a publish under the prefix, and returns what its acknowledgement must say.
func (h *host) request(cl *mqtt.Client, pk *packets.Packet) packets.Code {
	op, _, ok := h.prefix.ParseRequestTopic(pk.TopicName)
	if !ok {
		reason := fmt.Sprintf("%.200q is reserved; requests go to %s and the like",
			pk.TopicName, h.prefix.RequestTopic(wire.OpWait, ""))
		h.service.Log.Warn("refused a publish", "client", cl.ID, "reason", reason)
		return packets.Code{Code: packets.ErrNotAuthorized.Code, Reason: reason}
	}
	result := packets.Code{Code: packets.ErrUnspecifiedError.Code, Reason: "the waiter has stopped"}
	h.whileRunning(func() {
		receipt := h.service.Waiter.Handle(h.requesterOf(cl), link.Request{
			Op:            op,
			Payload:       pk.Payload,
			ResponseTopic: pk.Properties.ResponseTopic,
			Correlation:   pk.Properties.CorrelationData,
		})
		finish(receipt)
		result = packets.CodeSuccess
		if refusal := receipt.Refusal; refusal != nil {
			result = packets.Code{Code: packets.ErrImplementationSpecificError.Code, Reason: refusal.Reason}
		}
	})
	return result
}

// offer gives a publish to the waits, if it is a message. It fails if what that
// changed, such as a queue, could not be stored.
func (h *host) offer(cl *mqtt.Client, pk *packets.Packet) (err error) {
	m, ok := h.messageOf(pk)
	if !ok {
		return nil
	}
	h.whileRunning(func() {
		h.hear(cl, &m, pk.FixedHeader.Retain)
		if pk.FixedHeader.Retain && h.server.Options.Capabilities.RetainAvailable != 0 {
			h.retaining.Lock()
			defer h.retaining.Unlock()
			h.retain(pk)
		}
		receipt := h.service.Waiter.Offer(m)
		err = receipt.Complete()
	})
	return err
}

func (h *host) messageOf(pk *packets.Packet) (_ wire.Message, ok bool) {
	c, err := class.FromTopic(pk.TopicName)
	return wire.Message{
		Classes: []class.Class{c},
		Payload: pk.Payload,
		Plain:   true,
	}, err == nil && h.prefix.IsMessage(pk.TopicName)
}

// finish does the slow part of a publish, if it has one.
func finish(receipt link.Receipt) {
	_ = receipt.Complete() // only a disk can fail
}
