package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Bridge carries messages between the embedded broker and another one.
type Bridge struct {
	Name          string // one topic level
	URL           string // with a port, and without credentials
	ClientID      string
	Username      string
	Password      string
	TLS           *tls.Config    // nil exactly when the URL's scheme is plain text
	Send, Receive []class.Filter // of local topics
	RemotePrefix  string         // whole levels, with no slash after the last
}

// Equal reports whether a bridge that runs as b may go on running as other.
func (b Bridge) Equal(other Bridge) bool {
	return b.Name == other.Name && b.URL == other.URL && b.ClientID == other.ClientID &&
		b.Username == other.Username && b.Password == other.Password && sameClientTLS(b.TLS, other.TLS) &&
		slices.Equal(b.Send, other.Send) && slices.Equal(b.Receive, other.Receive) &&
		b.RemotePrefix == other.RemotePrefix
}

func readBridges(v value, c *Config) []Bridge {
	var bridges []Bridge
	lines := map[string]int{}
	for _, entry := range v.list() {
		s := entry.section("name", "url", "client_id", "username",
			"password_file", "tls", "send", "receive", "remote_prefix")
		if entry.given() && !entry.isSection() {
			continue // a fault already
		}
		checkName(s.get("name"), lines, "bridge")
		b := readBridge(s, c)
		if slices.ContainsFunc(bridges, func(o Bridge) bool {
			return o.URL == b.URL && o.ClientID == b.ClientID && o.Name != b.Name
		}) {
			s.get("client_id").fail("another bridge to this broker has the same client id, " +
				"and each would disconnect the other")
		}
		bridges = append(bridges, b)
	}
	if len(bridges) > 0 && c.Upstream != nil {
		v.fail("bridges belong to the embedded broker, and with upstream there is none; " +
			"bridge the upstream broker itself")
	}
	return bridges
}

func readBridge(s section, c *Config) Bridge {
	far := readRemote(s, Overrides{})
	if len(far.urls) > 1 {
		s.get("url").fail("a bridge has one URL")
	}
	if slices.ContainsFunc(c.Listeners, func(l Listener) bool { return leadsTo(far.urls[0], l) }) {
		s.get("url").fail("this is one of this broker's own listeners, " +
			"so each message would go round for ever; name the far broker")
	}
	if !s.get("send").filled() && !s.get("receive").filled() {
		s.fail("this bridge would carry nothing; add send or receive")
	}
	name := s.get("name").text()
	return Bridge{
		Name:         name,
		URL:          far.urls[0],
		ClientID:     cmp.Or(s.get("client_id").text(), defaultBridgeClientID(name)),
		Username:     far.username,
		Password:     far.password,
		TLS:          far.tls,
		Send:         readFilters(s.get("send"), c),
		Receive:      readFilters(s.get("receive"), c),
		RemotePrefix: readRemotePrefix(s.get("remote_prefix")),
	}
}

// leadsTo reports whether a URL is plainly the listener's, with no name looked up.
func leadsTo(farURL string, l Listener) bool {
	far, err := url.Parse(farURL)
	host, port, _ := net.SplitHostPort(l.Address)
	if err != nil || far.Port() != port || port == "0" {
		return false
	}
	everywhere := host == "" || net.ParseIP(host).IsUnspecified()
	return far.Hostname() == host || everywhere && isLoopback(far.Hostname()) ||
		host == "127.0.0.1" && far.Hostname() == "localhost"
}

// defaultBridgeClientID keeps apart the sites that share a far broker and a
// configuration. It is also the id that Mosquitto would give the bridge.
func defaultBridgeClientID(name string) string {
	host, _ := os.Hostname()
	return cmp.Or(host, "attesa") + "." + name
}

func readRemotePrefix(v value) string {
	prefix := strings.TrimSuffix(v.text(), "/")
	if v.text() == "" {
		return ""
	}
	if _, err := class.FromTopic(prefix); err != nil {
		v.fail(`expected the first levels of a topic, as in site/milan, with no "+" or "#"`)
	}
	return prefix
}
