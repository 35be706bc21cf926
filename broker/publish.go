package broker

// mochi runs inline subscribers and retention after the publish hook, and the
// former after PUBACK, so an acknowledged message could meet a later wait. Its
// PUBACK echoes the publisher's properties with an illegal reason code, and it
// walks a topic of any depth under a global lock. So a publish is checked,
// acted on and acknowledged here, in that order.

import (
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func (c *conn) publish(pk *packets.Packet) {
	session, qos := c.session, pk.FixedHeader.Qos
	if _, again := session.unreleased[pk.PacketID]; again && qos == 2 {
		c.acknowledge(packets.Pubrec, pk.PacketID)
		return
	}
	switch refusal := c.server.publish(session, pk); {
	case refusal != packets.CodeSuccess:
		c.refusePublish(pk, refusal)
	case qos == 1:
		c.acknowledge(packets.Puback, pk.PacketID)
	case qos == 2:
		if session.unreleased == nil {
			session.unreleased = map[uint16]struct{}{}
		}
		session.unreleased[pk.PacketID] = struct{}{}
		c.acknowledge(packets.Pubrec, pk.PacketID)
	}
}

func (c *conn) completePublish(id uint16) {
	if _, known := c.session.unreleased[id]; !known && c.v5 {
		_, _ = c.Write([]byte{packets.Pubcomp << 4, 3, byte(id >> 8), byte(id), packets.ErrPacketIdentifierNotFound.Code})
		return
	}
	delete(c.session.unreleased, id)
	c.acknowledge(packets.Pubcomp, id)
}

func (c *conn) acknowledge(kind byte, id uint16) {
	packet := acknowledgement(kind, id)
	_, _ = c.Write(packet[:])
}

// refusePublish never lets a publish seem to have succeeded. MQTT 3.1.1 has no
// way to say no but to close the connection. A request is the exception: the
// waiter has reported it, and sending it again would not mend it.
func (c *conn) refusePublish(pk *packets.Packet, refusal packets.Code) {
	reported := strings.HasPrefix(refusal.Reason, rejectedRequest)
	if !reported {
		c.refused(stats.Publish, refusal)
	}
	kind := packets.Puback + pk.FixedHeader.Qos - 1
	switch {
	case pk.FixedHeader.Qos == 0:
	case c.v5:
		_ = c.client.WritePacket(packets.Packet{ // the reason is left out if it does not fit
			FixedHeader: packets.FixedHeader{Type: kind}, PacketID: pk.PacketID,
			ReasonCode: refusal.Code, Properties: packets.Properties{ReasonString: refusal.Reason},
		})
	case reported:
		c.acknowledge(kind, pk.PacketID)
	default:
		c.kick(refusal)
	}
}

const rejectedRequest = "rejected: "

// A destination is what a publish on some topic is.
type destination struct {
	class class.Class
	op    wire.Op // of a request
}

// route finds the destination of a user's publish, or refuses it.
func (s *server) route(user, topic string) (destination, packets.Code) {
	settings := s.waiter.Settings()
	if op, named, ok := settings.Prefix.ParseRequestTopic(topic); ok && (named == "" || named == user || settings.Access.Open()) {
		return destination{op: op}, packets.CodeSuccess
	}
	err := settings.Limits.CheckTopic(topic)
	var c class.Class
	if err == nil {
		c, err = class.FromTopic(topic)
	}
	switch root, _, _ := strings.Cut(topic, "/"); {
	case err != nil:
		return destination{}, because(packets.ErrTopicNameInvalid, "%v", err)
	case root == string(settings.Prefix):
		return destination{}, because(packets.ErrNotAuthorized, "%q is reserved; this user's requests go to %s and the like", topic, settings.Prefix.RequestTopic(wire.OpWait, ""))
	case root == "$SYS" || root == "$share":
		return destination{}, because(packets.ErrNotAuthorized, "%q is reserved", topic)
	case !settings.Access.Rights(user).MayPublish(c):
		return destination{}, because(packets.ErrNotAuthorized, "this user may not publish on %q", topic)
	}
	return destination{class: c}, packets.CodeSuccess
}

// publish does all that a publish or a will asks for, and returns what its
// acknowledgement must say.
func (s *server) publish(from *session, pk *packets.Packet) packets.Code {
	to, refusal := s.route(from.user, pk.TopicName)
	if refusal != packets.CodeSuccess {
		return refusal
	}
	var receipt link.Receipt
	if to.op != "" {
		receipt = s.waiter.Handle(from.requester, link.Request{
			Op: to.op, Payload: pk.Payload, ResponseTopic: pk.Properties.ResponseTopic, Correlation: pk.Properties.CorrelationData,
		})
	} else if m := newMessage(to.class, pk); m.retain {
		receipt, refusal = s.retain(from, m.keep())
	} else {
		receipt = s.offer(from, &m)
	}

	if err := receipt.Refusal; err != nil {
		return because(reasonFor(err.Code), "%s%s: %.1000s", rejectedRequest, err.Code, err.Message)
	}
	if receipt.Stored != nil && (pk.FixedHeader.Qos > 0 || to.op != "") {
		if s.Flush(); receipt.Stored() != nil {
			return because(packets.ErrUnspecifiedError, "it took effect, but data_dir cannot be written, so a crash could undo that")
		}
	}
	return refusal
}

func reasonFor(code wire.Code) packets.Code {
	switch code {
	case wire.NotAuthorized:
		return packets.ErrNotAuthorized
	case wire.Limit:
		return packets.ErrQuotaExceeded
	}
	return packets.ErrImplementationSpecificError
}

// offer gives a message to the waits, and only then to the ordinary subscribers:
// one of those could otherwise read it, wait for the next, and be given the same.
func (s *server) offer(from *session, m *message) (receipt link.Receipt) {
	if s.waiter.Settings().Prefix.IsMessage(m.class.Topic()) {
		receipt = s.waiter.Offer(m.forWaits())
	}
	s.distribute(from, m)
	return receipt
}

func (m *message) forWaits() wire.Message {
	return wire.Message{Classes: []class.Class{m.class}, Payload: m.payload.Shared, Plain: true}
}
