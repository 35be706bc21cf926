package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A keyPair is a server's certificate for loopback, in files, and what trusts it.
type keyPair struct {
	cert, key string
	client    *tls.Config
}

func writeKeyPair(dir string) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	p := &keyPair{
		filepath.Join(dir, "cert.pem"),
		filepath.Join(dir, "key.pem"),
		&tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()},
	}
	p.client.RootCAs.AppendCertsFromPEM(certPEM)
	return p, errors.Join(os.WriteFile(p.cert, certPEM, 0o600),
		os.WriteFile(p.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
