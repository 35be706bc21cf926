// Package loopback is a connection to the upstream broker that sends messages to
// itself. Such a mark comes back after all that the broker had queued before it,
// which is how the waiter knows that it has heard everything up to some moment.
package loopback

import (
	"context"
	"errors"
	"fmt"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Dialer makes connections to one node of the broker.
type Dialer struct {
	URL      string
	ClientID string
	Upstream *config.Upstream
	Prefix   wire.Prefix
	Limits   func() *limits.Limits
}

// Options are those of the waiter's main connection.
func (d Dialer) Options() mqttconn.Options {
	return mqttconn.Options{
		URL:      d.URL,
		TLS:      d.Upstream.TLS,
		ClientID: d.ClientID,
		Username: d.Upstream.Username,
		Password: d.Upstream.Password,
		Limits:   d.Limits,
	}
}

// SideOptions are those of a second connection, which takes over nobody's client id.
func (d Dialer) SideOptions() mqttconn.Options {
	o := d.Options()
	o.ClientID += "-" + NewName()
	return o
}

// Side returns a second connection at QoS 0, which has yet to connect. It ends with ctx.
func (d Dialer) Side(ctx context.Context) *Conn {
	return New(ctx, d.SideOptions(), Topic(d.Prefix, NewName()), 0)
}

// A Conn is safe for concurrent use.
type Conn struct {
	*mqttconn.Conn
	Loop  string // the tree of its loop-back messages
	QoS   byte   // of its marks and subscriptions
	marks marks
}

// New returns a connection that has yet to connect. It ends with ctx.
func New(ctx context.Context, o mqttconn.Options, loop string, qos byte) *Conn {
	return &Conn{
		Conn:  mqttconn.New(ctx, o),
		Loop:  loop,
		QoS:   qos,
		marks: marks{unsent: queue.NewSignal(), added: queue.NewSignal()},
	}
}

// Open logs in and subscribes to the loop-back tree. From then on handle gets
// every message, in order, and must acknowledge it and pass it to [Conn.NoteMark].
// The caller must call Close or Disconnect.
func (c *Conn) Open(handle func(mqttconn.Message)) error {
	err := c.Connect(handle)
	if errors.Is(err, mqttconn.ErrLogin) {
		return errors.New("the broker refused the login; check upstream.username and upstream.password_file")
	}
	if err != nil {
		return err
	}
	go c.sendMarks()
	go c.superviseMarks()
	return c.Require(c.Loop + "/#")
}

// OpenSide is Open for a handler that need not note marks.
func (c *Conn) OpenSide(handle func(mqttconn.Message)) error {
	return c.Open(func(m mqttconn.Message) {
		handle(m)
		c.NoteMark(m)
	})
}

// Require subscribes, and fails unless every filter is granted.
func (c *Conn) Require(filters ...string) error {
	suback := c.Subscribe(c.QoS, filters...)
	if err := c.Await(suback); err != nil {
		return err
	}
	if refused := suback.Refused(); len(refused) > 0 {
		return fmt.Errorf("the broker refused a subscription: %s", refused[0])
	}
	return nil
}
