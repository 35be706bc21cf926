package broker_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestOldCiphersNeedAKeyThatTheLogNames(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	ca := testbed.Authority(t)
	yaml := tlsYAML(ca.IssueFor(key, "server"), nil)
	strict := startScene(t, yaml)
	lenient := startScene(t, strings.Replace(yaml, "{cert", "{legacy_ciphers: true, cert", 1))
	for suite, taken := range map[uint16]bool{
		tls.TLS_RSA_WITH_AES_128_CBC_SHA:          true,
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256:       true,
		tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256: true,
		tls.TLS_RSA_WITH_RC4_128_SHA:              false,
		tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA:         false,
	} {
		device := ca.Client(nil)
		device.MaxVersion, device.CipherSuites = tls.VersionTLS12, []uint16{suite}
		_, err := strict.tryTLS(device, mqtt.Options{})
		expectEqual(t, tls.CipherSuiteName(suite)+" by default", err == nil, false)
		_, err = lenient.tryTLS(device, mqtt.Options{})
		expectEqual(t, tls.CipherSuiteName(suite)+" with the key", err == nil, taken)
	}
	strict.Log.Await(t, "tls.legacy_ciphers")
}

func TestAClientLosesItsConnectionWhenItsCertificateExpires(t *testing.T) {
	t.Parallel()
	ca := testbed.Authority(t)
	s := startScene(t, tlsYAML(ca.Issue("server"), ca)+staff)
	s.version = 5
	lasting := s.dialTLS(ca.Client(ca.Issue("owner")), mqtt.Options{})
	for life := 2 * time.Second; ; life *= 2 { // on a busy machine it may expire before the login
		brief := ca.Issue("owner", testbed.Until(time.Now().Add(life)))
		c, err := s.tryTLS(ca.Client(brief), mqtt.Options{})
		if err != nil && time.Now().After(brief.Leaf.NotAfter) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		expectEqual(t, "the reason", c.ExpectClosed(), 0x87)
		expectEqual(t, "it had expired", time.Now().After(brief.Leaf.NotAfter), true)
		break
	}
	lasting.Sync()
}

func TestABridgeTakesCertificatesAsOpenSSLMadeThem(t *testing.T) {
	root := testbed.Authority(t)
	issuing := root.Issue("issuing", testbed.AsAuthority)
	server := issuing.Issue("127.0.0.1", testbed.WithoutSAN).Alone()
	far := startScene(t, fmt.Sprintf(`
listeners:
  - {address: "127.0.0.1:0", tls: {cert: %[1]q, key: %[1]q, intermediates: %q, client_ca: %q}}
  - {address: "127.0.0.1:0", anonymous_user: office}
users: [{name: site, publish: [up], receive: [up]}, {name: office, receive: [up]}]`,
		server.File, issuing.File, root.File))
	office := mqtt.Dial(t, far.Addrs()[1].String(), mqtt.Options{})
	office.Subscribe("up", 1)
	site := startScene(t, fmt.Sprintf(`bridges: [{name: far, url: `+
		`"tls://%s", send: [up], tls: {ca: %q, cert: %[3]q, key: %[3]q}}]`,
		far.Address, issuing.File, issuing.Issue("site").Alone().File))
	mqtt.Dial(t, site.Address, mqtt.Options{}).Publish("up", "crossed")
	expectEqual(t, "the message", office.Next().Payload, "crossed")
}
