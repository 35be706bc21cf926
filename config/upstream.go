package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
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

	// Credentials move out of the URLs, so that they are safe to log.
	addresses := readURLs(s.get("url").or("--upstream", o.Upstream))
	first := addresses[0]
	u.Username = cmp.Or(s.get("username").or("--username", o.Username).text(), first.User.Username())
	u.Password, _ = first.User.Password()
	for _, address := range addresses {
		address.User = nil
		u.URLs = append(u.URLs, address.String())
	}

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

	u.TLS = upstreamTLS(s.get("tls"), o, first.Scheme)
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

// nextURL finds where another URL starts, since a flag has no lists.
var nextURL = regexp.MustCompile(`[,\s]+([A-Za-z]+://)`)

// readURLs returns at least one.
func readURLs(v value) (urls []*url.URL) {
	for _, entry := range v.oneOrMore() {
		for text := range strings.SplitSeq(nextURL.ReplaceAllString(entry.text(), "\n$1"), "\n") {
			u := readURL(entry, text)
			if len(urls) > 0 && u.Scheme != "" && urls[0].Scheme != "" && u.Scheme != urls[0].Scheme {
				entry.fail("all the URLs must have one scheme")
			}
			urls = append(urls, u)
		}
	}
	if urls == nil {
		urls = append(urls, readURL(v, ""))
	}
	return urls
}

// readURL fills in the port. It quotes nothing, since a URL may hold a password.
func readURL(v value, text string) *url.URL {
	u, err := url.Parse(text)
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
