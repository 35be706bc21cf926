package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Options say where the waiter is. The zero value finds one on this machine.
type Options struct {
	// Broker is a URL of scheme tcp, tls, ws or wss (mqtt, mqtts and ssl also
	// serve), or HOST:PORT. The default is tcp://127.0.0.1:1883. For the nodes of a
	// cluster, give a list with commas: the client uses the first that answers, and
	// moves to the next when that one fails or falls silent.
	Broker string
	// Prefix is the waiter's waiter.prefix. The default is attesa.
	Prefix string
	// Username is the login. Without one, the user is the common name of the
	// first certificate in TLS, if there is any.
	Username string
	Password string
	TLS      *tls.Config
	// Dial, if set, makes each connection in place of Broker. A program that
	// embeds the broker gives its Dial here, and then needs no Password.
	Dial func(context.Context) (net.Conn, error)
	// ConnectTimeout is how long a call keeps trying to reach the broker, and
	// then the waiter. The default is 5 seconds.
	ConnectTimeout time.Duration
	// Name, if set, makes this client take the place of any other of the same
	// name, user and prefix, whose waits end unless they are durable. So that two
	// never fight, a named client connects only once: when that connection or the
	// waiter has gone, every call returns [ErrInterrupted]. Only the embedded broker
	// does this safely, so [Connect] needs a waiter, and on any other broker
	// ignores the name.
	Name string
}

// settings are checked Options.
type settings struct {
	Options
	brokers brokers
	prefix  wire.Prefix
	user    string // as topics name it; empty for none
	patience
}

// patience bounds how long the client bears silence and backlog.
type patience struct {
	keepAlive time.Duration // between pings
	ack       time.Duration // for the broker to take a packet or answer a ping
	silence   time.Duration // of a broker, if there is another to move to
	headStart time.Duration // for a broker to take a connection before the next is tried too
	answer    time.Duration // for the waiter to answer a request
	grace     time.Duration // for an outcome after the wait's own timeout, or a sign of life after a probe
	probe     time.Duration // between checks that a waiter on another broker still answers
	lull      time.Duration // after a burst of matches on another broker, before they are counted
	farewell  time.Duration // for a cancel sent on the way out
	backlog   int           // bytes of matches that one wait holds for its reader
}

var defaultPatience = patience{
	keepAlive: 10 * time.Second,
	ack:       20 * time.Second,
	silence:   6 * time.Second,
	headStart: 500 * time.Millisecond,
	answer:    10 * time.Second,
	grace:     5 * time.Second,
	probe:     30 * time.Second,
	lull:      500 * time.Millisecond,
	farewell:  2 * time.Second,
	backlog:   32 << 20,
}

func (o Options) check() (settings, error) {
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, 5*time.Second)
	s := settings{
		Options:  o,
		prefix:   cmp.Or(wire.Prefix(o.Prefix), wire.DefaultPrefix),
		user:     o.user(),
		patience: defaultPatience,
	}
	if err := wire.CheckLevel(string(s.prefix)); err != nil {
		return s, fmt.Errorf("prefix %q: %w", s.prefix, err)
	}
	var err error
	s.brokers, err = parseBrokers(cmp.Or(o.Broker, "127.0.0.1"))
	if err != nil {
		return s, err
	}
	if o.Dial != nil {
		s.brokers = s.brokers[:1]
	}
	for _, u := range s.brokers {
		if o.TLS != nil && u.Scheme != "tls" && u.Scheme != "wss" {
			return s, fmt.Errorf("certificates are given, but %s is not encrypted; "+
				"name the broker as tls://HOST:PORT or wss://HOST:PORT", u)
		}
	}
	return s, nil
}

// user returns the name that the waiter knows this client by. A login that is
// not one topic level can only be the broker's own business.
func (o Options) user() string {
	name := o.Username
	if name == "" && o.TLS != nil && len(o.TLS.Certificates) > 0 && len(o.TLS.Certificates[0].Certificate) > 0 {
		if leaf, err := x509.ParseCertificate(o.TLS.Certificates[0].Certificate[0]); err == nil {
			name = leaf.Subject.CommonName
		}
	}
	if wire.CheckLevel(name) != nil {
		return ""
	}
	return name
}

var schemes = map[string]struct{ name, port string }{
	"tcp": {"tcp", "1883"}, "mqtt": {"tcp", "1883"},
	"tls": {"tls", "8883"}, "mqtts": {"tls", "8883"}, "ssl": {"tls", "8883"},
	"ws": {"ws", "80"}, "wss": {"wss", "443"},
}

// parseBroker never quotes its argument, which might hold a password.
func parseBroker(text string) (*url.URL, error) {
	errForm := errors.New("name the broker as in tcp://127.0.0.1:1883; the schemes are tcp, tls, ws and wss")
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, errForm
	}
	if u.User != nil {
		return nil, errors.New("give the user name and password by themselves, not in the broker's URL")
	}
	scheme, known := schemes[u.Scheme]
	port := cmp.Or(u.Port(), scheme.port)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || !known || u.Hostname() == "" {
		return nil, errForm
	}
	u.Scheme, u.Host = scheme.name, net.JoinHostPort(u.Hostname(), port)
	return u, nil
}
