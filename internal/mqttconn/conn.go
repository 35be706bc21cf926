// Package mqttconn is one MQTT 3.1.1 connection to another broker, through paho.
// The waiter on someone else's broker and the bridges are both made of it.
//
// A connection is never made again: its first failure ends its context, and no
// call blocks after that. It tells a slow link from a dead one by whether bytes
// move, and it skips a message that is too large instead of hanging up.
package mqttconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// KeepAlive also sets how soon the broker sends the will of a client whose
// machine has died: after one and a half times as long.
const KeepAlive = 10 * time.Second

// Why a connection ended.
var (
	ErrLogin      = errors.New("the broker refused the login")
	ErrLevel      = errors.New("the broker refused the protocol level")
	ErrHungUp     = errors.New("the connection ended")
	ErrUnanswered = errors.New("the broker left a packet unanswered for limits.stall_timeout")
	ErrDead       = errors.New("nothing has come from the broker, not even the answer to a ping")
)

// A Conn is safe for concurrent use once Connect has been called.
type Conn struct {
	// OnArrival, if set before Connect, is called as each message comes off the
	// network, ahead of the handler. It must not block.
	OnArrival func(Position)
	// AckBursts, likewise, has a burst acknowledged ahead of the handler, so that it
	// waits here rather than overflow the broker's queue. It is for a clean session,
	// in which nothing would be sent again anyway. The handler must acknowledge
	// every message all the same, in order.
	AckBursts bool

	ctx    context.Context
	fail   context.CancelCauseFunc
	limits func() *limits.Limits
	client mqtt.Client
	socket *socket

	handling sync.Mutex // held while a message is handled
	handled  struct{ messages, bytes atomic.Int64 }
	progress chan struct{} // the handler has returned
}

// New returns a connection that has yet to connect. It ends with ctx.
func New(ctx context.Context, limits func() *limits.Limits) *Conn {
	c := &Conn{limits: limits, progress: make(chan struct{}, 1)}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	c.socket = newSocket(c)
	return c
}

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Fail ends the connection, unless it has ended already.
func (c *Conn) Fail(why error) { c.fail(why) }

// Connect logs in. From then on handle gets every message, in order, and must
// acknowledge it. The caller must call Close or Disconnect, also after an error.
func (c *Conn) Connect(options *mqtt.ClientOptions, handle func(mqtt.Message)) error {
	timeout := c.limits().ConnectTimeout
	c.client = mqtt.NewClient(options.
		SetAutoReconnect(false).
		SetAutoAckDisabled(true).
		SetKeepAlive(KeepAlive).
		SetPingTimeout(math.MaxInt64). // the socket judges
		SetCustomOpenConnectionFn(func(u *url.URL, o mqtt.ClientOptions) (net.Conn, error) {
			err := c.socket.open(u, o.TLSConfig, timeout)
			if err != nil {
				c.fail(err)
			}
			return c.socket, err
		}).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.fail(fmt.Errorf("%w: %w", ErrHungUp, err)) }).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { c.deliver(m, handle) }))
	connack := c.client.Connect()
	select {
	case <-connack.Done():
		if err := connack.Error(); err != nil {
			c.fail(c.explainRefusal(err))
		}
	case <-time.After(timeout):
		c.fail(errors.New("the broker did not answer within limits.connect_timeout"))
	case <-c.ctx.Done():
	}
	return c.Err()
}

func (c *Conn) explainRefusal(err error) error {
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return ErrLogin
	case errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return ErrLevel
	case errors.Is(err, packets.ErrorNetworkError):
		return fmt.Errorf("%w before the login was answered: %w", ErrHungUp, c.socket.in.cause(err))
	default:
		return err
	}
}

func (c *Conn) deliver(m mqtt.Message, handle func(mqtt.Message)) {
	c.handling.Lock()
	defer c.handling.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	handle(m)
	c.handled.bytes.Add(int64(wireSize(m)))
	c.handled.messages.Add(1)
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

// Close hangs up so that the will is sent, and waits for the handler to return.
func (c *Conn) Close() {
	c.fail(net.ErrClosed)
	c.handling.Lock()
	defer c.handling.Unlock()
}

// Disconnect hangs up politely.
func (c *Conn) Disconnect() {
	const patience = time.Second
	if c.ctx.Err() == nil {
		defer time.AfterFunc(patience, func() { c.fail(ErrUnanswered) }).Stop()
		c.socket.out.stopAdmitting()
		c.client.Disconnect(uint(patience.Milliseconds()))
		select {
		case <-c.socket.flushed:
		case <-c.ctx.Done():
		}
	}
	c.Close()
}
