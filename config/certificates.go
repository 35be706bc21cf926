package config

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Certificate is one that the service shows, or a file of CAs that it trusts.
// It is for this module's own use.
type Certificate struct {
	Key  string      // in the YAML, or the flag
	Pair *certs.Pair // nil for CAs

	lastCA time.Time // when the last of the CAs expires
}

// Describe says when the certificate that is now in use expires.
func (c Certificate) Describe() wire.Certificate {
	if c.Pair == nil {
		return wire.Certificate{Key: c.Key, Expires: c.lastCA}
	}
	return wire.Certificate{Key: c.Key, Expires: c.Pair.Expires()}
}

func (c *Config) describeCertificates() (all []wire.Certificate) {
	for _, certificate := range c.Certificates {
		all = append(all, certificate.Describe())
	}
	return all
}

// noteCertificate only warns of an expiry. A fault would keep the other listeners
// closed, and a reload from withdrawing a user.
func (v value) noteCertificate(c Certificate) {
	c.Key = v.key
	v.file.certificates = append(v.file.certificates, c)
	now := time.Now()
	if warning := c.Describe().Warning(now); warning != "" {
		v.warn("%s", warning)
	} else if c.Pair != nil && now.Before(c.Pair.Certificate().Leaf.NotBefore) {
		from := c.Pair.Certificate().Leaf.NotBefore
		v.warn("the certificate is not valid until %s; is this machine's clock right?", from.Format(time.RFC3339))
	}
}
