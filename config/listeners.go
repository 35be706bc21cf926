package config

import (
	"iter"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/access"
)

const (
	defaultListener = "127.0.0.1:1883"
	defaultHTTP     = "127.0.0.1:8080"
)

// endpoints are the listeners and the HTTP address, as far as the rules of access need to know them.
type endpoints struct {
	taken          map[string]value // by address
	exposed        []value          // addresses beyond loopback
	clientCAs      []value
	anonymousUsers []value
	http           value
}

func (e *endpoints) readListeners(entries iter.Seq[value], f *file, flags []string) []Listener {
	var listeners []Listener
	for _, address := range flags {
		listeners = append(listeners, Listener{Address: e.address(f.flag("--listen", address), "")})
	}
	if listeners != nil {
		return listeners
	}
	for entry := range entries {
		listeners = append(listeners, e.readListener(entry))
	}
	if listeners == nil {
		return []Listener{{Address: e.address(value{file: f, key: "the default listener"}, defaultListener)}}
	}
	return listeners
}

func (e *endpoints) readListener(v value) Listener {
	s := v.section("address", "tls", "websocket", "anonymous_user")
	tls := s.get("tls").section("cert", "key", "intermediates", "client_ca", "legacy_ciphers")
	ca, anonymous := tls.get("client_ca"), s.get("anonymous_user")
	l := Listener{
		Address:       e.address(s.get("address"), defaultListener),
		TLS:           serverTLS(tls),
		WebSocket:     readWebSocket(s.get("websocket")),
		AnonymousUser: anonymous.text(),
	}
	if ca.given() {
		e.clientCAs = append(e.clientCAs, ca)
	}
	if !anonymous.given() {
		return l
	}
	e.anonymousUsers = append(e.anonymousUsers, anonymous)
	if ca.given() {
		anonymous.fail("with client_ca every client is the user that its certificate names; remove one of the two")
	}
	if host, _, _ := net.SplitHostPort(l.Address); !isLoopback(host) {
		anonymous.warn("anyone who can reach %s has the grants of %q, with no password", l.Address, l.AnonymousUser)
	}
	return l
}

// readWebSocket takes the bare key, or true, for WebSocket without origins.
func readWebSocket(v value) *WebSocket {
	switch {
	case !v.written() || v.is("false"):
		return nil
	case v.is("true"):
		return &WebSocket{}
	}
	return &WebSocket{Origins: readOrigins(v.section("origins").get("origins"))}
}

func (e *endpoints) readHTTP(v value, flag string) *HTTP {
	if !v.given() && flag == "" {
		return nil
	}
	s := v.section("address", "tls", "origins")
	e.http = v.or("--http", flag)
	return &HTTP{
		Address: e.address(s.get("address").or("--http", flag), defaultHTTP),
		TLS:     serverTLS(s.get("tls").section("cert", "key", "intermediates", "legacy_ciphers")),
		Origins: readOrigins(s.get("origins")),
	}
}

func (e *endpoints) address(v value, fallback string) string {
	address, ok := v.scalar()
	if !v.given() {
		address = fallback
	} else if !ok {
		return ""
	}
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || strings.ContainsAny(host, "/@* ") {
		v.fail("expected HOST:PORT with no scheme, as in 127.0.0.1:1883, or 0.0.0.0:1883 for every interface")
		return ""
	}
	if other, taken := e.taken[address]; taken && port != 0 {
		v.fail("%s has the same address; give each its own port", other.key)
	}
	if e.taken == nil {
		e.taken = map[string]value{}
	}
	e.taken[address] = v
	if !isLoopback(host) {
		e.exposed = append(e.exposed, v)
	}
	return address
}

// isLoopback trusts no name but localhost: any other may resolve to anything by
// the time it is used.
func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// readOrigins spells each origin as a browser would send it.
func readOrigins(v value) []string {
	var origins []string
	for entry := range v.oneOrMore() {
		u, err := url.Parse(strings.TrimSuffix(strings.ToLower(entry.text()), "/"))
		if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || strings.Contains(u.Host, "*") {
			entry.fail("expected an origin such as https://hmi.example or http://10.0.0.5:3000, " +
				"with no path and no wildcard")
			continue
		}
		usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		origins = append(origins, strings.TrimSuffix(u.String(), usualPort))
	}
	return origins
}

// checkAccess refuses whatever would let strangers in by accident, or nobody in at all.
func (e *endpoints) checkAccess(c *Config, users, anonymous value) {
	for _, name := range e.anonymousUsers {
		if !slices.ContainsFunc(c.Users, func(u access.User) bool { return u.Name == name.text() }) {
			name.fail("expected the name of a listed user, whose grants a client with no name then has")
		}
	}
	if len(c.Users) > 0 {
		if c.AllowAnonymous {
			anonymous.fail("with users everyone must log in; " +
				"remove this, and give a listener an anonymous_user if some clients cannot")
		}
		if c.HTTP != nil && !slices.ContainsFunc(c.Users, func(u access.User) bool { return u.PasswordHash != "" }) {
			e.http.fail("HTTP logs users in by password, and no user has a password_hash")
		}
		return
	}
	if users.given() && users.node.Kind != yaml.SequenceNode {
		return // not a list, which is a fault already
	}
	for _, ca := range e.clientCAs {
		ca.fail("a certificate's common name must be a listed user; add users")
	}
	if c.AllowAnonymous {
		return
	}
	if users.written() {
		users.fail("no user is listed, which would let everyone in; " +
			"add one, remove this key, or set allow_anonymous: true")
	}
	for _, address := range e.exposed {
		address.fail("anyone who can reach this address could publish and read everything; " +
			"add users, or allow that with allow_anonymous: true (--allow-anonymous)")
	}
}
