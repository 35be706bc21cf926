package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/internal/textfile"
)

// credentialFlags say who connects to a broker, and whom it trusts.
type credentialFlags struct {
	username     string
	passwordFile string
	ca           string
	cert         string
	key          string
}

func (f *credentialFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.username, "username", "", "log in as `NAME`")
	flags.StringVar(&f.passwordFile, "password-file", "", "read the password from `FILE`, instead of $ATTESA_PASSWORD")
	flags.StringVar(&f.ca, "ca", "", "trust the certificates in this PEM `FILE`, instead of the system's")
	flags.StringVar(&f.cert, "cert", "", "present the client certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "key", "", "the PEM `FILE` with the key of --cert")
	fromEnvironment(flags, "username", "password-file", "ca", "cert", "key")
}

// password returns the password, or "" if none is given.
func (f *credentialFlags) password() (string, error) {
	if f.passwordFile == "" {
		return os.Getenv("ATTESA_PASSWORD"), nil
	}
	content, err := readText(f.passwordFile)
	if err != nil {
		return "", usageError("--password-file: %w", err)
	}
	password := strings.TrimRight(string(content), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", usageError("--password-file: %s must hold one line, the password", f.passwordFile)
	}
	return password, nil
}

// tlsConfig returns nil if none of --ca, --cert and --key is given.
func (f *credentialFlags) tlsConfig() (*tls.Config, error) {
	if f.ca == "" && f.cert == "" && f.key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.ca != "" {
		pem, err := readText(f.ca)
		if err != nil {
			return nil, usageError("--ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usageError("--ca: %s holds no PEM certificate", f.ca)
		}
	}
	if f.cert == "" && f.key == "" {
		return config, nil
	}
	if f.cert == "" || f.key == "" {
		return nil, usageError("--cert and --key go together, as in --cert gw1.pem --key gw1.key")
	}
	cert, err := readText(f.cert)
	if err != nil {
		return nil, usageError("--cert: %w", err)
	}
	key, err := readText(f.key)
	if err != nil {
		return nil, usageError("--key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, usageError("--cert %s with --key %s: %w", f.cert, f.key, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// readText reads a file as an editor may have saved it, and names it in an error.
func readText(path string) ([]byte, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
