package broker_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	packets5 "github.com/eclipse/paho.golang/packets"
	paho5 "github.com/eclipse/paho.golang/paho"
	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const webSocketYAML = "listeners:\n  - address: 127.0.0.1:0\n    websocket: {origins: ['https://hmi.example']}\n"

// tryWebSocket returns nil unless the status is 101.
func (s scene) tryWebSocket(secure *tls.Config, host, origin string) (_ *websocket.Conn, status int) {
	s.t.Helper()
	url, transport := "ws://"+s.Address+"/mqtt", &http.Transport{TLSClientConfig: secure}
	defer transport.CloseIdleConnections()
	if secure != nil {
		url = "wss://" + s.Address
	}
	options := &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: transport},
		Host:         host,
		HTTPHeader:   http.Header{},
		Subprotocols: []string{"mqtt"},
	}
	if origin != "" {
		options.HTTPHeader.Set("Origin", origin)
	}
	ws, response, err := websocket.Dial(s.t.Context(), url, options) //nolint:bodyclose // Dial closes it
	if response == nil {
		s.t.Fatal(err)
	}
	if ws != nil {
		s.t.Cleanup(func() { _ = ws.CloseNow() })
	}
	return ws, response.StatusCode
}

func (s scene) webSocket(origin string) net.Conn {
	s.t.Helper()
	ws, status := s.tryWebSocket(nil, "", origin)
	expectEqual(s.t, "status", status, http.StatusSwitchingProtocols)
	expectEqual(s.t, "subprotocol", ws.Subprotocol(), "mqtt")
	return websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
}

func (s scene) dialWebSocket(origin string, o mqtt.Options) *mqtt.Client {
	s.t.Helper()
	c, err := mqtt.Over(s.t, s.webSocket(origin), o)
	expectEqual(s.t, "error", err, nil)
	return c
}

func receiveSoon[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(mqtt.Patience):
		t.Fatal("nothing came")
	}
	return v
}

func TestPahoWaitsOverWebSocket(t *testing.T) {
	ca := testbed.Authority(t)
	for scheme, yaml := range map[string]string{
		"ws":  webSocketYAML,
		"wss": tlsYAML(ca.Issue("server"), ca) + "    websocket: true\n",
	} {
		t.Run(scheme, func(t *testing.T) {
			s := startScene(t, yaml+staff)
			done := func(token paho.Token) {
				receiveSoon(t, token.Done())
				expectEqual(t, "error", token.Error(), nil)
			}
			c := paho.NewClient(paho.NewClientOptions().AddBroker(scheme + "://" + s.Address + "/mqtt").
				SetTLSConfig(ca.Client(ca.Issue("guest"))).SetUsername("guest").SetPassword("open sesame"))
			done(c.Connect())
			defer c.Disconnect(1000)

			replies, value := make(chan string, 1), strings.Repeat("many frames ", 20_000)
			done(c.Subscribe("attesa/reply/guest", 1, func(_ paho.Client, m paho.Message) {
				replies <- string(m.Payload())
			}))
			done(c.Publish("attesa/wait", 1, false, `{"message_class":"lobby","reply_to":"attesa/reply/guest"}`))
			done(c.Publish("lobby", 2, false, value))
			expectEqual(t, "the reply has the value",
				strings.Contains(receiveSoon(t, replies), `"value":["`+value+`"]`), true)
		})
	}
}

func TestPahoWaitsOverWebSocketWithMQTT5(t *testing.T) {
	s, replies := startScene(t, webSocketYAML+staff), make(chan *paho5.Publish, 1)
	c := paho5.NewClient(paho5.ClientConfig{
		Conn: packets5.NewThreadSafeConn(s.webSocket("https://hmi.example")), PacketTimeout: mqtt.Patience,
		OnPublishReceived: []func(paho5.PublishReceived) (bool, error){func(r paho5.PublishReceived) (bool, error) {
			replies <- r.Packet
			return true, nil
		}},
	})
	_, err := c.Connect(t.Context(), &paho5.Connect{
		CleanStart:   true,
		Username:     "guest",
		UsernameFlag: true,
		Password:     []byte("open sesame"),
		PasswordFlag: true,
	})
	expectEqual(t, "connecting", err, nil)
	defer func() { _ = c.Disconnect(&paho5.Disconnect{}) }()
	_, err = c.Subscribe(t.Context(),
		&paho5.Subscribe{Subscriptions: []paho5.SubscribeOptions{{Topic: "attesa/reply/guest"}}})
	expectEqual(t, "subscribing", err, nil)
	for _, m := range []*paho5.Publish{
		{
			Topic:      "attesa/wait",
			QoS:        1,
			Payload:    []byte(`{"message_class":"lobby"}`),
			Properties: &paho5.PublishProperties{ResponseTopic: "attesa/reply/guest", CorrelationData: []byte("7")},
		},
		{Topic: "lobby", QoS: 1, Payload: []byte("rung")},
	} {
		_, err = c.Publish(t.Context(), m)
		expectEqual(t, "publishing", err, nil)
	}
	reply := receiveSoon(t, replies)
	expectEqual(t, "Correlation Data", string(reply.Properties.CorrelationData), "7")
	expectEqual(t, "the reply has the value", strings.Contains(string(reply.Payload), `"value":["rung"]`), true)
}

