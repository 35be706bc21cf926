package wire

import "time"

// CertificateNotice is how long before its expiry a certificate is warned of.
const CertificateNotice = 14 * 24 * time.Hour

// A Certificate is one that the configuration names.
type Certificate struct {
	Key     string    `json:"key"` // as in listeners[0].tls.cert
	Expires time.Time `json:"expires"`
}

// Expired reports whether peers refuse it.
func (c Certificate) Expired(now time.Time) bool { return now.After(c.Expires) }

// Warning is empty unless the certificate has expired, or soon will.
func (c Certificate) Warning(now time.Time) string {
	at := c.Expires.UTC().Format(time.RFC3339)
	switch {
	case c.Expired(now):
		return "the certificate expired at " + at + ", so handshakes fail; renew it"
	case c.Expires.Sub(now) < CertificateNotice:
		return "the certificate expires at " + at + "; renew it"
	}
	return ""
}
