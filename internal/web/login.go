package web

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A login is a user who has proved its password. Without users it is empty.
type login struct{ user, passwordHash string }

// holds reports whether the user is still listed, with that password. A login
// from before there were users has proved nothing.
func (l login) holds(policy *access.Policy) bool {
	return policy.Open() || l.passwordHash != "" && policy.Rights(l.user).PasswordHash() == l.passwordHash
}

// loggedIn finds out who is asking. Without users that is nobody in particular.
func (s *Server) loggedIn(handle func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		if s.waiter.Settings().Access.Open() || s.logIn(x) {
			handle(x)
		}
	}
}

// logIn reads the Authorization header, or else answers why not.
func (s *Server) logIn(x *exchange) bool {
	if name, password, ok := x.BasicAuth(); ok {
		return s.checkPassword(x, name, password)
	}
	advice := "log in by Basic authentication, as with curl --user NAME, or with Authorization: Bearer USER:PASSWORD"
	switch scheme, credentials := x.authorization(); scheme {
	case "bearer":
		if name, password, ok := strings.Cut(credentials, ":"); ok {
			return s.checkPassword(x, name, password)
		}
		advice = "a Bearer token is the user's name, a colon and its password, as in Bearer gw1:PASSWORD"
	case consoleScheme:
		return s.checkSignIn(x, credentials)
	}
	x.fail(http.StatusUnauthorized, wire.Errorf(wire.NotAuthorized, "%s", advice))
	return false
}

func (x *exchange) authorization() (scheme, credentials string) {
	scheme, credentials, _ = strings.Cut(x.Header.Get("Authorization"), " ")
	return strings.ToLower(scheme), strings.TrimLeft(credentials, " ")
}

func (s *Server) checkPassword(x *exchange, name, password string) bool {
	ctx, cancel := context.WithTimeout(x.Context(), x.config.Limits.ConnectTimeout)
	defer cancel()
	policy := s.waiter.Settings().Access
	from, _ := netip.ParseAddrPort(x.RemoteAddr) // the listener is TCP
	switch err := policy.Login(ctx, from.Addr(), name, []byte(password)); {
	case err == nil:
		x.login = login{name, policy.Rights(name).PasswordHash()}
		return true
	case errors.Is(err, access.ErrBadLogin):
		if policy.Admits(name) {
			x.claimed = strings.Clone(name)
		}
		s.refuse(x, stats.Login, http.StatusUnauthorized, err.Error())
	default:
		x.stats.Refusals[stats.Login].Add(1)
		x.reject(wire.Errorf(wire.Limit, "too many logins are being checked, "+
			"or have failed from this address; try again"))
	}
	return false
}

// challenge is what a 401 asks for. The console has a form of its own, and a
// browser would answer Basic with a dialog, and then never forget the password.
func (x *exchange) challenge() string {
	if x.Header.Get("X-Requested-With") == consoleScheme {
		return `Bearer realm="attesa"`
	}
	return `Basic realm="attesa", charset="UTF-8"`
}
