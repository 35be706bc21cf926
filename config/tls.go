package config

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
)

// serverTLS is nil only if there is no tls key: an empty one must not leave a
// listener in plain text.
func serverTLS(s section) *tls.Config {
	if !s.written() {
		return nil
	}
	cert, key := s.get("cert"), s.get("key")
	if !cert.given() && !key.given() {
		s.fail("TLS needs a cert and its key, as in {cert: server.pem, key: server.key}")
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: readKeyPair(cert, key)}
	c.ClientCAs = readPool(s.get("client_ca"))
	if c.ClientCAs != nil {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}

func readKeyPair(cert, key value) []tls.Certificate {
	certPEM, certOK := cert.content()
	keyPEM, keyOK := key.content()
	switch {
	case cert.given() && !key.given():
		cert.fail("a certificate needs its key too")
	case key.given() && !cert.given():
		key.fail("a key needs its cert too")
	case certOK && keyOK:
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err == nil {
			return []tls.Certificate{pair}
		}
		cert.fail("expected a PEM certificate and its unencrypted PEM key: %s",
			strings.TrimPrefix(err.Error(), "tls: "))
	}
	return nil
}

func readPool(v value) *x509.CertPool {
	pem, ok := v.content()
	if !ok {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		v.fail("the file holds no PEM certificate")
	}
	return pool
}
