package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/textfile"
)

// Files name a certificate and its key. CAs, if it is set, completes the chain.
type Files struct{ Cert, Key, CAs string }

// A Pair is a certificate and its key, as their files last had them whole.
// It is safe for concurrent use.
type Pair struct {
	files    Files
	renewing sync.Mutex
	current  atomic.Pointer[version]
}

type version struct {
	texts       [3][]byte // in the order of Files
	certificate tls.Certificate
	expires     time.Time
}

// NewPair returns the pair that its files hold now, given their texts. cas may be nil.
func NewPair(files Files, cert, key, cas []byte) (*Pair, error) {
	v, err := parseVersion([3][]byte{cert, key, cas})
	if err != nil {
		return nil, err
	}
	p := &Pair{files: files}
	p.current.Store(v)
	return p, nil
}

func parseVersion(texts [3][]byte) (*version, error) {
	certificate, err := tls.X509KeyPair(texts[0], texts[1])
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "tls: "))
	}
	chain, err := x509.ParseCertificates(slices.Concat(certificate.Certificate...))
	if err != nil {
		return nil, err
	}
	cas, _ := Parse(texts[2]) // without any, the chain stays as it is
	for _, ca := range Missing(chain, cas) {
		chain = append(chain, ca)
		certificate.Certificate = append(certificate.Certificate, ca.Raw)
	}
	certificate.Leaf = chain[0]
	return &version{texts: texts, certificate: certificate, expires: ChainExpiry(chain)}, nil
}

// Certificate returns the one in use.
func (p *Pair) Certificate() *tls.Certificate { return &p.current.Load().certificate }

// Expires returns when it does, or one of its intermediates.
func (p *Pair) Expires() time.Time { return p.current.Load().expires }

// Renew reads the files again. After an error the pair stays as it was: the
// certificate may have been replaced, and not yet its key.
func (p *Pair) Renew() error {
	p.renewing.Lock()
	defer p.renewing.Unlock()
	var texts [3][]byte
	for i, path := range []string{p.files.Cert, p.files.Key, p.files.CAs} {
		if path == "" {
			continue
		}
		text, err := textfile.Read(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		texts[i] = text
	}
	old := p.current.Load()
	if slices.EqualFunc(texts[:], old.texts[:], bytes.Equal) {
		return nil
	}
	renewed, err := parseVersion(texts)
	if err != nil {
		return fmt.Errorf("%s: %w", p.files.Cert, err)
	}
	if now := time.Now(); old.validAt(now) && !renewed.validAt(now) {
		return fmt.Errorf("%s: it has expired or is not valid yet", p.files.Cert)
	}
	p.current.Store(renewed)
	return nil
}

func (v *version) validAt(now time.Time) bool {
	return !now.Before(v.certificate.Leaf.NotBefore) && !now.After(v.expires)
}
