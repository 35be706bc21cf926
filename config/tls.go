package config

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
)

// serverTLS is nil only if there is no tls key: an empty one must not leave a
// listener in plain text.
func serverTLS(s section) *tls.Config {
	if !s.written() {
		return nil
	}
	cert := s.get("cert")
	key := s.get("key")
	intermediates := s.get("intermediates")
	if !cert.given() && !key.given() {
		s.fail("TLS needs a cert and its key, as in {cert: server.pem, key: server.key}")
	}
	cas, _ := readCAs(intermediates)
	pair := readKeyPair(cert, key, intermediates, cas)
	c := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Certificate(), nil },
	}
	if s.get("legacy_ciphers").boolean() {
		c.CipherSuites = certs.WithLegacyCiphers()
	}
	c.ClientCAs, _ = readPool(s.get("client_ca"))
	if c.ClientCAs != nil {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}

// readClientTLS completes the client's own chain from the CAs that it trusts, as OpenSSL does.
func readClientTLS(ca, cert, key value) *tls.Config {
	pool, cas := readPool(ca)
	c := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: pool}
	if pair := readKeyPair(cert, key, ca, cas); pair != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			_ = pair.Renew() // the service logs why it fails
			return pair.Certificate(), nil
		}
	}
	return c
}

// readKeyPair returns nil if there is none. cas is the text of the file that ca names.
func readKeyPair(cert, key, ca value, cas []byte) *certs.Pair {
	certPEM, certOK := cert.content()
	keyPEM, keyOK := key.content()
	switch {
	case cert.given() && !key.given():
		cert.fail("a certificate needs its key too")
	case key.given() && !cert.given():
		key.fail("a key needs its cert too")
	case certOK && keyOK:
		files := certs.Files{Cert: cert.path(), Key: key.path(), CAs: ca.path()}
		pair, err := certs.NewPair(files, certPEM, keyPEM, cas)
		if err == nil {
			cert.noteCertificate(Certificate{Pair: pair})
			return pair
		}
		cert.fail("expected a PEM certificate and its unencrypted PEM key: %v", err)
	}
	return nil
}

func readCAs(v value) (text []byte, cas []*x509.Certificate) {
	text, ok := v.content()
	if !ok {
		return nil, nil
	}
	cas, err := certs.Parse(text)
	v.check(err)
	return text, cas
}

func readPool(v value) (pool *x509.CertPool, text []byte) {
	text, cas := readCAs(v)
	if cas == nil {
		return nil, nil
	}
	pool = x509.NewCertPool()
	var trusted Certificate
	for _, ca := range cas {
		pool.AddCert(ca)
		if ca.NotAfter.After(trusted.lastCA) {
			trusted.lastCA = ca.NotAfter
		}
	}
	v.noteCertificate(trusted)
	return pool, text
}
