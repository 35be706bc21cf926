package mqttconn

import "time"

// Sync returns once the broker has read all that was sent, acknowledgements too,
// and the handler has had what the broker wrote until then. It makes its round trip
// by leaving unused, a filter that is not held. Calls must not overlap.
func (c *Conn) Sync(unused string) error {
	if err := c.Await(c.Unsubscribe(unused)); err != nil {
		return err
	}
	for arrived := c.Arrived().Messages; c.handled.messages.Load() < arrived; {
		if !c.progress.Await(c.ctx) {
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

// AtQoS0 counts the messages that were sent at QoS 0, and those of them that the
// broker is known to have read, because it has answered something that followed.
func (c *Conn) AtQoS0() (sent, confirmed int64) {
	pings := &c.socket.pings
	pings.mu.Lock()
	defer pings.mu.Unlock()
	return c.socket.out.atQoS0.Load(), pings.confirmed
}

// Lag returns how long the oldest unanswered ping has been out.
func (c *Conn) Lag() time.Duration { return c.socket.pings.lag() }

// IsMoving reports whether bytes are arriving, or a large packet may be on its way out.
func (c *Conn) IsMoving() bool { return !c.socket.silent.Load() }

// IsLocal reports whether the broker is reached over loopback.
func (c *Conn) IsLocal() bool { return c.socket.local }
