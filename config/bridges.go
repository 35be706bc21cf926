package config

import (
	"cmp"
	"crypto/tls"
	"math"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Bridge carries messages between the embedded broker and another one.
type Bridge struct {
	Name          string // one topic level
	URL           string // with a port, and without credentials
	ClientID      string
	SpareClientID string // for a broker that refuses the default one
	Username      string
	Password      string
	TLS           *tls.Config // nil exactly when the URL's scheme is plain text
	Send, Receive []Route
	RemotePrefix  string        // of StateTopic, and of the routes that name none
	StateTopic    class.Class   // the zero value for none
	KeepAlive     time.Duration // whole seconds
	MaxRate       int           // messages a second; 0 for any
	MinQoS        byte
}

// Equal reports whether a bridge that runs as b may go on running as other.
func (b Bridge) Equal(other Bridge) bool {
	return b.Name == other.Name && b.URL == other.URL && b.ClientID == other.ClientID &&
		b.Username == other.Username && b.Password == other.Password && sameClientTLS(b.TLS, other.TLS) &&
		slices.Equal(b.Send, other.Send) && slices.Equal(b.Receive, other.Receive) &&
		b.RemotePrefix == other.RemotePrefix && b.StateTopic == other.StateTopic &&
		b.KeepAlive == other.KeepAlive && b.MaxRate == other.MaxRate && b.MinQoS == other.MinQoS
}

func readBridges(v value, c *Config) []Bridge {
	var bridges []Bridge
	lines := map[string]int{}
	for entry := range v.list() {
		s := entry.section("name", "url", "client_id", "username",
			"password_file", "tls", "send", "receive", "remote_prefix",
			"state_topic", "keep_alive", "max_rate", "min_qos")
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
	remotePrefix := readTopicPrefix(s.get("remote_prefix"))
	maxRate, _ := s.get("max_rate").integer(1, 1_000_000)
	minQoS, _ := s.get("min_qos").integer(0, 1)
	b := Bridge{
		Name:         name,
		URL:          far.urls[0],
		ClientID:     cmp.Or(s.get("client_id").text(), defaultBridgeClientID(name)),
		Username:     far.username,
		Password:     far.password,
		TLS:          far.tls,
		Send:         readRoutes(s.get("send"), c, remotePrefix),
		Receive:      readRoutes(s.get("receive"), c, remotePrefix),
		RemotePrefix: remotePrefix,
		StateTopic:   readStateTopic(s.get("state_topic"), c),
		KeepAlive:    readKeepAlive(s.get("keep_alive")),
		MaxRate:      maxRate,
		MinQoS:       byte(minQoS),
	}
	if s.get("client_id").text() == "" {
		b.SpareClientID = withoutPunctuation.Replace(b.ClientID)
	}
	return b
}

// withoutPunctuation replaces what NATS refuses in a client id.
var withoutPunctuation = strings.NewReplacer(".", "-", " ", "-", "*", "-", ">", "-")

func readStateTopic(v value, c *Config) class.Class {
	if !v.given() {
		return class.Class{}
	}
	topic, err := class.FromTopic(v.text())
	if v.check(err) && v.check(c.Limits.CheckTopic(v.text())) && !c.Waiter.Prefix.IsMessage(v.text()) {
		v.fail(`topics under "$" and %q are never messages; name one such as site/link`, string(c.Waiter.Prefix))
	}
	return topic
}

func readKeepAlive(v value) time.Duration {
	const usual, longest = 10 * time.Second, math.MaxUint16 * time.Second
	every := cmp.Or(v.duration(), usual)
	if every%time.Second != 0 || every > longest {
		v.fail("expected whole seconds, from 1s to 18h")
	}
	return every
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
