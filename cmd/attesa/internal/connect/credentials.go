package connect

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/internal/base/certs"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
)

// Credentials say who connects to a broker, and whom it trusts.
type Credentials struct {
	Username     string
	PasswordFile string
	CA           string
	Cert         string
	Key          string
}

// Register adds the flags to a command.
func (f *Credentials) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Username, "username", "", "log in as `NAME`")
	flags.StringVar(&f.PasswordFile, "password-file", "", "read the password from `FILE`, instead of $ATTESA_PASSWORD")
	flags.StringVar(&f.CA, "ca", "", "trust the certificates in this PEM `FILE`, instead of the system's")
	flags.StringVar(&f.Cert, "cert", "", "present the client certificate in this PEM `FILE`")
	flags.StringVar(&f.Key, "key", "", "the PEM `FILE` with the key of --cert")
	input.FromEnvironment(flags, "username", "password-file", "ca", "cert", "key")
}

// password returns the password, or "" if none is given.
func (f *Credentials) password() (string, error) {
	if f.PasswordFile == "" {
		return os.Getenv("ATTESA_PASSWORD"), nil
	}
	content, err := readText(f.PasswordFile)
	if err != nil {
		return "", exit.UsageError("--password-file: %w", err)
	}
	password := strings.TrimRight(string(content), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", exit.UsageError("--password-file: %s must hold one line, the password", f.PasswordFile)
	}
	return password, nil
}

// tlsConfig returns nil if none of --ca, --cert and --key is given.
func (f *Credentials) tlsConfig() (*tls.Config, error) {
	if f.CA == "" && f.Cert == "" && f.Key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var cas []byte
	if f.CA != "" {
		var err error
		cas, err = readText(f.CA)
		if err != nil {
			return nil, exit.UsageError("--ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(cas) {
			return nil, exit.UsageError("--ca: %s holds no PEM certificate", f.CA)
		}
	}
	if f.Cert == "" && f.Key == "" {
		return config, nil
	}
	if f.Cert == "" || f.Key == "" {
		return nil, exit.UsageError("--cert and --key go together, as in --cert gw1.pem --key gw1.key")
	}
	cert, err := readText(f.Cert)
	if err != nil {
		return nil, exit.UsageError("--cert: %w", err)
	}
	key, err := readText(f.Key)
	if err != nil {
		return nil, exit.UsageError("--key: %w", err)
	}
	pair, err := certs.NewPair(certs.Files{Cert: f.Cert, Key: f.Key, CAs: f.CA}, cert, key, cas)
	if err != nil {
		return nil, exit.UsageError("--cert %s with --key %s: %w", f.Cert, f.Key, err)
	}
	config.Certificates = []tls.Certificate{*pair.Certificate()}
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
