package broker

import (
	"slices"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// visibleSessions returns the clients' sessions that a user may see: its own, or for an admin all.
func (s *server) visibleSessions(user string) []*session.Session {
	admin := s.policy().Rights(user).Admin()
	return slices.DeleteFunc(s.sessions.Sessions(), func(other *session.Session) bool {
		return other.User == session.BridgeUser || !admin && other.User != user
	})
}

// Disconnect ends a connection as a failure would, so its will is published.
func (s *server) Disconnect(user string, ask wire.Disconnect) (done wire.Disconnection, _ *wire.Error) {
	if ask.User != "" && ask.User != user && !s.policy().Rights(user).Admin() {
		return done, wire.Errorf(wire.NotAuthorized, "only an admin may disconnect another user's client")
	}
	found := slices.DeleteFunc(s.visibleSessions(user), func(other *session.Session) bool {
		return other.ClientID != ask.ClientID || ask.User != "" && other.User != ask.User
	})
	if len(found) > 1 {
		return done, wire.Errorf(wire.BadRequest, "%d users have a client with this id; name one, as in \"user\":%q",
			len(found), found[0].User)
	}
	if len(found) == 0 {
		return done, nil
	}
	target, reason := found[0], session.Because(packets.ErrAdministrativeAction, "an operator disconnected it")
	if target.Client().Connected {
		done.Disconnected = 1
	}
	who := append(target.Describe(), "by", user)
	if ask.Forget {
		done.Forgotten = 1
		s.Log.Info("an operator ended a session", append(who, "messages", target.Forget(reason))...)
	} else if target.Disconnect(reason) {
		s.Log.Info("an operator disconnected a client", who...)
	}
	s.Flush()
	return done, nil
}
