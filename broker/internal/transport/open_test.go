package transport_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/broker/internal/transport"
)

// upgradeOver asks for a WebSocket on a connection that is open already.
func upgradeOver(conn net.Conn, origin string) (*websocket.Conn, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	options := &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: &http.Transport{DialContext: dial}},
		Subprotocols: []string{"mqtt"},
		HTTPHeader:   http.Header{},
	}
	if origin != "" {
		options.HTTPHeader.Set("Origin", origin)
	}
	//nolint:bodyclose // the library owns it
	ws, _, err := websocket.Dial(context.Background(), "ws://LocalHost/mqtt", options)
	return ws, err
}

func TestAConnectionKnowsItsOtherEnd(t *testing.T) {
	eachWay(t, func(t *testing.T, b *bed) {
		c, p := b.connect(echo)
		if got, want := p.conn.Remote.String(), c.tcp.LocalAddr().String(); got != want ||
			p.conn.Page != nil || p.conn.Certificates != nil {
			t.Errorf("it comes from %s with page %v and certificates %v, want only %s",
				got, p.conn.Page, p.conn.Certificates, want)
		}
	})
}

func TestAConnectionKnowsItsClientsCertificate(t *testing.T) {
	b := newBed(t, way{loops: 1, tls: true})
	settings := b.ca.Client(b.ca.Issue("pump"))
	b.layers.TLS.ClientAuth, b.layers.TLS.ClientCAs = tls.RequireAndVerifyClientCert, settings.RootCAs
	near, far := b.dialTCP()
	go func() { _ = tls.Client(near, settings).Handshake() }()
	conn := must(b.hub.Open(t.Context(), far, b.layers))
	b.serve(conn, echo)
	if got := conn.Certificates[0].Subject.CommonName; got != "pump" {
		t.Errorf("the certificate is of %q", got)
	}
}

func TestAHandshakeGivesUpWithItsContext(t *testing.T) {
	for _, w := range ways {
		if !w.tls && !w.webSocket {
			continue
		}
		t.Run(w.name, func(t *testing.T) {
			b := newBed(t, w)
			near, far := b.dialTCP()
			ctx, cancel := context.WithCancel(t.Context())
			failed := make(chan error, 1)
			go func() {
				_, err := b.hub.Open(ctx, far, b.layers)
				failed <- err
			}()
			must(near.Write([]byte("G")))
			cancel()
			if await(t, "it gave up", failed) == nil {
				t.Error("it succeeded")
			}
		})
	}
}

func TestAWebSocketListenerSaysWhenSomethingElseCame(t *testing.T) {
	b := newBed(t, way{webSocket: true})
	for _, opening := range []string{"\x10\x0c\x00\x04MQTT", "\x16\x03\x01"} {
		near, far := b.dialTCP()
		must(near.Write([]byte(opening)))
		if _, err := b.hub.Open(t.Context(), far, b.layers); !errors.Is(err, transport.ErrNoWebSocket) {
			t.Errorf("%q gave %v", opening, err)
		}
	}
}

func TestAPageIsJudgedInLowerCase(t *testing.T) {
	b := newBed(t, way{webSocket: true})
	listed := transport.Page{Origin: "https://panel.example", Host: "localhost"}
	b.layers.WebSocket = func(p *transport.Page) bool { return *p == listed }
	open := func(origin string) (conn *transport.Conn, serverErr, clientErr error) {
		near, far := b.dialTCP()
		answer := make(chan error, 1)
		go func() {
			_, err := upgradeOver(near, origin)
			answer <- err
		}()
		conn, serverErr = b.hub.Open(t.Context(), far, b.layers)
		return conn, serverErr, <-answer
	}

	conn, serverErr, clientErr := open("https://Panel.Example")
	if err := errors.Join(serverErr, clientErr); err != nil {
		t.Fatal(err)
	}
	b.serve(conn, echo)
	if *conn.Page != listed {
		t.Errorf("the page is %v", conn.Page)
	}

	_, serverErr, clientErr = open("https://other.example")
	if serverErr == nil || !strings.Contains(serverErr.Error(), "websocket.origins") ||
		clientErr == nil || !strings.Contains(clientErr.Error(), "403") {
		t.Errorf("another origin gave %v, and its client %v", serverErr, clientErr)
	}
}
