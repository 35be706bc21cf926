package mosquitto

import (
	"cmp"
	"math"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// systemCAs is where Linux distributions keep the CAs that Go finds by itself.
const systemCAs = "/etc/ssl/certs"

// A bridge is one that is carried over.
type bridge struct {
	name, url          string
	clientID, username string
	ca, cert, key      string
	defaultID          bool   // clientID is made of the host's name
	localID            string // of its session in Mosquitto itself
	alpn, keepAlive    string
	stateTopic         string
	send, receive      []mapping
	remotePrefix       string
}

func (c *conf) carryBridges() (bridges []*bridge) {
	for _, source := range c.bridges {
		o := source.options
		b := &bridge{
			name:     source.start.word(),
			clientID: cmp.Or(o["remote_clientid"], o["clientid"]).text(),
			username: cmp.Or(o["remote_username"], o["username"]).text(),
			localID:  o["local_clientid"].text(),
		}
		b.carryTopics(source.topics)
		switch err := wire.CheckLevel(b.name); {
		case err != nil:
			source.start.note("left out, because of its name: %v", err)
		case slices.ContainsFunc(bridges, func(other *bridge) bool { return other.name == b.name }):
			source.start.fail("an earlier bridge has the same name")
		case o["bridge_psk"] != nil:
			source.start.note("left out; Attesa has no TLS-PSK")
			o["bridge_psk"].note("give the bridge a password or a certificate")
		case len(b.send)+len(b.receive) == 0:
			source.start.note("left out, since it has no topic line that can be carried over")
		default:
			b.url = c.bridgeURL(source, b)
			b.keepAlive = carryKeepAlive(o["keepalive_interval"])
			b.stateTopic = carryNotifications(o)
			b.shareRemotePrefix()
			bridges = append(bridges, b)
		}
	}
	return bridges
}

// keepFarSessions gives each bridge the client id that Mosquitto used on this
// machine, so that it gets what the far broker queues during the switch.
func keepFarSessions(bridges []*bridge) {
	host, err := os.Hostname()
	for _, b := range bridges {
		if b.clientID == "" && err == nil {
			b.clientID, b.defaultID = host+"."+b.name, true
		}
	}
}

func carryKeepAlive(option *line) string {
	const least = 5 // as in Mosquitto
	if option == nil {
		return ""
	}
	return duration.Format(time.Duration(min(max(option.integer(), least), math.MaxUint16)) * time.Second)
}

// carryNotifications returns the state_topic, if there is to be one.
func carryNotifications(o map[string]*line) string {
	notifications, topic := o["notifications"], o["notification_topic"]
	_, err := class.FromTopic(topic.text())
	switch {
	case notifications != nil && !notifications.isTrue():
	case topic == nil || !wire.DefaultPrefix.IsMessage(topic.value):
		cmp.Or(topic, notifications).note(`a bridge says nothing under "$"; for its state, give it a state_topic`)
	case err != nil:
		topic.fail("%v", err)
	case o["notifications_local_only"].isTrue():
		topic.note("left out, since a state_topic is published on the far broker too; add one if it may be")
	default:
		topic.note(`this is now state_topic, which says "online" and "offline" in place of 1 and 0`)
		return topic.value
	}
	return ""
}

// bridgeURL holds the password, since an import writes no file to keep it in.
func (c *conf) bridgeURL(source *block, b *bridge) string {
	o := source.options
	u := url.URL{Scheme: "tcp", Host: bridgeAddress(source)}
	if c.carryBridgeTLS(o, b) {
		u.Scheme = "tls"
	}
	switch password := cmp.Or(o["remote_password"], o["password"]); {
	case password == nil:
	case b.username == "":
		password.note("left out; MQTT sends a password only with a user name")
	default:
		u.User, b.username = url.UserPassword(b.username, password.value), ""
		password.note("this is now in the bridge's url; " +
			"keep the YAML as private as the source, or move it to a password_file")
	}
	return u.String()
}

func bridgeAddress(source *block) string {
	l := cmp.Or(source.options["address"], source.options["addresses"])
	addresses := l.words()
	if len(addresses) == 0 {
		source.start.fail("it has no address")
		return ""
	}
	if len(addresses) > 1 {
		l.note("only the first address is carried over")
	}
	host, port := addresses[0], "1883"
	if i := strings.LastIndexByte(host, ':'); i >= 0 {
		host, port = host[:i], host[i+1:]
	}
	host = strings.Trim(host, "[]")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@?#") {
		l.fail("expected HOST or HOST:PORT")
	}
	return net.JoinHostPort(host, port)
}

func (c *conf) carryBridgeTLS(o map[string]*line, b *bridge) (secure bool) {
	cafile := o["bridge_cafile"]
	capath := o["bridge_capath"]
	cert := o["bridge_certfile"]
	key := o["bridge_keyfile"]
	switch {
	case cafile != nil:
		capath.note("not carried over; add its certificates to bridge_cafile")
	case capath != nil && strings.TrimSuffix(capath.value, "/") != systemCAs:
		capath.fail("Attesa would trust all the system's CAs instead; " +
			"put these in one PEM file, and name it as bridge_cafile")
	case capath == nil && !o["bridge_tls_use_os_certs"].isTrue():
		cert.note("this does nothing without bridge_cafile")
		key.note("this does nothing without bridge_cafile")
		return false
	}
	if (cert == nil) != (key == nil) {
		cmp.Or(cert, key).fail("a client certificate needs both bridge_certfile and bridge_keyfile")
	}
	b.ca, b.cert, b.key = cafile.path(c.home), cert.path(c.home), key.path(c.home)
	b.alpn = o["bridge_alpn"].word()
	c.noteWeakSignatures(cafile)
	return true
}
