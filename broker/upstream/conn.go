package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// keepAlive also sets how soon the broker sends the will of a waiter whose
// machine has died: after one and a half times as long.
const keepAlive = 10 * time.Second

var (
	errRefused = errors.New("the broker refused a subscription")
	errSilent  = errors.New("the broker left a packet unanswered for limits.stall_timeout")
	errDeaf    = errors.New("a loop-back message did not come back; the broker must let the waiter read and write everything under its prefix, and drop nothing")
)

// A conn is one MQTT connection. It is never made again: its first failure ends ctx.
type conn struct {
	client mqtt.Client
	ctx    context.Context
	fail   context.CancelCauseFunc
	limits func() *limits.Limits
	loop   string // the tree of this connection's loop-back messages
	qos    byte

	handling sync.Mutex // held while a message is handled

	mu       sync.Mutex
	marks    map[string]func()
	lastMark uint64
}

// newConn returns a connection that has yet to connect. It ends with ctx.
func (r *remote) newConn(ctx context.Context, name string, qos byte) *conn {
	c := &conn{limits: r.limits, loop: loopTopic(r.prefix, name), qos: qos, marks: map[string]func(){}}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	return c
}

func (r *remote) options(url, clientID string) *mqtt.ClientOptions {
	return mqtt.NewClientOptions().AddBroker(url).SetClientID(clientID).
		SetUsername(r.upstream.Username).SetPassword(r.upstream.Password).SetTLSConfig(r.upstream.TLS)
}

// connect logs in and subscribes to the loop-back tree. From then on handle gets
// every message, in order, and must acknowledge it. The caller must call close.
func (c *conn) connect(options *mqtt.ClientOptions, handle func(mqtt.Message)) error {
	c.client = mqtt.NewClient(options.
		SetProtocolVersion(4).
		SetAutoReconnect(false).
		SetAutoAckDisabled(true).
		SetKeepAlive(keepAlive).
		SetConnectTimeout(c.limits().ConnectTimeout).
		SetCustomOpenConnectionFn(c.open).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.fail(fmt.Errorf("the connection ended: %w", err)) }).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) {
			c.handling.Lock()
			defer c.handling.Unlock()
			if c.ctx.Err() == nil {
				c.noteMark(m)
				handle(m)
			}
		}))
	err := c.await(c.send(c.client.Connect))
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return errors.New("the broker refused the login; check upstream.username and upstream.password_file")
	} else if err != nil {
		return err
	}
	return c.subscribe(c.loop + "/#")
}

// open dials in place of paho, whose connection could be neither called off nor wrapped.
func (c *conn) open(u *url.URL, o mqtt.ClientOptions) (socket net.Conn, err error) {
	switch dialer := (&net.Dialer{Timeout: o.ConnectTimeout}); {
	case strings.HasPrefix(u.Scheme, "ws"):
		socket, err = mqtt.NewWebsocket(u.String(), o.TLSConfig, o.ConnectTimeout, nil, nil)
	case o.TLSConfig != nil:
		socket, err = (&tls.Dialer{NetDialer: dialer, Config: o.TLSConfig}).DialContext(c.ctx, "tcp", u.Host)
	default:
		socket, err = dialer.DialContext(c.ctx, "tcp", u.Host)
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	return newSieve(socket, func() limits.Bytes { return c.limits().MaxPacketSize }), nil
}

// close hangs up so that the will is sent, and waits for the handler to return.
func (c *conn) close() {
	c.fail(net.ErrClosed)
	c.handling.Lock()
	defer c.handling.Unlock()
	if c.client != nil && c.client.IsConnectionOpen() {
		c.client.Disconnect(0) // paho takes a socket that was closed on this side for a live one
	}
}

// disconnect hangs up politely.
func (c *conn) disconnect() {
	if c.ctx.Err() == nil {
		c.client.Disconnect(uint(time.Second.Milliseconds()))
	}
	c.close()
}

// send hands paho a packet, and returns nil if the connection ends first. paho
// alone would then block for half a minute; hence the goroutine.
func (c *conn) send(packet func() mqtt.Token) mqtt.Token {
	taken := make(chan mqtt.Token, 1)
	go func() { taken <- packet() }()
	select {
	case token := <-taken:
		return token
	case <-c.ctx.Done():
		return nil
	}
}

// await waits for the acknowledgement of what was sent. Any error has ended the connection.
func (c *conn) await(token mqtt.Token) error {
	if token == nil {
		return context.Cause(c.ctx)
	}
	if err := c.until(token.Done(), errSilent); err != nil {
		return err
	}
	if err := token.Error(); err != nil {
		c.fail(err)
		return context.Cause(c.ctx)
	}
	return nil
}

// until waits for done, and ends the connection with late if that takes too long.
func (c *conn) until(done <-chan struct{}, late error) error {
	select {
	case <-done:
		return nil
	default:
	}
	select {
	case <-done:
		return nil
	case <-time.After(c.limits().StallTimeout):
		c.fail(late)
	case <-c.ctx.Done():
	}
	return context.Cause(c.ctx)
}

func (c *conn) startPublish(topic string, qos byte, retain bool, payload []byte) mqtt.Token {
	return c.send(func() mqtt.Token { return c.client.Publish(topic, qos, retain, payload) })
}

func (c *conn) startSubscribe(filters ...string) mqtt.Token {
	qos := make(map[string]byte, len(filters))
	for _, filter := range filters {
		qos[filter] = c.qos
	}
	return c.send(func() mqtt.Token { return c.client.SubscribeMultiple(qos, nil) })
}

func (c *conn) startUnsubscribe(filters ...string) mqtt.Token {
	return c.send(func() mqtt.Token { return c.client.Unsubscribe(filters...) })
}

// granted reads a SUBACK, in which paho does not count a refusal as an error.
func granted(suback mqtt.Token, filter string) bool {
	const failure = 0x80
	return suback.(*mqtt.SubscribeToken).Result()[filter] < failure
}

func (c *conn) subscribe(filters ...string) error {
	token := c.startSubscribe(filters...)
	if err := c.await(token); err != nil {
		return err
	}
	for _, filter := range filters {
		if !granted(token, filter) {
			return fmt.Errorf("%w: %s", errRefused, filter)
		}
	}
	return nil
}

// mark sends a loop-back message. The handler's goroutine calls then when it
// returns, which is after all that the broker had queued for this connection.
// If it does not return, the connection ends.
func (c *conn) mark(topic string, then func()) {
	overdue := time.AfterFunc(c.limits().StallTimeout, func() { c.fail(errDeaf) })
	c.mu.Lock()
	c.lastMark++
	payload := c.loop + " " + strconv.FormatUint(c.lastMark, 10)
	c.marks[payload] = func() { overdue.Stop(); then() }
	c.mu.Unlock()
	c.startPublish(topic, c.qos, false, []byte(payload))
}

func (c *conn) markTopic() string { return c.loop + "/" + markLevel }

func (c *conn) noteMark(m mqtt.Message) {
	if !isMark(m.Topic()) {
		return
	}
	c.mu.Lock()
	then := c.marks[string(m.Payload())]
	delete(c.marks, string(m.Payload()))
	c.mu.Unlock()
	if then != nil {
		then()
	}
}

// roundTrip sends a mark, and waits for it.
func (c *conn) roundTrip(topic string) error {
	back := make(chan struct{})
	c.mark(topic, func() { close(back) })
	return c.until(back, errDeaf)
}
