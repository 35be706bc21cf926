package upstream

import (
	"context"
	"errors"
	"fmt"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A conn is a connection that can send messages to itself.
type conn struct {
	*mqttconn.Conn
	owner *remote
	loop  string // the tree of its loop-back messages
	qos   byte
	marks marks
}

// newConn returns a connection that has yet to connect. It ends with ctx.
func (r *remote) newConn(ctx context.Context, name string, qos byte) *conn {
	return &conn{
		Conn: mqttconn.New(ctx, r.limits), owner: r, loop: loopTopic(r.prefix, name), qos: qos,
		marks: marks{unsent: newSignal(), added: newSignal()},
	}
}

func (r *remote) options(url, clientID string) *mqtt.ClientOptions {
	return mqtt.NewClientOptions().AddBroker(url).SetClientID(clientID).SetProtocolVersion(4).
		SetUsername(r.upstream.Username).SetPassword(r.upstream.Password).SetTLSConfig(r.upstream.TLS)
}

// connect logs in and subscribes to the loop-back tree. From then on handle gets
// every message, in order, and must acknowledge it and pass it to noteMark. The
// caller must call Close or Disconnect.
func (c *conn) connect(options *mqtt.ClientOptions, handle func(mqtt.Message)) error {
	if err := c.Connect(options, handle); errors.Is(err, mqttconn.ErrLogin) {
		return errors.New("the broker refused the login; check upstream.username and upstream.password_file")
	} else if err != nil {
		return err
	}
	go c.sendMarks()
	go c.superviseMarks()
	return c.subscribe(c.loop + "/#")
}

// sideOptions are those of a second connection, which takes over nobody's client id.
func (r *remote) sideOptions(url string) *mqtt.ClientOptions {
	return r.options(url, r.upstream.ClientID+"-"+newName())
}

// connectAside is connect for a second connection. handle need not note marks.
func (c *conn) connectAside(url string, handle func(mqtt.Message)) error {
	return c.connect(c.owner.sideOptions(url), func(m mqtt.Message) {
		handle(m)
		c.noteMark(m)
	})
}

// subscribe requires that every filter is granted.
func (c *conn) subscribe(filters ...string) error {
	suback := c.Subscribe(c.qos, filters...)
	if err := c.Await(suback); err != nil {
		return err
	}
	if filter := refused(suback, filters); filter != "" {
		return fmt.Errorf("the broker refused a subscription: %s", filter)
	}
	return nil
}

// refused returns a filter that was not granted, or "".
func refused(suback mqtt.Token, filters []string) string {
	for _, filter := range filters {
		if !mqttconn.Granted(suback, filter) {
			return filter
		}
	}
	return ""
}