func TestPacketsNeedNotFitFrames(t *testing.T) {
	s := startScene(t, webSocketYAML)
	c := s.dialWebSocket("", mqtt.Options{})
	c.Subscribe("a", 0)
	packet := c.Packet(mqtt.Message{Topic: "a", Payload: "whole"})
	for _, b := range packet.Bytes() {
		_, _ = c.Write([]byte{b})
	}
	c.Send(packet, packet)
	expectEqual(t, "messages", c.Sync(), 3)
}

func TestAPageOfAnotherOriginIsRefusedUnlessListed(t *testing.T) {
	ca := testbed.Authority(t)
	open, withUsers := startScene(t, webSocketYAML), startScene(t, webSocketYAML+staff)
	secure := startScene(t, tlsYAML(ca.Issue("server"), nil)+"    websocket: true")
	for _, c := range []struct {
		scene             scene
		host              string
		admitted, refused string
	}{
		{
			open,
			"127.0.0.1:8083",
			"https://hmi.example https://HMI.example http://127.0.0.1:8083",
			"http://hmi.example https://hmi.example:444 https://hmi.example.test " +
				"null http://127.0.0.1:3000 http://localhost:8083",
		},
		{open, "localhost:8083", "http://localhost:8083", "http://localhost"},
		{open, "rebound.test:8083", "https://hmi.example", "http://rebound.test:8083"},
		{withUsers, "gateway.test:8083", "http://gateway.test:8083", "http://other.test"},
		{secure, "gateway.test", "https://gateway.test", "http://gateway.test https://hmi.example"},
	} {
		var settings *tls.Config
		if c.scene == secure {
			settings = ca.Client(nil)
		}
		for origins, want := range map[string]int{
			c.admitted: http.StatusSwitchingProtocols,
			c.refused:  http.StatusForbidden,
		} {
			for origin := range strings.FieldsSeq(origins) {
				_, status := c.scene.tryWebSocket(settings, c.host, origin)
				expectEqual(t, fmt.Sprintf("status for %s at %s", origin, c.host), status, want)
			}
		}
	}
	open.Log.Await(t, `rebound.test:8083\S* is not listed in websocket.origins`)
}

func TestABrowserThatOpensAWebSocketListenerIsToldWhatItIs(t *testing.T) {
	conn := dialSocket(t, startScene(t, webSocketYAML).Address)
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	expectEqual(t, "the status is 426", strings.HasPrefix(string(answer), "HTTP/1.1 426"), true)
}

func TestAWebSocketThatFailsPublishesItsWill(t *testing.T) {
	s := startScene(t, webSocketYAML)
	in := listen(s.dialWebSocket("", mqtt.Options{}), "a")
	in.wait(`"message_class":"gone"`)
	ws, _ := s.tryWebSocket(nil, "", "")
	c, err := mqtt.Over(t, websocket.NetConn(t.Context(), ws, websocket.MessageBinary),
		mqtt.Options{Will: &mqtt.Message{Topic: "gone"}})
	expectEqual(t, "error", err, nil)
	_ = ws.Write(t.Context(), websocket.MessageText, []byte("MQTT travels in binary frames only"))
	c.ExpectClosed()
	in.Expect("matched")
}

func TestAWebSocketIsToldWhyItEndsAndThenClosedProperly(t *testing.T) {
	t.Parallel()
	s := startScene(t, webSocketYAML)
	var inboxes []inbox
	for i := range 20 {
		in := listen(s.dialWebSocket("", mqtt.Options{Version: 5}), fmt.Sprint(i))
		in.wait(`"message_class":"a"`)
		inboxes = append(inboxes, in)
	}
	s.webSocket("") // one that never speaks does not hold the broker up
	s.Stop()
	for _, in := range inboxes {
		reply, err := in.TryRead() // without acknowledging, since nobody is there
		expectEqual(t, "interrupted", err == nil && strings.Contains(string(reply.Body), "interrupted"), true)
		in.Await(mqtt.Disconnect)
		_, err = in.TryRead()
		expectEqual(t, "the end, which is a bare EOF only after a close frame", err, io.EOF)
	}
}
