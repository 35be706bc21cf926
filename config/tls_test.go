package config_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
)

// secrets returns a directory with three key pairs and a password file.
func secrets(t *testing.T) string {
	t.Helper()
	files := map[string][]byte{"password": []byte("\ufeff pass word\r\n"), "empty": nil}
	for _, name := range []string{"ca", "server", "client"} {
		public, private, keyErr := ed25519.GenerateKey(nil)
		cert, certErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
		if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
			t.Fatal(err)
		}
		files[name+".pem"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
		files[name+".key"] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	}
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func parseIn(t *testing.T, dir, yaml string) *config.Config {
	t.Helper()
	c, err := config.Parse(filepath.Join(dir, "a.yaml"), []byte(yaml), config.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAClientCADemandsCertificatesAndSparesPasswords(t *testing.T) {
	dir := secrets(t)
	mutual := parseIn(t, dir, "listeners: [{tls: {cert: server.pem, "+
		"key: server.key, client_ca: ca.pem}}]\nusers: [{name: gw1}]")
	got := mutual.Listeners[0].TLS
	equal(t, "MinVersion", got.MinVersion, tls.VersionTLS12)
	equal(t, "ClientAuth", got.ClientAuth, tls.RequireAndVerifyClientCert)
	equal(t, "a certificate and a CA", got.GetCertificate != nil && got.ClientCAs != nil, true)

	renewed := parseIn(t, dir, "listeners: [{tls: {cert: client.pem, key: client.key}}]\nallow_anonymous: true")
	equal(t, "ClientAuth", renewed.Listeners[0].TLS.ClientAuth, tls.NoClientCert)
	equal(t, "new certificates", mutual.NeedsRestart(renewed), nil)
	equal(t, "an empty file", mutual.NeedsRestart(parseIn(t, dir, "")), []string{"listeners[0].tls", "users"})
}

func TestUpstreamCredentialsAreReadBesideTheFile(t *testing.T) {
	const yaml = "upstream: {url: tls://hub, username: me, password_file: " +
		"password, tls: {ca: ca.pem, cert: client.pem, key: client.key}}"
	dir := secrets(t)
	c := parseIn(t, dir, yaml)
	equal(t, "password", c.Upstream.Password, " pass word")
	equal(t, "a certificate and a CA",
		c.Upstream.TLS.GetClientCertificate != nil && c.Upstream.TLS.RootCAs != nil, true)
	equal(t, "the same files", c.NeedsRestart(parseIn(t, dir, yaml)), nil)
	equal(t, "new certificates", c.NeedsRestart(parseIn(t, secrets(t), yaml)), []string{"upstream.tls"})
}
