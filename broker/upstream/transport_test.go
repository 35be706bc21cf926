package upstream_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestItConnectsOverTLSAndWebSocket(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	forward := func(near net.Conn) {
		defer near.Close()
		if far, err := net.Dial("tcp", m.Address); err == nil {
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}
	}
	upgrade := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mqtt"}}); err == nil {
			forward(websocket.NetConn(r.Context(), ws, websocket.MessageBinary))
		}
	})
	ws, wss := httptest.NewServer(upgrade), httptest.NewTLSServer(upgrade)
	defer ws.Close()
	defer wss.Close()
	secure, err := tls.Listen("tcp", "127.0.0.1:0", wss.TLS)
	check(t, err)
	defer secure.Close()
	go func() {
		for near, err := secure.Accept(); err == nil; near, err = secure.Accept() {
			go forward(near)
		}
	}()
	ca := testbed.File(t, "ca.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: wss.Certificate().Raw})))

	for scheme, rest := range map[string]string{
		"ws":  ws.Listener.Addr().String() + "/mqtt",
		"wss": wss.Listener.Addr().String() + ", tls: {ca: " + ca + "}",
		"tls": secure.Addr().String() + ", tls: {ca: " + ca + "}",
	} {
		t.Run(scheme, func(t *testing.T) {
			start(t, testbed.Config(t, "upstream: {url: "+scheme+"://"+rest+"}"))
			me := join(t, m.Address, "attesa", "")
			me.retain(scheme, "x")
			me.arm(`"retained":true,"message_class":%q`, scheme)
			me.Expect("matched", "x")
		})
	}
	launch(t, testbed.Config(t, "upstream: {url: tls://"+secure.Addr().String()+"}")).log.Await(t,
		"cannot go online.*certificate")
}

func TestTheFlagTakesSeveralNodes(t *testing.T) {
	dead, m := peers.StartOpenMosquitto(t, ""), peers.StartOpenMosquitto(t, "")
	dead.Kill()
	cfg, err := config.Parse("", nil,
		config.Overrides{Upstream: "tcp://me:a,b@" + dead.Address + ", tcp://" + m.Address})
	check(t, err)
	equal(t, "password", cfg.Upstream.Password, "a,b")
	start(t, cfg).log.Await(t, "msg=online upstream=tcp://"+m.Address)

	_, err = config.Parse("", nil, config.Overrides{Upstream: "tls://a,tcp://b"})
	equal(t, "mixed schemes are refused", err != nil, true)
}

func TestEveryQoSServes(t *testing.T) {
	for qos := range byte(3) {
		m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
		cfg := at(t, m.Address, "")
		cfg.Upstream.QoS = qos
		s, me := start(t, cfg), join(t, m.Address, "attesa", "")
		me.arm(`"follow":true,"message_class":"a"`)
		for range 50 { // more than Mosquitto's window
			me.PublishMessage(mqtt.Message{Topic: "a", QoS: 2})
		}
		for seq := range 50 {
			equal(t, "seq", me.Expect("matched").Seq, seq+1)
		}
		check(t, s.Close())
		me.Expect("interrupted")
	}
}
