package broker

// A truncated MQTT 5 SUBSCRIBE makes mochi's decoder panic. Its access check
// sees no topic behind an alias, and one hook that allows overrules one that
// denies. So panics are caught, aliases are off, and there is just one hook.

import (
	"bytes"
	"log/slog"
	"math"
	"runtime/debug"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"
)

// startEngine sets mochi up. Its Serve is never called: that would only add
// $SYS topics, and timers for state that it does not hold.
func (s *server) startEngine() error {
	capabilities := mqtt.NewDefaultServerCapabilities()
	capabilities.TopicAliasMaximum = 0
	capabilities.ReceiveMaximum = math.MaxUint16
	capabilities.MaximumClientWritesPending = 1 // unused, and 64 KB a connection by default
	s.engine = mqtt.New(&mqtt.Options{
		Capabilities:            capabilities,
		ClientNetReadBufferSize: 16,                            // the least; the connection has the buffer
		Logger:                  slog.New(slog.DiscardHandler), // it would log passwords
	})
	return s.engine.AddHook(new(hook), nil)
}

// runEngine has mochi serve the connection, and returns why that ended.
func (c *conn) runEngine() (err error) {
	defer func() {
		if c.client != nil {
			c.server.engine.Clients.Delete(c.client.ID)
		}
		if cause := recover(); cause != nil {
			if !bytes.Contains(debug.Stack(), []byte("mochi-mqtt/server/v2/packets.")) {
				panic(cause) // ours, perhaps under a lock: to go on would hang the service
			}
			err = because(packets.ErrMalformedPacket, "malformed packet: %v", cause)
		}
	}()
	return c.server.engine.EstablishConnection("", c)
}

// hook passes mochi's calls on to the connection that they concern.
type hook struct{ mqtt.HookBase }

func connOf(cl *mqtt.Client) *conn { return cl.Net.Conn.(*conn) }

func (*hook) Provides(event byte) bool {
	switch event {
	case mqtt.OnPacketRead, mqtt.OnConnect, mqtt.OnConnectAuthenticate, mqtt.OnSessionEstablished, mqtt.OnACLCheck,
		mqtt.OnPublish, mqtt.OnSubscribe, mqtt.OnUnsubscribe, mqtt.OnPacketEncode, mqtt.OnPacketSent:
		return true
	}
	return false
}

// OnPacketRead takes the packets that mochi would get wrong, before it sees them.
func (*hook) OnPacketRead(cl *mqtt.Client, pk packets.Packet) (packets.Packet, error) {
	c := connOf(cl)
	if c.kicked.Load() != nil {
		return pk, packets.ErrRejectPacket
	}
	switch pk.FixedHeader.Type {
	case packets.Connect:
		if c.client == nil {
			c.client = cl
			c.prepareConnect(&pk)
		}
		return pk, nil
	case packets.Disconnect:
		c.leftPolitely = !c.frames.leftAbnormally
		return pk, nil
	case packets.Publish:
		if pk.TopicName == "" || pk.TopicName[0] != '$' || pk.PublishValidate(0) != packets.CodeSuccess {
			return pk, nil
		}
		c.publish(&pk) // mochi would never acknowledge one under $SYS
	case packets.Puback, packets.Pubrec, packets.Pubcomp:
		c.session.acknowledged(pk.FixedHeader.Type, pk.PacketID, pk.ReasonCode)
	case packets.Pubrel:
		c.completePublish(pk.PacketID)
	default:
		return pk, nil
	}
	return packets.Packet{FixedHeader: packets.FixedHeader{Type: packets.Puback}}, nil // for no packet: mochi does nothing
}

func (*hook) OnConnect(cl *mqtt.Client, pk packets.Packet) error { return connOf(cl).connect(&pk) }

// Access has been checked in OnConnect, and is checked in OnPublish and OnSubscribe.
func (*hook) OnConnectAuthenticate(*mqtt.Client, packets.Packet) bool { return true }
func (*hook) OnACLCheck(*mqtt.Client, string, bool) bool              { return true }

// OnSessionEstablished follows CONNACK, so no message can overtake that.
func (*hook) OnSessionEstablished(cl *mqtt.Client, _ packets.Packet) {
	c := connOf(cl)
	c.server.attach(c)
}

// OnPublish does all that a publish asks for, so mochi must drop it.
func (*hook) OnPublish(cl *mqtt.Client, pk packets.Packet) (packets.Packet, error) {
	connOf(cl).publish(&pk)
	pk.Ignore, pk.FixedHeader.Qos = true, 0
	return pk, nil
}

func (*hook) OnSubscribe(cl *mqtt.Client, pk packets.Packet) packets.Packet {
	connOf(cl).subscribe(pk.Filters)
	pk.Filters, pk.Properties.User = nil, nil
	return pk
}

func (*hook) OnUnsubscribe(cl *mqtt.Client, pk packets.Packet) packets.Packet {
	connOf(cl).unsubscribe(pk.Filters)
	pk.Filters, pk.Properties.User = nil, nil
	return pk
}

// OnPacketEncode fills in what mochi cannot know.
func (*hook) OnPacketEncode(cl *mqtt.Client, pk packets.Packet) packets.Packet {
	switch c := connOf(cl); pk.FixedHeader.Type {
	case packets.Connack:
		c.completeConnack(&pk)
	case packets.Suback, packets.Unsuback:
		pk.ReasonCodes = c.subAck.codes
	case packets.Disconnect:
		c.answered, c.leftPolitely = true, false // the client broke the protocol
	}
	return pk
}

func (*hook) OnPacketSent(cl *mqtt.Client, pk packets.Packet, _ []byte) {
	if pk.FixedHeader.Type == packets.Suback {
		connOf(cl).replayRetained()
	}
}
