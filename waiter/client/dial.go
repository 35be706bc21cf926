package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net/url"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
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
func (c *Client) dial(ctx context.Context, u *url.URL) (*link, error) {
	name := newName()
	l := newLink(c.ctx, &c.settings, u, name)
	l.conn = mqttconn.New(context.Background(), l.connectionOptions(name))
	err := l.logIn(ctx)
	if err == nil && (!c.spawn(l.hangUpAtEnd) || !c.spawn(l.watchWaiter)) {
		err = ErrClosed
	}
	if err != nil {
		l.end(err)
		l.conn.Close()
		return nil, err
	}
	if err := l.subscribe(ctx, l.replyTo, l.replyTo+"/+", c.prefix.StatusTopic()); err != nil {
		l.end(err)
		return nil, err
	}
	return l, nil
}

func (l *link) connectionOptions(name string) mqttconn.Options {
	bounds := &limits.Limits{
		ConnectTimeout:          l.ConnectTimeout,
		StallTimeout:            l.ack,
		MaxPacketSize:           maxPacketSize,
		MaxQueuedBytesPerClient: limits.MiB, // the handler never blocks, so little need be read ahead
	}
	return mqttconn.Options{
		URL:      l.url.String(),
		TLS:      l.TLS,
		Dial:     l.Dial,
		ClientID: l.clientID(name),
		Username: l.Username,
		Password: l.Password,
		Will:     &mqttconn.Message{Topic: l.cancelTopic(), Payload: l.cancelAll(), QoS: 1},
		Timing:   l.timing(),
		Limits:   func() *limits.Limits { return bounds },
	}
}

// timing bears less silence when there is another broker to move to.
func (s *settings) timing() mqttconn.Timing {
	if len(s.brokers) > 1 {
		return mqttconn.Timing{KeepAlive: s.keepAlive, PingEvery: s.silence / 3, DeadAfter: s.silence}
	}
	return mqttconn.Timing{KeepAlive: s.keepAlive, DeadAfter: s.keepAlive + s.ack}
}

func (l *link) logIn(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { l.conn.Fail(context.Cause(ctx)) })()
	err := l.conn.Connect(func(m mqttconn.Message) {
		l.receive(m.Topic, m.Payload)
		m.Ack()
	})
	if errors.Is(err, mqttconn.ErrLogin) && l.Username == "" && (l.TLS == nil || len(l.TLS.Certificates) == 0) {
		return reject(wire.NotAuthorized, "%s wants a login, and none was given", l.url)
	}
	if errors.Is(err, mqttconn.ErrLogin) {
		return reject(wire.NotAuthorized, "%s refused the login; check the user name, the password and the prefix",
			l.url)
	}
	return err
}

// hangUpAtEnd ends the link with its connection, or the connection with its link.
// A waiter on another broker cannot see a client leave, so it is told. If that
// fails, the socket is closed with no DISCONNECT, and the will tells it.
func (l *link) hangUpAtEnd() {
	defer l.conn.Close()
	select {
	case <-l.conn.Context().Done():
		l.lose()
		return
	case <-l.ctx.Done():
	}
	if l.unsettled.Load() > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), l.farewell)
		defer cancel()
		out := l.conn.Within(ctx)
		if out.Await(out.Publish(l.cancelTopic(), 1, false, l.cancelAll())) != nil {
			return
		}
	}
	l.conn.Disconnect()
}
