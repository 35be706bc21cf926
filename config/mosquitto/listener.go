package mosquitto

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A listener is one that is carried over.
type listener struct {
	*block
	address       string
	webSocket     bool
	cert, key     string
	intermediates string
	clientCA      string // if a certificate's common name is the user
	anonymous     bool   // whether a client needs no login
	anonymousUser string
	passwords     *line // nil if none are asked for
	acl           *line // nil if all is allowed
}

func (l *listener) hasLogins() bool { return l.clientCA != "" || l.passwords != nil }

func (l *listener) isExposed() bool {
	address, err := netip.ParseAddrPort(l.address)
	return err != nil || !address.Addr().IsLoopback()
}

func (c *conf) carryListeners() []*listener {
	var carried []*listener
	for _, b := range c.allListeners() {
		l := c.carryListener(b)
		switch {
		case l == nil:
		case slices.ContainsFunc(carried, func(other *listener) bool { return other.address == l.address }):
			b.start.note("left out, since an earlier listener takes this port for IPv4 and IPv6")
		default:
			carried = append(carried, l)
		}
	}
	if len(carried) == 0 && len(c.whole.report.faults) == 0 {
		c.whole.fail(`no listener can be carried over: one needs a TCP port, ` +
			`and "allow_anonymous true", a password_file or client certificates`)
	}
	return carried
}

// allListeners includes the one that Mosquitto opens with no "listener" line.
func (c *conf) allListeners() []*block {
	if start := cmp.Or(c.fallback.options["port"], c.fallback.options["bind_address"]); start != nil {
		c.fallback.start = start
		return append([]*block{c.fallback}, c.listeners...)
	}
	if len(c.listeners) == 0 {
		return []*block{c.fallback}
	}
	for _, l := range c.fallback.options {
		l.note(`this stands above every "listener" line, so it applies to none of them`)
	}
	return c.listeners
}

// isImplicit reports whether b is the listener of a file that names none, which
// is on loopback and by default needs no login.
func (c *conf) isImplicit(b *block) bool { return b.start == c.whole }

func (c *conf) carryListener(b *block) *listener {
	if protocol := b.options["protocol"]; protocol.word() == "http_api" {
		protocol.note("left out with its listener; Attesa has a console and an HTTP interface of its own, under http")
		return nil
	}
	security := c.global
	if c.perListener() {
		security = b
	}
	allowAnonymous := cmp.Or(b.options["listener_allow_anonymous"], security.options["allow_anonymous"])
	l := &listener{
		block:     b,
		anonymous: allowAnonymous.isTrue() || allowAnonymous == nil && c.isImplicit(b),
		passwords: c.securityFile(passwordPlugin, b, security),
		acl:       c.securityFile(aclPlugin, b, security),
	}
	if l.anonymous && c.isImplicit(b) {
		c.whole.note("it names no listener, " +
			"so as in Mosquitto only this machine can connect (to 127.0.0.1), and needs no login")
	}
	if b.options["use_username_as_clientid"].isTrue() {
		l.anonymous = false // Mosquitto has no id for a client with no name
	}
	if !c.carryAddress(l) || !c.carryTLS(l) {
		return nil
	}
	if !l.anonymous && !l.hasLogins() {
		b.start.note(`left out, since it has neither "allow_anonymous true" nor a password_file`)
		return nil
	}

	b.options["mount_point"].fail("Attesa has one topic tree, so these clients would reach everyone's topics; " +
		"put the prefix in the clients' topics and the ACL, and remove this")
	if host, _, _ := net.SplitHostPort(l.address); host == "0.0.0.0" {
		b.options["bind_interface"].fail("Attesa would listen on every interface; " +
			"put this one's address in the listener line")
	} else {
		b.options["bind_interface"].note("not carried over; the listener's address chooses the interface")
	}
	switch protocol := b.options["protocol"]; protocol.word() {
	case "", "mqtt":
	case "websockets":
		l.webSocket = true
		protocol.note("Mosquitto lets any web page connect; list the pages that may under websocket.origins")
	default:
		protocol.fail("expected mqtt, websockets or http_api")
	}
	return l
}

func (c *conf) carryAddress(l *listener) bool {
	port, host := cmp.Or(l.options["port"].word(), "1883"), l.options["bind_address"].word()
	switch {
	case c.isImplicit(l.block):
		host = "127.0.0.1"
	case l.block != c.fallback:
		words := append(l.start.words(), "", "")
		port, host = words[0], words[1]
	}
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || n == 0 && host == "" || n != 0 && strings.ContainsAny(host, "/@*[]"):
		l.start.fail("expected a port, and then an address or nothing")
		return false
	case n == 0:
		l.start.note("left out; Attesa has no Unix sockets, so use a listener on 127.0.0.1")
		return false
	case host == "" || host == "::":
		host = "0.0.0.0"
	}
	l.address = net.JoinHostPort(host, port)
	return true
}
