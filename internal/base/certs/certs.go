// Package certs makes crypto/tls take what OpenSSL's users have: chains that are
// completed from a file of CAs, certificates with only a common name, older
// ciphers, and files that are renewed in place.
package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"time"
)

// ErrNone says that a text has no certificate.
var ErrNone = errors.New("the file holds no PEM certificate")

// Parse returns the certificates in a PEM text. Like [x509.CertPool.AppendCertsFromPEM],
// it passes over whatever else is there.
func Parse(text []byte) ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if c, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			all = append(all, c)
		}
	}
	if all == nil {
		return nil, ErrNone
	}
	return all, nil
}

// Missing returns the intermediates among cas that lead on from the end of a chain.
// Of two with one key, as after a CA's renewal, it takes the one that lasts longer.
func Missing(chain, cas []*x509.Certificate) []*x509.Certificate {
	whole := slices.Clone(chain)
	for {
		last := whole[len(whole)-1]
		var next *x509.Certificate
		for _, ca := range cas {
			usable := !isRoot(ca) && !slices.ContainsFunc(whole, ca.Equal) && issued(ca, last)
			if usable && (next == nil || ca.NotAfter.After(next.NotAfter)) {
				next = ca
			}
		}
		if next == nil || isRoot(last) {
			return whole[len(chain):]
		}
		whole = append(whole, next)
	}
}

func issued(ca, c *x509.Certificate) bool {
	return bytes.Equal(ca.RawSubject, c.RawIssuer) &&
		ca.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}

func isRoot(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// ChainExpiry returns when the first link of a chain expires. A root after the
// leaf does not count, since peers use their own copy.
func ChainExpiry(chain []*x509.Certificate) time.Time {
	expires := chain[0].NotAfter
	for _, c := range chain[1:] {
		if !isRoot(c) && c.NotAfter.Before(expires) {
			expires = c.NotAfter
		}
	}
	return expires
}
