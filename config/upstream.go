package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

var upstreamSchemes = map[string]struct {
	port   string
	secure bool
}{
	"tcp": {"1883", false}, "mqtt": {"1883", false}, "ws": {"80", false},
	"ssl": {"8883", true}, "tls": {"8883", true}, "mqtts": {"8883", true}, "wss": {"443", true},
}

func readUpstream(v value, o Overrides, c *Config) *Upstream {
	s := v.section("url", "client_id", "username", "password_file", "tls", "qos", "subscribe")
	u := &Upstream{ClientID: cmp.Or(s.get("client_id").text(), defaultClientID(c.Waiter.Prefix)), QoS: 1}

	// Credentials move out of the URL, so that it is safe to log.
	address := readURL(s.get("url").or("--upstream", o.Upstream))
	u.Username = cmp.Or(s.get("username").or("--username", o.Username).text(), address.User.Username())
	u.Password, _ = address.User.Password()
	address.User = nil
	u.URL = address.String()

	password := s.get("password_file").or("--password-file", o.PasswordFile)
	if o.Password != "" && o.PasswordFile == "" {
		password, u.Password = v.file.flag("ATTESA_PASSWORD", o.Password), o.Password
	} else if text, ok := password.content(); ok {
		if u.Password = strings.TrimRight(string(text), "\r\n"); u.Password == "" {
			password.fail("the file is empty")
		}
	}
	if password.given() && u.Username == "" {
		password.fail("MQTT sends a password only with a user name; add upstream.username or --username")
	}

	u.TLS = upstreamTLS(s.get("tls"), o, address.Scheme)
	if qos, ok := s.get("qos").integer(0, 2); ok {
		u.QoS = byte(qos)
	}
	for _, entry := range s.get("subscribe").oneOrMore() {
		f, ok := readFilter(entry, c)
		if ok && strings.ContainsAny(f.TopicFilter()[:1], "+#") {
			entry.fail("a leading wildcard would take all of that broker's traffic; start with a name, as in plant")
		}
		u.Subscribe = append(u.Subscribe, f)
	}
	return u
}

// defaultClientID keeps waiters that share a broker from taking over each
// other's connection.
func defaultClientID(prefix wire.Prefix) string {
	if prefix == wire.DefaultPrefix {
		return string(prefix)
	}
	return string(wire.DefaultPrefix) + "-" + string(prefix)
}

// readURL fills in the port. It quotes nothing, since a URL may hold a password.
func readURL(v value) *url.URL {
	u, err := url.Parse(v.text())
	if err == nil {
		scheme, known := upstreamSchemes[u.Scheme]
		port := cmp.Or(u.Port(), scheme.port)
		_, err = strconv.ParseUint(port, 10, 16)
		// An "@" beyond the host is the rest of a password that was not escaped.
		stray := strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
		if known && err == nil && u.Hostname() != "" && !stray {
			u.Host = net.JoinHostPort(u.Hostname(), port)
			return u
		}
	}
	v.fail("expected a URL such as tcp://127.0.0.1:1883; the schemes are tcp, mqtt, ssl, tls, mqtts, ws and wss")
	return &url.URL{}
}

// upstreamTLS is nil exactly when the scheme is plain text.
func upstreamTLS(v value, o Overrides, scheme string) *tls.Config {
	s := v.section("ca", "cert", "key")
	ca, cert, key := s.get("ca").or("--ca", o.CA), s.get("cert").or("--cert", o.Cert), s.get("key").or("--key", o.Key)
	if known, ok := upstreamSchemes[scheme]; ok && !known.secure {
		for _, unused := range []value{v, ca, cert, key} {
			if unused.written() {
				unused.fail("%s:// does not use TLS; write the URL with tls:// or wss://", scheme)
				break
			}
		}
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: readPool(ca), Certificates: readKeyPair(cert, key)}
}
