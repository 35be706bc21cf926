package certs

import (
	"crypto/tls"
	"fmt"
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

// AdviseOnCiphers names tls.legacy_ciphers in the error of a server's handshake that failed for want
// of it, and otherwise returns nil. crypto/tls gives that error no identity. server may be nil.
func AdviseOnCiphers(handshake error, server *tls.Config) error {
	lacksCipher := strings.Contains(handshake.Error(), "no cipher suite supported by both")
	if !lacksCipher || server == nil || server.CipherSuites != nil {
		return nil
	}
	return fmt.Errorf("an old device may need tls.legacy_ciphers: true, and an RSA certificate: %w", handshake)
}
