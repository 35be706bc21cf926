package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestBrokersAreNamedAsPeopleDo(t *testing.T) {
	for text, want := range map[string]string{
		"gw": "tcp://gw:1883", "gw:1884": "tcp://gw:1884", "mqtt://[::1]": "tcp://[::1]:1883",
		"MQTTS://gw": "tls://gw:8883", "wss://gw/mqtt": "wss://gw:443/mqtt",
	} {
		if u, err := parseBroker(text); err != nil || u.String() != want {
			t.Errorf("%s: got %v, %v", text, u, err)
		}
	}
	for _, text := range []string{"http://gw", "tcp://", "gw:99999", "tcp://me:secret@gw", "tcp://me:secret@gw:x"} {
		if _, err := parseBroker(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := (Options{Broker: "tcp://gw", TLS: &tls.Config{}}).check(); err == nil {
		t.Error("certificates were ignored on a plain connection")
	}
}

func TestConnectGivesUpOnABrokerThatHangsUpOrSaysNothing(t *testing.T) {
	closing := startProxy(t, "")
	closing.target.Store(nil)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	for _, address := range []string{closing.address, silent.Addr().String()} {
		_, err := Connect(t.Context(), Options{Broker: address, ConnectTimeout: 100 * time.Millisecond})
		expectError(t, err, ErrNoBroker)

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err = Connect(ctx, Options{Broker: address, ConnectTimeout: time.Hour})
		expectError(t, err, context.DeadlineExceeded)
	}
}

func TestAUserLogsInAndHearsOfRefusals(t *testing.T) {
	address := testbed.Start(t, fmt.Sprintf("users: [{name: gw1, password_hash: '%s', publish: [a], receive: [a]}]",
		testbed.Hash("secret"))).Address
	_, err := Connect(t.Context(), Options{
		Broker:         address,
		Username:       "gw1",
		Password:       "wrong",
		ConnectTimeout: time.Hour,
	})
	expectRejection(t, err, "not_authorized")

	c, err := Connect(t.Context(), Options{Broker: address, Username: "gw1", Password: "secret"})
	check(t, err)
	defer c.Close()
	_, err = c.Arm(t.Context(), on("b"))
	expectRejection(t, err, "not_authorized")
	err = c.PublishRaw(t.Context(), "b", nil, false)
	expectError(t, err, ErrInterrupted)
	if !strings.Contains(err.Error(), `may publish on "b"`) {
		t.Errorf("no hint in %q", err)
	}
	w := arm(t, c, on("a"))
	publish(t, c, "a", "granted")
	expectValue(t, w, "granted")
}

func TestACertificateNamesTheUserOverTLSAndWebSocket(t *testing.T) {
	ca := testbed.Authority(t)
	trusting := ca.Client(nil)
	trusting.Certificates = []tls.Certificate{ca.Issue("gw1").Certificate}
	b := testbed.Start(t, fmt.Sprintf(`
listeners:
  - {address: '127.0.0.1:0', tls: {cert: %[1]q, key: %[1]q, client_ca: %[2]q}}
  - {address: '127.0.0.1:0', tls: {cert: %[1]q, key: %[1]q, client_ca: %[2]q}, websocket: {}}
users: [{name: gw1, publish: [a], receive: [a]}]`, ca.Issue("server").File, ca.File))
	for i, scheme := range []string{"tls", "wss"} {
		url := fmt.Sprintf("%s://%s", scheme, b.Addrs()[i])
		_, err := Connect(t.Context(), Options{
			Broker:         url,
			TLS:            &tls.Config{RootCAs: x509.NewCertPool()},
			ConnectTimeout: time.Hour,
		})
		expectError(t, err, ErrNoBroker) // at once, since trust will not come with time

		c, err := Connect(t.Context(), Options{Broker: url, TLS: trusting})
		check(t, err)
		defer c.Close()
		w := arm(t, c, on("a"))
		publish(t, c, "a", scheme)
		expectValue(t, w, scheme)
	}
}

func TestANamedClientDisplacesItsNamesakeForGood(t *testing.T) {
	named := func(s *settings) { s.Name = strings.Repeat("presse à chaud ", 100) }
	old := newClient(t, named)
	plain, durable := arm(t, old, on("a")), arm(t, old, durably("d"))

	c := connectTo(t, old.brokers[0].Host, named)
	w := arm(t, c, on("a"))
	expectEnd(t, plain, ErrInterrupted)
	expectEnd(t, durable, ErrInterrupted)
	expectError(t, old.PublishRaw(t.Context(), "a", nil, false), ErrInterrupted)
	publish(t, c, "a", "undisturbed")
	expectValue(t, w, "undisturbed")
	if id := c.clientID(""); len(id) > 23 {
		t.Errorf("a broker may refuse the client id %s", id)
	}
}
