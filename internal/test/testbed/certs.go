package testbed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"testing"
	"time"
)

// A Certificate is one with its key.
type Certificate struct {
	tls.Certificate
	File string // the chain and then the key, so it serves as cert, key or CA

	t testing.TB
}

// Authority returns a new root.
func Authority(t testing.TB) *Certificate {
	t.Helper()
	return (&Certificate{t: t}).Issue(rand.Text(), AsAuthority)
}

// AsAuthority makes a certificate that can issue others.
func AsAuthority(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }

// WithoutSAN makes a certificate as Mosquitto's manual does, with only a common name.
func WithoutSAN(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil }

// Until sets a certificate's expiry.
func Until(expiry time.Time) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.NotAfter = expiry }
}

// Alone returns the certificate without the chain above it.
func (ca *Certificate) Alone() *Certificate {
	ca.t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		ca.t.Fatal(err)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	alone := &Certificate{ca.Certificate, File(ca.t, "certificate.pem", string(text)), ca.t}
	alone.Certificate.Certificate = [][]byte{ca.Leaf.Raw}
	return alone
}

// Issue returns a certificate for a user of that name, or a server on loopback.
func (ca *Certificate) Issue(commonName string, changes ...func(*x509.Certificate)) *Certificate {
	ca.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		ca.t.Fatal(err)
	}
	return ca.IssueFor(key, commonName, changes...)
}

// IssueFor is [Certificate.Issue] for a key of the caller's.
func (ca *Certificate) IssueFor(key crypto.Signer, commonName string, changes ...func(*x509.Certificate)) *Certificate {
	ca.t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	for _, change := range changes {
		change(template)
	}
	parent, signer := ca.Leaf, ca.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	leaf, certErr := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	keyBytes, keyErr := x509.MarshalPKCS8PrivateKey(key)
	var text []byte
	for _, link := range append([][]byte{leaf}, ca.Certificate.Certificate...) {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link})...)
	}
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...)
	pair, err := tls.X509KeyPair(text, text)
	if err := errors.Join(certErr, keyErr, err); err != nil {
		ca.t.Fatal(err)
	}
	return &Certificate{pair, File(ca.t, "certificate.pem", string(text)), ca.t}
}

// Client returns settings that trust ca's servers on 127.0.0.1, and that show
// own, unless it is nil, whether or not the server would accept it.
func (ca *Certificate) Client(own *Certificate) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.RootCAs.AddCert(ca.Leaf)
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &own.Certificate, nil
		}
	}
	return c
}
