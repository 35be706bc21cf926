package certs

import (
	"crypto/tls"
	"strings"
)

// WithLegacyCiphers returns Go's suites, and those with AES that it leaves out:
// RSA key exchange, and CBC with SHA-256. Go chooses these only if it must.
func WithLegacyCiphers() []uint16 {
	var ids []uint16
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		if !suite.Insecure || strings.Contains(suite.Name, "_AES_") {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}

// LacksCipher reports whether a server's handshake failed for want of a suite in
// common. crypto/tls gives that error no identity.
func LacksCipher(handshake error) bool {
	return strings.Contains(handshake.Error(), "no cipher suite supported by both")
}
