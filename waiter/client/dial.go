package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// newName returns a name that no other client will choose.
func newName() string { return rand.Text()[:16] }

// clientID returns the MQTT client id for the link of this name. Its 23 bytes
// are the most that every broker must take. A named client's is always the same,
// but its reply topic is not, or its predecessor's will would cancel its waits.
func (s *settings) clientID(linkName string) string {
	if s.Name == "" {
		return "attesa-" + linkName
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.prefix, cmp.Or(s.Username, s.user), s.Name))
	return "attesa-" + base32.StdEncoding.EncodeToString(sum[:10])
}

// dial makes one attempt to connect and subscribe.
func (c *Client) dial(ctx context.Context) (*link, error) {
	name := newName()
	l := newLink(c.ctx, &c.settings, name)
	l.mqtt = mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker(c.url.String()).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return l.open(ctx) }).
		SetLogger(slog.New(slog.DiscardHandler)). // the default formats every packet, only to drop it
		SetProtocolVersion(4).
		SetClientID(c.clientID(name)).
		SetUsername(c.Username).
		SetPassword(c.Password).
		SetBinaryWill(c.prefix.RequestTopic(wire.OpCancel, c.user), l.cancelAll(), 1, false).
		SetAutoReconnect(false).
		SetConnectTimeout(c.ConnectTimeout).
		SetKeepAlive(c.keepAlive).
		SetPingTimeout(c.ack).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { l.receive(m.Topic(), m.Payload()) }).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { l.lose(err) }))

	if !c.spawn(l.hangUpAtEnd) || !c.spawn(l.watchWaiter) {
		return nil, ErrClosed
	}
	_, err := l.do(ctx, l.mqtt.Connect)
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		err = reject(wire.NotAuthorized, "%s refused the login; check the user name, the password and the prefix", c.url)
	}
	if err == nil {
		err = l.subscribe(ctx, l.replyTo, l.replyTo+"/+", c.prefix.StatusTopic())
	}
	if err != nil {
		l.end(err)
		return nil, err
	}
	return l, nil
}

// openSocket makes a network connection. paho's own could not be called off.
func (s *settings) openSocket(ctx context.Context) (net.Conn, error) {
	switch s.url.Scheme {
	case "tcp":
		return new(net.Dialer).DialContext(ctx, "tcp", s.url.Host)
	case "tls":
		return (&tls.Dialer{Config: s.TLS}).DialContext(ctx, "tcp", s.url.Host)
	default:
		return mqtt.NewWebsocket(s.url.String(), s.TLS, s.ConnectTimeout, nil, nil)
	}
}

// open makes the link's socket, which closes when the link has hung up.
func (l *link) open(ctx context.Context) (net.Conn, error) {
	conn, err := l.openSocket(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.hungUp, func() { _ = conn.Close() })
	return pahoSocket{conn}, nil
}

// A pahoSocket reports its closing as io.EOF. paho takes net.ErrClosed for its own
// doing, and would keep its goroutines until a ping had gone unanswered.
type pahoSocket struct{ net.Conn }

func (s pahoSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

// hangUpAtEnd closes the connection once the link has ended. A waiter on
// another broker cannot see a client leave, so it is told. If that fails, the
// socket is closed with no DISCONNECT, and the will tells it.
func (l *link) hangUpAtEnd() {
	<-l.ctx.Done()
	defer l.hangUp()
	if !l.mqtt.IsConnectionOpen() {
		return
	}
	if l.unsettled.Load() > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), l.farewell)
		defer cancel()
		topic := l.prefix.RequestTopic(wire.OpCancel, l.user)
		if _, err := l.do(ctx, func() mqtt.Token { return l.mqtt.Publish(topic, 1, false, l.cancelAll()) }); err != nil {
			return
		}
	}
	l.mqtt.Disconnect(uint(l.farewell.Milliseconds()))
}
