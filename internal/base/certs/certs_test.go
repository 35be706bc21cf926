package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestACommonNameServesOnlyWhereThereIsNoOtherName(t *testing.T) {
	ca := testbed.Authority(t)
	narrow := ca.Issue("narrow", testbed.AsAuthority, func(c *x509.Certificate) {
		c.PermittedDNSDomains = []string{"site.example"}
	})
	forClients := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }
	past := testbed.Until(time.Now().Add(-time.Minute))
	for name, c := range map[string]struct {
		shown *testbed.Certificate
		host  string
		ok    bool
	}{
		"a name":               {ca.Issue("Hub.example", testbed.WithoutSAN), "hub.example", true},
		"an address":           {ca.Issue("10.0.0.5", testbed.WithoutSAN), "10.0.0.5", true},
		"a wildcard":           {ca.Issue("*.site.example", testbed.WithoutSAN), "hub.site.example", true},
		"an alternative name":  {ca.Issue("hub"), "localhost", true},
		"another name":         {ca.Issue("plug7", testbed.WithoutSAN), "hub", false},
		"another address":      {ca.Issue("hub", testbed.WithoutSAN), "10.0.0.5", false},
		"no name":              {ca.Issue("", testbed.WithoutSAN), "hub", false},
		"beside other names":   {ca.Issue("hub"), "hub", false},
		"another CA's":         {testbed.Authority(t).Issue("hub", testbed.WithoutSAN), "hub", false},
		"expired":              {ca.Issue("hub", testbed.WithoutSAN, past), "hub", false},
		"a client's":           {ca.Issue("hub", testbed.WithoutSAN, forClients), "hub", false},
		"past its CA's bounds": {narrow.Issue("hub", testbed.WithoutSAN), "hub", false},
	} {
		trusting := ca.Client(nil)
		trusting.ServerName = ""
		err := shake(t, certs.ForServer(trusting, c.host), c.shown.Certificate)
		if _, refused := errors.AsType[*tls.CertificateVerificationError](err); c.ok && err != nil ||
			!c.ok && !refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func shake(t *testing.T, client *tls.Config, shown tls.Certificate) error {
	t.Helper()
	l, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{shown}})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_ = conn.(*tls.Conn).Handshake() // the client's result is the test's
			conn.Close()
		}
	}()
	tcp, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	return tls.Client(tcp, client).Handshake()
}

func TestAChainIsCompletedUpToItsRoot(t *testing.T) {
	root := testbed.Authority(t)
	upper := root.Issue("upper", testbed.AsAuthority)
	lower := upper.Issue("lower", testbed.AsAuthority)
	namesake := root.Issue("lower", testbed.AsAuthority)
	leaf := lower.Issue("server").Leaf
	cas := []*x509.Certificate{root.Leaf, namesake.Leaf, upper.Leaf, lower.Leaf}
	if got := certs.Missing([]*x509.Certificate{leaf}, cas); len(got) != 2 ||
		got[0] != lower.Leaf || got[1] != upper.Leaf {
		t.Errorf("the leaf alone got %d more", len(got))
	}
	if got := certs.Missing([]*x509.Certificate{leaf, lower.Leaf, upper.Leaf}, cas); len(got) != 0 {
		t.Errorf("a whole chain got %d more", len(got))
	}
}

func TestARenewalIsTakenOnlyWhenItIsWholeAndValid(t *testing.T) {
	ca, dir := testbed.Authority(t), t.TempDir()
	files := certs.Files{Cert: filepath.Join(dir, "cert"), Key: filepath.Join(dir, "key")}
	old, renewed := read(t, ca.Issue("old").File), read(t, ca.Issue("renewed").File)
	expired := read(t, ca.Issue("expired", testbed.Until(time.Now().Add(-time.Minute))).File)
	pair, err := certs.NewPair(files, old, old, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		cert, key []byte
		want      string
	}{
		{renewed, old, "old"},
		{renewed[:300], renewed, "old"},
		{expired, expired, "old"},
		{renewed, renewed, "renewed"},
	} {
		if err := errors.Join(os.WriteFile(files.Cert, step.cert, 0o600),
			os.WriteFile(files.Key, step.key, 0o600)); err != nil {
			t.Fatal(err)
		}
		err := pair.Renew()
		if got := pair.Certificate().Leaf.Subject.CommonName; got != step.want || (err == nil) != (got == "renewed") {
			t.Errorf("step %d: %s is in use: %v", i, got, err)
		}
	}
}
