package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

var errTooManyConnections = because(packets.ErrServerBusy, "the broker already has limits.max_connections connections")

// A login is who a connection has proved to be.
type login struct {
	sessionKey
	passwordHash string // at the time
}

// prepareConnect takes the will away from mochi, and spares the client its
// refusal of an empty will or password, both of which MQTT allows.
func (c *conn) prepareConnect(pk *packets.Packet) {
	p := &pk.Connect
	if p.WillFlag && p.WillQos <= 2 {
		c.will = newWill(p)
		p.WillFlag, p.WillRetain, p.WillQos = false, false, 0
	}
	p.PasswordFlag = len(p.Password) > 0
	if pk.ProtocolVersion < 5 && !p.Clean && p.ClientIdentifier == "" {
		p.Clean, c.nameless = true, true // mochi would refuse it with a code that 3.1.1 does not have
	}
}

// connect logs the client in and gives it its session, or refuses it.
func (c *conn) connect(pk *packets.Packet) error {
	cl := c.client
	c.v5 = pk.ProtocolVersion == 5
	c.window = min(cmp.Or(int(pk.Properties.ReceiveMaximum), maxWindow), maxWindow)
	c.maxPacket = int(min(cmp.Or(pk.Properties.MaximumPacketSize, largestPacket), largestPacket))
	id := strings.Clone(cl.ID)
	cl.ID = fmt.Sprintf("%p", c) // so that mochi finds no session of its own to take over

	if what, refusal := c.admit(pk, id); refusal != packets.CodeSuccess {
		c.server.refused(what, refusal, c.describeAttempt(string(pk.Connect.Username)))
		c.kick(refusal)
		if !c.v5 {
			refusal = oldRefusal(refusal)
		}
		return errors.Join(net.ErrClosed, cl.WritePacket(packets.Packet{
			FixedHeader: packets.FixedHeader{Type: packets.Connack},
			ReasonCode:  refusal.Code, Properties: packets.Properties{ReasonString: refusal.Reason},
		}))
	}
	c.loggedIn()
	c.keepalive = time.Duration(pk.Connect.Keepalive) * time.Second
	c.server.log.Debug("a client connected", c.describe()...)
	return c.SetReadDeadline(time.Time{})
}

// describeAttempt never quotes a name that is not listed, since it may be a password.
func (c *conn) describeAttempt(name string) []any {
	if policy := c.server.waiter.Settings().Access; c.login.Load() == nil && !policy.Open() && policy.Admits(name) {
		return append([]any{"user", name}, c.describe()...)
	}
	return c.describe()
}

func (c *conn) admit(pk *packets.Packet, id string) (stats.Refusal, packets.Code) {
	s := c.server
	switch {
	case c.excess:
		return stats.Connection, errTooManyConnections
	case c.nameless:
		return stats.Connection, because(packets.ErrClientIdentifierNotValid, "a persistent session needs a client id")
	case len(id) > s.limits().MaxTopicLength:
		return stats.Connection, because(packets.ErrClientIdentifierNotValid, "the client id is longer than limits.max_topic_length")
	case pk.Properties.AuthenticationMethod != "":
		return stats.Login, because(packets.ErrBadAuthenticationMethod, "log in with a password or a certificate")
	}
	policy := s.waiter.Settings().Access
	user, refusal := c.authenticate(policy, &pk.Connect)
	if refusal != packets.CodeSuccess {
		return stats.Login, refusal
	}
	l := &login{sessionKey{user, id}, policy.Rights(user).PasswordHash()}
	if c.login.Store(l); !c.stillAdmitted(l) { // a reload since the handshake began has not seen this login
		return stats.Login, because(packets.ErrNotAuthorized, "a reload has just withdrawn this login")
	}
	if c.will != nil {
		if _, refusal := s.route(user, c.will.topic); refusal != packets.CodeSuccess {
			return stats.Connection, because(refusal, "will: %s", refusal.Reason)
		}
	}
	return stats.Connection, s.claim(c, l.sessionKey, pk.Connect.Clean)
}

// authenticate returns the user's name, which is empty if there are no users.
func (c *conn) authenticate(policy *access.Policy, p *packets.ConnectParams) (string, packets.Code) {
	name := string(p.Username)
	switch {
	case policy.Open():
		return "", packets.CodeSuccess
	case c.certificates != nil:
		subject := c.certificates[0].Subject.CommonName
		if !policy.Admits(subject) || name != "" && name != subject {
			return "", because(packets.ErrNotAuthorized, "the certificate's common name %.80q must be a listed user, and the user name if one is given", subject)
		}
		return subject, packets.CodeSuccess
	case name == "":
		return "", because(packets.ErrNotAuthorized, "this broker needs a user name and a password")
	}
	switch err := policy.Authenticate(c.loggingIn, name, p.Password); {
	case errors.Is(err, access.ErrBadLogin):
		return "", because(packets.ErrBadUsernameOrPassword, "%v", err)
	case err != nil:
		return "", because(packets.ErrServerBusy, "too many logins at once; try again")
	}
	return name, packets.CodeSuccess
}

// oldRefusal returns the nearest return code of MQTT 3.1.1.
func oldRefusal(refusal packets.Code) packets.Code {
	switch refusal.Code {
	case packets.ErrClientIdentifierNotValid.Code:
		return packets.Err3ClientIdentifierNotValid
	case packets.ErrServerBusy.Code, packets.ErrQuotaExceeded.Code, packets.ErrServerShuttingDown.Code:
		return packets.Err3ServerUnavailable
	}
	return packets.Err3NotAuthorized
}

func (c *conn) completeConnack(pk *packets.Packet) {
	if c.session == nil {
		if c.client.Properties.ProtocolVersion != 5 && pk.ReasonCode >= packets.ErrUnspecifiedError.Code {
			pk.ReasonCode = packets.Err3UnsupportedProtocolVersion.Code // mochi has found the CONNECT invalid
		}
		return
	}
	l := c.server.limits()
	pk.SessionPresent = c.resumed
	pk.Properties.MaximumPacketSize = uint32(min(l.MaxPacketSize, largestPacket))
	if most := uint32(min(l.SessionExpiry.Seconds(), math.MaxUint32)); c.client.Properties.Props.SessionExpiryInterval > most {
		pk.Properties.SessionExpiryInterval, pk.Properties.SessionExpiryIntervalFlag = most, true
	}
}

// sessionExpiry returns how long the session outlasts the connection.
func (c *conn) sessionExpiry() time.Duration {
	most := c.server.limits().SessionExpiry
	switch p := &c.client.Properties; {
	case c.v5:
		return min(time.Duration(p.Props.SessionExpiryInterval)*time.Second, most)
	case p.Clean:
		return 0
	}
	return most
}
