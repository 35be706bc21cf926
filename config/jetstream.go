package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// JetStream is the NATS cluster that keeps a waiter's records, in place of data_dir.
type JetStream struct {
	URLs               []string // without credentials, so that they are safe to log
	Username, Password string
	Credentials        []byte // a .creds file
	TLS                *tls.Config
	Replicas           int
	// Lease is how long the serving waiter may write nothing before another takes over.
	Lease time.Duration
}

const (
	defaultReplicas = 3
	mostReplicas    = 5
	defaultLease    = 3 * time.Second
	shortestLease   = 500 * time.Millisecond
	longestLease    = time.Minute
)

// readJetStream returns nil if the key is not there.
func readJetStream(v value, u *Upstream) *JetStream {
	if !v.written() {
		return nil
	}
	s := v.section("url", "replicas", "lease", "credentials_file", "tls")
	j := &JetStream{Replicas: defaultReplicas, Lease: cmp.Or(s.get("lease").duration(), defaultLease)}
	if n, ok := s.get("replicas").integer(1, mostReplicas); ok {
		j.Replicas = n
	}
	if j.Lease < shortestLease || j.Lease > longestLease {
		s.get("lease").fail("expected a duration from 500ms to 1m")
	}
	if text, ok := s.get("credentials_file").content(); ok {
		j.Credentials = text
		if !bytes.Contains(text, []byte("NATS USER JWT")) {
			s.get("credentials_file").fail("expected a .creds file of NATS; a name and password go in the URL")
		}
	}
	scheme := j.readURLs(s.get("url"))
	if secure := s.get("tls"); scheme == "tls" {
		j.TLS = clientTLS(secure, Overrides{}, scheme)
	} else if secure.written() && scheme != "" {
		secure.fail("nats:// does not use TLS; write the URL with tls://")
	}
	if len(u.Subscribe) == 0 {
		v.fail("name the trees whose messages it keeps for the next waiter in upstream.subscribe, as in [plant]")
	}
	return j
}

// readURLs returns their scheme, or "" after a fault. It quotes nothing, since a URL may hold a password.
func (j *JetStream) readURLs(v value) (scheme string) {
	const expected = "expected the URL of a node's NATS port, such as nats://127.0.0.1:4222; " +
		"the schemes are nats and tls"
	var first *url.URL
	for entry, text := range eachURL(v) {
		u, ok := parseNATSURL(text)
		switch {
		case !ok:
			entry.fail(expected)
			return ""
		case first == nil:
			first = u
			scheme, j.Username = u.Scheme, u.User.Username()
			j.Password, _ = u.User.Password()
		case u.Scheme != scheme:
			entry.fail("all the URLs must have one scheme")
		case otherLogin(u, first):
			entry.fail(oneLogin)
		}
		j.URLs = append(j.URLs, u.Scheme+"://"+u.Host)
	}
	if scheme == "" {
		v.fail(expected)
	}
	return scheme
}

// parseNATSURL fills in the port.
func parseNATSURL(text string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "nats" && u.Scheme != "tls" {
		return nil, false
	}
	port := cmp.Or(u.Port(), "4222")
	_, err = strconv.ParseUint(port, 10, 16)
	ok = err == nil && hasOneHost(u) && strings.TrimPrefix(u.Path, "/")+u.RawQuery+u.Fragment == ""
	u.Host = net.JoinHostPort(u.Hostname(), port)
	return u, ok
}

// leaveOutDataDir is for a waiter that has jetstream.
func (c *Config) leaveOutDataDir(dataDir value) {
	if c.DataDir != "" {
		dataDir.fail("with upstream.jetstream the waiter keeps its records there, and has no data_dir; remove it")
	}
	c.InMemory = true
}

func sameJetStream(a, b *JetStream) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.URLs, b.URLs) && a.Username == b.Username && a.Password == b.Password &&
		bytes.Equal(a.Credentials, b.Credentials) && sameClientTLS(a.TLS, b.TLS) &&
		a.Replicas == b.Replicas && a.Lease == b.Lease
}
