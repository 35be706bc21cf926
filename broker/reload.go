package broker

import (
	"crypto/x509"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// Reload applies a configuration for which [config.Config.NeedsRestart] names
// nothing. Waits, sessions and connections go on, except those that it would
// not let in: a removed user's, or one made with a password, certificate or
// origin that no longer serves.
func (b *Broker) Reload(cfg *config.Config) { b.server.service.Reload(cfg) }

func (s *server) Reloaded() {
	settings := s.waiter.Settings()
	for _, c := range s.allConns() {
		if l := c.login.Load(); l != nil && !c.stillAdmitted(l) {
			s.log.Info("disconnected a client whose login is no longer valid", c.describe()...)
			c.kick(packets.ErrNotAuthorized)
		}
	}
	for _, session := range s.allSessions() {
		if settings.Access.Admits(session.user) {
			continue
		}
		if lost, _ := session.abandon(packets.ErrNotAuthorized); lost > 0 {
			s.stats.Drops[stats.SessionExpired].Add(1)
			s.log.Warn("ended a removed user's session with messages queued for it", append(session.describe(), "messages", lost)...)
		}
	}
}

func (c *conn) stillAdmitted(l *login) bool {
	policy, listener := c.server.waiter.Settings().Access, c.server.service.Config().Listeners[c.listener]
	switch {
	case !policy.Admits(l.user), c.page != nil && !c.server.admitsPage(c.page, listener):
		return false
	case listener.TLS != nil && listener.TLS.ClientCAs != nil:
		return trusts(listener.TLS.ClientCAs, c.certificates)
	default:
		return policy.Open() || c.certificates == nil && policy.Rights(l.user).PasswordHash() == l.passwordHash
	}
}

func trusts(roots *x509.CertPool, chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
