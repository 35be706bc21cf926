package config

import (
	"cmp"
	"crypto/tls"
	"iter"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var schemes = map[string]struct {
	port   string
	secure bool
}{
	"tcp": {"1883", false}, "mqtt": {"1883", false}, "ws": {"80", false},
	"ssl": {"8883", true}, "tls": {"8883", true}, "mqtts": {"8883", true}, "wss": {"443", true},
}

// A remote is how to reach another broker and log in there.
type remote struct {
	urls               []string // at least one; without credentials, so that they are safe to log
	username, password string
	tls                *tls.Config
}

// readRemote reads the keys that upstream and a bridge have in common.
func readRemote(s section, o Overrides) remote {
	addresses := readURLs(s.get("url").or("--upstream", o.Upstream))
	first := addresses[0]
	r := remote{username: cmp.Or(s.get("username").or("--username", o.Username).text(), first.User.Username())}
	r.password, _ = first.User.Password()
	for _, address := range addresses {
		address.User = nil
		r.urls = append(r.urls, address.String())
	}

	password := s.get("password_file").or("--password-file", o.PasswordFile)
	if o.Password != "" && o.PasswordFile == "" {
		password, r.password = s.file.flag("ATTESA_PASSWORD", o.Password), o.Password
	} else if text, ok := password.content(); ok {
		r.password = strings.TrimRight(string(text), "\r\n")
		if r.password == "" {
			password.fail("the file is empty")
		}
	}
	if password.given() && r.username == "" {
		password.fail("MQTT sends a password only with a user name; add %s", s.below("username"))
	}

	r.tls = clientTLS(s.get("tls"), o, first.Scheme)
	return r
}

// nextURL finds where another URL starts, since a flag has no lists.
var nextURL = regexp.MustCompile(`[,\s]+([A-Za-z]+://)`)

// eachURL yields the URLs of a list, or of a text with commas between them, and the entry that each stands in.
func eachURL(v value) iter.Seq2[value, string] {
	return func(yield func(value, string) bool) {
		for entry := range v.oneOrMore() {
			for text := range strings.SplitSeq(nextURL.ReplaceAllString(entry.text(), "\n$1"), "\n") {
				if !yield(entry, text) {
					return
				}
			}
		}
	}
}

// hasOneHost is false for "a,b", which is two hosts and a forgotten scheme.
func hasOneHost(u *url.URL) bool { return u.Hostname() != "" && !strings.Contains(u.Host, ",") }

// otherLogin reports whether u names a login that first does not. One login serves for all the nodes.
func otherLogin(u, first *url.URL) bool {
	return u.User != nil && u.User.String() != first.User.String()
}

const oneLogin = "all the nodes get the login of the first URL; put it there"

// readURLs returns at least one.
func readURLs(v value) (urls []*url.URL) {
	for entry, text := range eachURL(v) {
		u := readURL(entry, text)
		switch {
		case len(urls) == 0, u.Scheme == "", urls[0].Scheme == "":
		case u.Scheme != urls[0].Scheme:
			entry.fail("all the URLs must have one scheme")
		case otherLogin(u, urls[0]):
			entry.fail(oneLogin)
		}
		urls = append(urls, u)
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
		scheme, known := schemes[u.Scheme]
		port := cmp.Or(u.Port(), scheme.port)
		_, err = strconv.ParseUint(port, 10, 16)
		// An "@" beyond the host is the rest of a password that was not escaped.
		stray := strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
		if known && err == nil && hasOneHost(u) && !stray {
			u.Host = net.JoinHostPort(u.Hostname(), port)
			return u
		}
	}
	v.fail("expected a URL such as tcp://127.0.0.1:1883; the schemes are tcp, mqtt, ssl, tls, mqtts, ws and wss")
	return &url.URL{}
}

// clientTLS is nil exactly when the scheme is plain text.
func clientTLS(v value, o Overrides, scheme string) *tls.Config {
	s := v.section("ca", "cert", "key", "server_name", "alpn")
	ca := s.get("ca").or("--ca", o.CA)
	cert := s.get("cert").or("--cert", o.Cert)
	key := s.get("key").or("--key", o.Key)
	if known, ok := schemes[scheme]; ok && !known.secure {
		for _, unused := range []value{v, ca, cert, key} {
			if unused.written() {
				unused.fail("%s:// does not use TLS; write the URL with tls:// or wss://", scheme)
				break
			}
		}
		return nil
	}
	secure := readClientTLS(ca, cert, key)
	secure.ServerName = s.get("server_name").text()
	if alpn := s.get("alpn").text(); alpn != "" {
		secure.NextProtos = []string{alpn}
	}
	return secure
}
