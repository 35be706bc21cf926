package session

import (
	"cmp"
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// connect logs the client in and gives it its session, or refuses it. It may wait.
func (c *Connection) connect(f frame) {
	pk, bridge := new(packets.Packet), codec.IsBridge(f.packet, f.header)
	err := codec.Decode(pk, 0, f.packet, f.header)
	p := &pk.Properties
	c.output.Peer = outbox.PeerOf(pk.ProtocolVersion, p.MaximumPacketSize,
		p.RequestProblemInfoFlag && p.RequestProblemInfo == 0)
	if err != nil {
		c.fail(err)
		if codec.Answerable(err) {
			c.refuse(*c.reason.Load())
		}
		return
	}
	c.version, c.will = pk.ProtocolVersion, willOf(pk, f.packet, f.header)
	c.output.Window = min(cmp.Or(int(p.ReceiveMaximum), outbox.MaxWindow), outbox.MaxWindow)
	connack := c.agreeExpiry(pk)
	c.persistent = c.expiry > 0
	id := strings.Clone(pk.Connect.ClientIdentifier)
	if id == "" {
		id = rand.Text()
		connack.AssignedID = id
	}

	// Over MQTT 5, or with try_private off, only its will gives Mosquitto's bridge away.
	c.foreignBridge = bridge || c.will != nil && c.will.Topic == StateTopic(id)
	bridge = c.foreignBridge || isOurBridge(pk)

	c.hasAliases = c.registry.offersAliases()
	connack.NoAliases = !c.hasAliases

	what, refusal := c.admit(pk, id, bridge)
	if refusal == packets.CodeSuccess && !c.output.Peer.TakesConnack(connack) {
		refusal = Because(packets.ErrPacketTooLarge, "its Maximum Packet Size is too small for its CONNACK")
	}
	if refusal == packets.CodeSuccess {
		connack.SessionPresent, refusal = c.registry.claim(c, *c.key.Load(), pk.Connect.Clean)
	}
	if refusal == packets.CodeSuccess {
		c.endLogin()
		c.session.bridge.Store(bridge)
		refusal = c.save(connack.SessionPresent)
	}
	if refusal != packets.CodeSuccess {
		c.registry.Refused(what, refusal, c.attempt(pk))
		c.Kick(refusal)
		c.refuse(refusal)
		return
	}
	c.registry.pool.Log.Info("a client connected",
		append(c.Describe(), "protocol", c.protocol(), "resumed", connack.SessionPresent)...)
	c.session.Outbox.Open(&c.output, func(out []byte) []byte { return c.output.Peer.AppendConnack(out, connack) })
	if bridge {
		c.announceBridge(connack.SessionPresent)
	}
	if c.foreignBridge {
		c.expectReplay()
	}
	if connack.SessionPresent {
		c.registry.announce(c.session, link.Connected)
	}
	c.keepalive = time.Duration(pk.Connect.Keepalive) * time.Second
	c.setPatience()
}

func (c *Connection) protocol() string {
	return map[byte]string{3: "3.1", 4: "3.1.1", 5: "5"}[c.version]
}

func (c *Connection) endLogin() {
	if c.loggingIn != nil {
		c.loggingIn.stop()
		c.loggingIn = nil
	}
}

func (c *Connection) refuse(refusal packets.Code) {
	c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendRefusal(out, refusal) })
}

// agreeExpiry settles how long the session outlasts the connection, and returns
// a CONNACK that says so, with the broker's other terms.
func (c *Connection) agreeExpiry(pk *packets.Packet) codec.Connack {
	l := c.limits()
	connack := codec.Connack{
		ReceiveMaximum: receiveMaximum,
		MaxPacket:      uint32(min(l.MaxPacketSize, codec.LargestPacket)),
	}
	switch asked := time.Duration(pk.Properties.SessionExpiryInterval) * time.Second; {
	case c.version < 5 && !pk.Connect.Clean:
		c.expiry = l.SessionExpiry
	case asked > l.SessionExpiry:
		c.expiry = l.SessionExpiry
		connack.SessionExpiry, connack.ExpiryLowered = uint32(min(c.expiry.Seconds(), math.MaxUint32)), true
	default:
		c.expiry = asked
	}
	return connack
}

