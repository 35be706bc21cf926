package mqttconn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

// A Conn is safe for concurrent use once Connect has been called. As a [Sender] it
// waits for as long as the connection lasts.
type Conn struct {
	Sender
	options  Options
	ctx      context.Context
	fail     context.CancelCauseFunc
	protocol protocol
	socket   *socket
	replies  replies

	handling sync.Mutex // held while a message is handled
	handled  struct{ messages, bytes atomic.Int64 }
	progress queue.Signal // the handler has returned
}

// A protocol is one version of MQTT, spoken on a connection's socket.
type protocol interface {
	connect() answer
	// explainRefusal turns the error of connect's answer into one of this package's.
	explainRefusal(err error) error
	terms() Terms
	publish(topic string, qos byte, retain bool, payload []byte) Pending
	send(m Message) Pending
	subscribe(s Subscription, filters []string) Pending
	unsubscribe(filters []string) Pending
	disconnect(patience time.Duration)
}

// New returns a connection that has yet to connect. It ends with ctx.
func New(ctx context.Context, o Options) *Conn {
	o.Timing = cmp.Or(o.Timing, defaultTiming)
	c := &Conn{options: o, progress: queue.NewSignal()}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	c.Sender = c.Within(context.Background())
	c.socket = newSocket(c)
	return c
}

func (c *Conn) limits() *limits.Limits { return c.options.Limits() }

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Fail ends the connection, unless it has ended already.
func (c *Conn) Fail(why error) { c.fail(why) }

// Connect logs in. From then on handle gets every message, in order, and must
// acknowledge it. The caller must call Close or Disconnect, also after an error.
func (c *Conn) Connect(handle func(Message)) error {
	deliver := func(m Message) { c.deliver(m, handle) }
	if c.options.MQTT5 {
		c.protocol = &mqtt5{conn: c, handle: deliver}
	} else {
		c.protocol = newMQTT311(c, deliver)
	}
	connack := c.protocol.connect()
	select {
	case <-connack.Done():
		if err := connack.Error(); err != nil {
			c.fail(c.protocol.explainRefusal(err))
		}
	case <-time.After(c.limits().ConnectTimeout):
		c.fail(errors.New("the broker did not answer within limits.connect_timeout"))
	case <-c.ctx.Done():
	}
	return c.Err()
}

// Terms returns what the broker allows. Connect must have returned nil.
func (c *Conn) Terms() Terms { return c.protocol.terms() }

func (c *Conn) deliver(m Message, handle func(Message)) {
	c.handling.Lock()
	defer c.handling.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	handle(m)
	c.handled.bytes.Add(int64(m.size))
	c.handled.messages.Add(1)
	c.progress.Raise()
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
		c.protocol.disconnect(patience)
		select {
		case <-c.socket.flushed:
		case <-c.ctx.Done():
		}
	}
	c.Close()
}
