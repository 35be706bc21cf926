package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
)

// ForServer returns c for a connection to host. If c names its own CAs, a certificate
// of theirs with no subject alternative name may name the host by its common name.
func ForServer(c *tls.Config, host string) *tls.Config {
	if c == nil || c.RootCAs == nil || c.InsecureSkipVerify || c.VerifyConnection != nil ||
		c.VerifyPeerCertificate != nil {
		return c
	}
	own := c.Clone()
	own.ServerName = cmp.Or(c.ServerName, host)
	own.InsecureSkipVerify = true // verify takes the place of Go's check
	own.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state.PeerCertificates, own); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return own
}

func verify(shown []*x509.Certificate, c *tls.Config) error {
	options := x509.VerifyOptions{Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
	if c.Time != nil {
		options.CurrentTime = c.Time()
	}
	for _, ca := range shown[1:] {
		options.Intermediates.AddCert(ca)
	}
	leaf := shown[0]
	chains, err := leaf.Verify(options)
	if err != nil {
		return err
	}
	// A CA's constraints on names are checked against alternative names only.
	constrained := slices.ContainsFunc(slices.Concat(chains...), constrainsNames)
	if len(leaf.DNSNames)+len(leaf.IPAddresses) > 0 || constrained {
		return leaf.VerifyHostname(c.ServerName)
	}
	name := leaf.Subject.CommonName
	named := x509.Certificate{DNSNames: []string{name}, IPAddresses: []net.IP{net.ParseIP(name)}}
	if named.VerifyHostname(c.ServerName) != nil {
		return fmt.Errorf("x509: certificate is valid for %q, not %s", name, c.ServerName)
	}
	return nil
}

func constrainsNames(ca *x509.Certificate) bool {
	domains := len(ca.PermittedDNSDomains) + len(ca.ExcludedDNSDomains)
	return domains+len(ca.PermittedIPRanges)+len(ca.ExcludedIPRanges) > 0
}
