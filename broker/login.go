package broker

import (
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"net/url"
	"slices"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

var errTooManyConnections = session.Because(packets.ErrServerBusy,
	"the broker already has limits.max_connections connections")

// An authenticator decides who one connection is, and remembers how it proved that.
type authenticator struct {
	server   *server
	conn     *transport.Conn
	listener int
	excess   bool // past limits.max_connections

	anonymous    bool   // it is the listener's anonymous_user
	passwordHash string // at the time of its login
}

func (a *authenticator) Remote() netip.AddrPort { return a.conn.Remote }

func (a *authenticator) Lists(name string) bool {
	policy := a.server.policy()
	return !policy.Open() && policy.Admits(name)
}

// Login returns the user's name, which is empty if there are no users.
func (a *authenticator) Login(ctx context.Context, name string, password []byte) (string, stats.Refusal, packets.Code) {
	if a.excess {
		return "", stats.Connection, errTooManyConnections
	}
	policy := a.server.policy()
	user, refusal := a.authenticate(ctx, policy, name, password)
	a.passwordHash = policy.Rights(user).PasswordHash()
	if refusal == packets.CodeSuccess {
		a.conn.Heed()
	}
	return user, stats.Login, refusal
}

func (a *authenticator) authenticate(
	ctx context.Context, policy *access.Policy, name string, password []byte,
) (string, packets.Code) {
	anonymous := a.server.Config().Listeners[a.listener].AnonymousUser
	switch {
	case policy.Open():
		return "", packets.CodeSuccess
	case a.conn.Certificates != nil:
		subject := a.conn.Certificates[0].Subject.CommonName
		if !policy.Admits(subject) || policy.Rights(subject).Anonymous() || name != "" && name != subject {
			return "", session.Because(packets.ErrNotAuthorized,
				"the certificate's common name %.80q must be a listed user, and the user name if one is given", subject)
		}
		return subject, packets.CodeSuccess
	case name == "" && anonymous != "":
		a.anonymous = true
		return anonymous, packets.CodeSuccess
	case name == "":
		return "", session.Because(packets.ErrNotAuthorized, "this broker needs a user name and a password")
	}
	switch err := policy.Login(ctx, a.conn.Remote.Addr(), name, password); {
	case errors.Is(err, access.ErrBadLogin):
		return "", session.Because(packets.ErrBadUsernameOrPassword, "%v", err)
	case err != nil:
		return "", session.Because(packets.ErrServerBusy, "too many logins at once; try again")
	}
	return name, packets.CodeSuccess
}

func (a *authenticator) StillAdmits(user string) bool {
	policy, listener := a.server.policy(), a.server.Config().Listeners[a.listener]
	switch {
	case !policy.Admits(user), a.conn.Page != nil && !a.server.admitsPage(a.conn.Page, listener):
		return false
	case listener.TLS != nil && listener.TLS.ClientCAs != nil:
		return trusts(listener.TLS.ClientCAs, a.conn.Certificates)
	case a.anonymous:
		return policy.Open() || listener.AnonymousUser == user
	default:
		return policy.Open() || a.conn.Certificates == nil && policy.Rights(user).PasswordHash() == a.passwordHash
	}
}

func trusts(roots *x509.CertPool, chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	options := x509.VerifyOptions{
		Roots:         roots,
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

// admitsPage also takes an origin that is the listener's own address, which
// some libraries send. A page could make its own name lead here, so a name
// counts only where TLS or a login stands in its way.
func (s *server) admitsPage(p *transport.Page, l config.Listener) bool {
	if slices.Contains(l.WebSocket.Origins, p.Origin) {
		return true
	}
	u, err := url.Parse(p.Origin)
	if err != nil || u.Host != p.Host || l.TLS != nil && u.Scheme != "https" {
		return false
	}
	_, notIP := netip.ParseAddr(u.Hostname())
	needsLogin := !s.policy().Open() && l.AnonymousUser == ""
	return notIP == nil || u.Hostname() == "localhost" || l.TLS != nil || needsLogin
}
