package broker_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// tlsYAML is a TLS listener, which demands client certificates unless clients is nil.
func tlsYAML(server, clients *testbed.Certificate) string {
	keys := fmt.Sprintf("cert: %[1]q, key: %[1]q", server.File)
	if clients != nil {
		keys += fmt.Sprintf(", client_ca: %q", clients.File)
	}
	return "listeners:\n  - address: 127.0.0.1:0\n    tls: {" + keys + "}\n"
}

func (s scene) tryTLS(settings *tls.Config, o mqtt.Options) (*mqtt.Client, error) {
	o.Version = s.version
	return mqtt.Over(s.t, tls.Client(dialSocket(s.t, s.Address), settings), o)
}

func (s scene) dialTLS(settings *tls.Config, o mqtt.Options) *mqtt.Client {
	s.t.Helper()
	c, err := s.tryTLS(settings, o)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func TestTLSCarriesPasswordsAndWaits(t *testing.T) {
	ca := testbed.Authority(t)
	eachVersionWith(t, tlsYAML(ca.Issue("server"), nil)+staff, func(t *testing.T, s scene) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			settings := ca.Client(ca.Issue("guest"))
			settings.MaxVersion, settings.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			listen(s.dialTLS(settings, s.login("guest")), "guest").roundTrip()
			resumed := s.dialTLS(settings, s.login("guest"))
			expectEqual(t, "TLS resumed", resumed.Conn.(*tls.Conn).ConnectionState().DidResume, true)

			// without client_ca, a certificate is no login
			_, err := s.tryTLS(settings, mqtt.Options{Username: "guest"})
			expectRefusal(t, err, s.code(5, codeBadLogin))
		}
	})
}

func TestTheWrongProtocolForAListenerIsNamedInTheLog(t *testing.T) {
	ca := testbed.Authority(t)
	s := startScene(t, tlsYAML(ca.Issue("server"), nil)+"  - address: 127.0.0.1:0\n"+
		"  - {address: '127.0.0.1:0', websocket: true}\nlimits: {connect_timeout: 1h}")
	connect := mqtt.Options{ClientID: "plain"}.Packet().Bytes()
	expectHangUp(t, s.Address, connect)
	s.Log.Await(t, "does not look like a TLS handshake")

	expectEqual(t, "TLS on a plain listener fails",
		tls.Client(dialSocket(t, s.Addrs()[1].String()), ca.Client(nil)).Handshake() != nil, true)
	s.Log.Await(t, "TLS and WebSocket each need a listener")

	expectHangUp(t, s.Addrs()[2].String(), connect)
	s.Log.Await(t, "plain MQTT needs a listener without websocket")

	old := ca.Client(nil)
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	expectEqual(t, "TLS 1.1 fails", tls.Client(dialSocket(t, s.Address), old).Handshake() != nil, true)
	s.Log.Await(t, "unsupported versions")
}

func TestAClientCertificateNamesItsUser(t *testing.T) {
	ca := testbed.Authority(t)
	eachVersionWith(t, tlsYAML(ca.Issue("server"), ca)+staff, func(t *testing.T, s scene) {
		for _, own := range []*testbed.Certificate{
			ca.Issue("guest"), ca.Issue("branch", testbed.AsAuthority).Issue("guest"),
		} {
			for _, o := range []mqtt.Options{{}, {Username: "guest", Password: "not looked at"}} {
				guest := listen(s.dialTLS(ca.Client(own), o), "guest")
				guest.roundTrip()
				guest.wait(`"message_class":"vault"`)
				guest.ExpectRejected("not_authorized")
			}
		}
		for commonName, o := range map[string]mqtt.Options{
			"guest":    s.login("owner"),
			"unlisted": {},
			"":         s.login("guest"),
		} {
			_, err := s.tryTLS(ca.Client(ca.Issue(commonName)), o)
			expectRefusal(t, err, s.code(5, codeNotAuthorized))
		}
	})
}

func TestOnlyAValidCertificateOfTheClientCAGetsIn(t *testing.T) {
	ca := testbed.Authority(t)
	s := startScene(t, tlsYAML(ca.Issue("server"), ca)+staff)
	for reason, own := range map[string]*testbed.Certificate{
		"didn't provide a certificate": nil,
		"unknown authority":            testbed.Authority(t).Issue("owner"),
		"cannot sign this kind":        ca.Issue("guest").Issue("owner"),
		"has expired": ca.Issue("owner", func(c *x509.Certificate) {
			c.NotAfter = time.Now().Add(-time.Minute)
		}),
		"incompatible key usage": ca.Issue("owner", func(c *x509.Certificate) {
			c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		}),
	} {
		if _, err := s.tryTLS(ca.Client(own), s.login("owner")); err == nil {
			t.Fatalf("admitted, want %s", reason)
		}
		s.Log.Await(t, "refused a connection.*"+reason)
	}
}

func TestAUserWithoutAPasswordCannotLogInWithoutACertificate(t *testing.T) {
	ca := testbed.Authority(t)
	s := startScene(t, tlsYAML(ca.Issue("server"), ca)+"  - address: 127.0.0.1:0\n"+staff+"  - {name: device}")
	s.dialTLS(ca.Client(ca.Issue("device")), mqtt.Options{})
	for _, password := range []string{"", "open sesame"} { // the latter fits the hash that stands in for its own
		_, err := mqtt.TryDial(t, s.Addrs()[1].String(),
			mqtt.Options{Version: 5, Username: "device", Password: password})
		expectRefusal(t, err, codeBadLogin)
	}
}
