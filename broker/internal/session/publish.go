package session

import (
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// publish acts on a PUBLISH, and sees to its acknowledgement.
func (c *Connection) publish(in *scratch, now time.Time, f frame) (slow func()) {
	pk, p := &in.packet, &in.publish
	*p = Publish{
		Topic:         pk.TopicName,
		Payload:       pk.Payload,
		QoS:           pk.FixedHeader.Qos,
		Retain:        pk.FixedHeader.Retain,
		Borrowed:      !f.assembled,
		At:            now,
		ResponseTopic: pk.Properties.ResponseTopic, Correlation: pk.Properties.CorrelationData,
	}
	if c.version == 5 {
		p.ReasonCodes = true
		p.Properties, p.Expiry, _ = codec.Forwarded(f.packet, f.header)
		if pk.Properties.TopicAliasFlag && !c.resolveAlias(p, pk.Properties.TopicAlias) {
			return nil
		}
	}
	if p.Retain {
		p.Replay = c.replay.judge(p)
	}
	switch p.QoS {
	case 0:
		return c.settle(noPacket, 0, p, c.registry.host.Publish(c.session, p))
	case 1:
		if !c.withinQuota() {
			return nil
		}
		return c.settle(packets.Puback, pk.PacketID, p, c.registry.host.Publish(c.session, p))
	}
	p.ID = pk.PacketID
	return c.publishOnce(p)
}

// withinQuota enforces Receive Maximum. Acknowledgements that wait for the disk
// cannot pass it, because the reading pauses first.
func (c *Connection) withinQuota() bool {
	if c.version < 5 || c.open.Load() < receiveMaximum {
		return true
	}
	c.fail(Because(packets.ErrReceiveMaximum, "more than the Receive Maximum of %d publishes are unfinished",
		receiveMaximum))
	return false
}

// resolveAlias comes before any check of the topic.
func (c *Connection) resolveAlias(p *Publish, alias uint16) bool {
	var refusal packets.Code
	switch {
	case !c.hasAliases:
		refusal = Because(packets.ErrTopicAliasInvalid, "its CONNACK offered no topic aliases")
	case p.Topic != "":
		refusal = c.setAlias(alias, p.Topic)
	case c.aliases[alias] == "":
		refusal = Because(packets.ErrProtocolViolation, "topic alias %d has not been given a topic", alias)
	default:
		p.Topic = c.aliases[alias]
	}
	if refusal.Code != 0 {
		c.fail(refusal)
	}
	return refusal.Code == 0
}

func (c *Connection) setAlias(alias uint16, topic string) (refusal packets.Code) {
	if longest := c.limits().MaxTopicLength; len(topic) > longest {
		topic = topic[:longest] + "+" // no topic, whatever the limit becomes
	}
	if !c.chargeAlias(alias, topic) {
		return c.registry.noRoomFor("its topic aliases")
	}
	if c.aliases == nil {
		c.aliases = map[uint16]string{}
	}
	c.aliases[alias] = strings.Clone(topic)
	return packets.CodeSuccess
}

// acknowledged takes the client's answer to a message that it was sent.
func (c *Connection) acknowledged(kind byte, id uint16, reason byte) (slow func()) {
	box := &c.session.Outbox
	if kind == packets.Pubrec && reason < packets.ErrUnspecifiedError.Code {
		a := ack{kind: packets.Pubrel, id: id}
		switch answer, commit := box.Received(id); answer {
		case outbox.Release:
			a.AfterCommit(commit)
			return c.acknowledge(&a)
		case outbox.NotFound:
			a.Refusal = Refuse(packets.ErrPacketIdentifierNotFound)
			return c.acknowledge(&a)
		case outbox.Nothing:
			return nil
		}
	} else if box.Acknowledged(kind, id) {
		return nil
	}
	c.fail(Because(packets.ErrProtocolViolation, "%s is the wrong answer to the message with packet id %d",
		packets.PacketNames[kind], id))
	return nil
}

// settle never lets a publish seem to have succeeded. MQTT 3.1.1 has no way to
// say no but to close the connection, so the host names the exceptions.
func (c *Connection) settle(kind byte, id uint16, p *Publish, r link.Receipt) (slow func()) {
	if r.Refusal != nil {
		hangUp := kind != noPacket && c.version < 5 && !r.Refusal.Drop
		c.report(r.Refusal, hangUp)
		if hangUp {
			c.Kick(CodeOf(r.Refusal))
			return nil
		}
	}
	r.Pace(c.session, kind != noPacket)
	if kind == noPacket && r.Rest == nil && r.Answer == nil { // nothing is owed
		if !r.Ready() && c.registry.diskIsBehind() {
			return awaitLater(r)
		}
		return nil
	}
	a := ack{Receipt: r, kind: kind, id: id}
	switch {
	case r.Rest != nil:
		return c.resumeLater(a)
	case r.Answer != nil:
		a.answerSize = int32(answerOverhead + len(p.Payload) + len(p.ResponseTopic) + len(p.Correlation))
	}
	return c.acknowledge(&a)
}

func (c *Connection) resumeLater(a ack) (slow func()) {
	later := new(a)
	return func() {
		later.Resume()
		if slow := c.acknowledge(later); slow != nil {
			slow()
		}
	}
}

// awaitLater keeps QoS 0 publishes from outrunning the disk.
func awaitLater(r link.Receipt) (slow func()) {
	later := new(r)
	return func() { _ = later.Wait() } // there is nobody to tell
}

func (c *Connection) report(refusal *link.Refusal, hangUp bool) {
	if refusal.Reported {
		return
	}
	var hint []any
	if hangUp && refusal.Code == packets.ErrNotAuthorized.Code {
		hint = append(hint, "hint", "MQTT 3.1.1 is told by a disconnection; "+
			"on_denied_publish: drop keeps the client connected")
	}
	c.refused(stats.Publish, CodeOf(refusal), hint...)
}
