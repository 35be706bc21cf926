package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A conn is a connection that can send messages to itself.
type conn struct {
	*mqttconn.Conn
	loop  string // the tree of its loop-back messages
	qos   byte
	marks marks
}

// newConn returns a connection that has yet to connect. It ends with ctx.
func (r *remote) newConn(ctx context.Context, name string, qos byte, o mqttconn.Options) *conn {
	return &conn{
		Conn: mqttconn.New(ctx, o), loop: loopTopic(r.prefix, name), qos: qos,
		marks: marks{unsent: newSignal(), added: newSignal()},
	}
}

func (r *remote) options(url, clientID string) mqttconn.Options {
	return mqttconn.Options{
		URL:      url,
		TLS:      r.upstream.TLS,
		ClientID: clientID,
		Username: r.upstream.Username,
		Password: r.upstream.Password,
		Limits:   r.limits,
	}
}

// sideOptions are those of a second connection, which takes over nobody's client id.
func (r *remote) sideOptions(url string) mqttconn.Options {
	return r.options(url, r.upstream.ClientID+"-"+newName())
}

// connect logs in and subscribes to the loop-back tree. From then on handle gets
// every message, in order, and must acknowledge it and pass it to noteMark. The
// caller must call Close or Disconnect.
func (c *conn) connect(handle func(mqttconn.Message)) error {
	if err := c.Connect(handle); errors.Is(err, mqttconn.ErrLogin) {
		return errors.New("the broker refused the login; check upstream.username and upstream.password_file")
	} else if err != nil {
		return err
	}
	go c.sendMarks()
	go c.superviseMarks()
	return c.subscribe(c.loop + "/#")
}

// connectAside is connect for a second connection. handle need not note marks.
func (c *conn) connectAside(handle func(mqttconn.Message)) error {
	return c.connect(func(m mqttconn.Message) {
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
	if refused := suback.Refused(); len(refused) > 0 {
		return fmt.Errorf("the broker refused a subscription: %s", refused[0])
	}
	return nil
}