func (c *Connection) admit(pk *packets.Packet, id string, bridge bool) (stats.Refusal, packets.Code) {
	p := &pk.Connect
	switch {
	case c.version < 5 && !p.Clean && p.ClientIdentifier == "":
		return stats.Connection, Because(packets.ErrClientIdentifierNotValid, "a persistent session needs a client id")
	case len(p.ClientIdentifier) > c.limits().MaxTopicLength:
		return stats.Connection, Because(packets.ErrClientIdentifierNotValid,
			"the client id is longer than limits.max_topic_length")
	case pk.Properties.AuthenticationMethod != "":
		return stats.Login, Because(packets.ErrBadAuthenticationMethod, "log in with a password or a certificate")
	}
	user, what, refusal := c.auth.Login(c.loggingIn, string(p.Username), p.Password)
	if refusal != packets.CodeSuccess {
		return what, refusal
	}
	k := Key{user, id}
	if refusal := c.admitWill(k, bridge); refusal != packets.CodeSuccess {
		return stats.Connection, refusal
	}
	c.key.Store(&k)
	if !c.auth.StillAdmits(user) { // a reload since the handshake began has not seen this login
		return stats.Login, Because(packets.ErrNotAuthorized, "a reload has just withdrawn this login")
	}
	return stats.Connection, packets.CodeSuccess
}

func (c *Connection) admitWill(k Key, bridge bool) packets.Code {
	if c.will == nil {
		return packets.CodeSuccess
	}
	c.will.User = k.User
	c.will.ClientID = k.ClientID
	c.will.Bridge = bridge
	refused := c.registry.host.CheckWill(k, bridge, c.will.Topic)
	if refused == nil {
		return c.chargeWill(k)
	}
	refusal := Because(CodeOf(refused), "will: %s", refused.Reason)
	if !refused.Drop {
		return refusal
	}
	c.will = nil
	who := k.Party()
	who.Address = c.auth.Remote()
	c.registry.Refused(stats.Publish, refusal, who)
	return packets.CodeSuccess
}

// attempt never has a name that is not listed, since it may be a password.
func (c *Connection) attempt(pk *packets.Packet) stats.Party {
	who := c.party()
	if who.LoggedIn {
		return who
	}
	const longest = 100
	id := pk.Connect.ClientIdentifier
	who.ClientID = strings.Clone(id[:min(len(id), longest)])
	if name := string(pk.Connect.Username); c.auth.Lists(name) {
		who.User = name
	}
	return who
}

// save stores the session and the will before CONNACK promises them, and the end of a
// session that they replace. A failing disk keeps out only a new stored session, which
// a crash would lose. The store writes the rest when it can.
func (c *Connection) save(resumed bool) (refusal packets.Code) {
	s, pool := c.session, c.registry.pool
	if c.will != nil {
		c.will.unstored = !s.Outbox.Stored() && c.registry.host.IgnoresStopWill(c.will.Topic)
	}
	storesWill := c.will != nil && !c.will.unstored
	if pool.Store == nil || !s.Outbox.Stored() && !storesWill && !c.endedStored {
		return packets.CodeSuccess
	}
	failure := pool.Change(func(b *store.Batch) {
		if s.Outbox.Stored() {
			s.id.SetHead(b, s.head(c.expiry))
		}
		if storesWill {
			s.id.SetWill(b, &c.will.Will)
		} else if c.storedWill {
			s.id.SetWill(b, nil)
		}
	}).Wait()
	if failure == nil || resumed || !s.Outbox.Stored() {
		return packets.CodeSuccess
	}
	c.registry.forgetWill(s.id)
	c.registry.end(s, nil, false)
	c.session = nil
	return Because(packets.ErrServerUnavailable,
		"data_dir cannot be written (%v); a session that ends with its connection is still possible", failure)
}
