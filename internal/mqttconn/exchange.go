package mqttconn

import (
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// Publish sends a message, after all that was sent before. It waits while the
// link is behind, but not for the acknowledgement, which [Conn.Await] does.
func (c *Conn) Publish(topic string, qos byte, retain bool, payload []byte) mqtt.Token {
	return c.socket.out.admit(func() mqtt.Token { return c.client.Publish(topic, qos, retain, payload) })
}

// Subscribe is like Publish. [Granted] reads the answer.
func (c *Conn) Subscribe(qos byte, filters ...string) mqtt.Token {
	wanted := make(map[string]byte, len(filters))
	for _, filter := range filters {
		wanted[filter] = qos
	}
	return c.socket.out.admit(func() mqtt.Token { return c.client.SubscribeMultiple(wanted, nil) })
}

// Unsubscribe is like Publish.
func (c *Conn) Unsubscribe(filters ...string) mqtt.Token {
	return c.socket.out.admit(func() mqtt.Token { return c.client.Unsubscribe(filters...) })
}

// Granted reads a SUBACK, in which paho does not count a refusal as an error.
func Granted(suback mqtt.Token, filter string) bool {
	const failure = 0x80
	return suback.(*mqtt.SubscribeToken).Result()[filter] < failure
}

// Await waits for the acknowledgement of what was sent. Any error has ended the connection.
func (c *Conn) Await(token mqtt.Token) error {
	if token == nil { // it was never sent, because the connection is ending
		<-c.ctx.Done()
		return c.Err()
	}
	if err := c.Until(token.Done(), ErrUnanswered); err != nil {
		return err
	}
	if err := token.Error(); err != nil {
		c.fail(ErrHungUp)
		return c.Err()
	}
	return nil
}

// Until waits for done. It ends the connection with late once limits.stall_timeout
// has passed in which no slow transfer accounts for the delay.
func (c *Conn) Until(done <-chan struct{}, late error) error {
	for !isClosed(done) {
		pieces := c.socket.in.pieces.Load()
		select {
		case <-done:
		case <-time.After(c.limits().StallTimeout):
			if c.socket.in.pieces.Load() == pieces && !c.socket.pings.excused() {
				c.fail(late)
			}
		case <-c.ctx.Done():
			return c.Err()
		}
	}
	return nil
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Sync returns once the broker has read all that was sent, acknowledgements too,
// and the handler has had what the broker wrote until then. It makes its round trip
// by leaving unused, a filter that is not held. Calls must not overlap.
func (c *Conn) Sync(unused string) error {
	if err := c.Await(c.Unsubscribe(unused)); err != nil {
		return err
	}
	for arrived := c.Arrived().Messages; c.handled.messages.Load() < arrived; {
		select {
		case <-c.progress:
		case <-c.ctx.Done():
			return c.Err()
		}
	}
	return nil
}

// A Position is how much of the broker's messages lies before some point.
type Position struct{ Messages, Bytes int64 }

// Since returns what lies between an earlier position and p.
func (p Position) Since(earlier Position) Position {
	return Position{p.Messages - earlier.Messages, p.Bytes - earlier.Bytes}
}

// Arrived returns how much has come off the network, handled or not.
func (c *Conn) Arrived() Position { return c.socket.in.position() }

// Handled returns how much the handler has dealt with.
func (c *Conn) Handled() Position {
	return Position{c.handled.messages.Load(), c.handled.bytes.Load()}
}

// Lag returns how long the oldest unanswered ping has been out.
func (c *Conn) Lag() time.Duration { return c.socket.pings.lag() }

// IsMoving reports whether bytes are arriving, or a large packet may be on its way out.
func (c *Conn) IsMoving() bool { return !c.socket.silent.Load() }

// IsLocal reports whether the broker is reached over loopback.
func (c *Conn) IsLocal() bool { return c.socket.local }
