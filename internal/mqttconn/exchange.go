package mqttconn

import (
	"cmp"
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// A Sender sends packets on a connection, and awaits their answers.
type Sender struct {
	conn   *Conn
	caller context.Context
}

// Within returns a sender that also stops waiting when ctx ends. That leaves the
// connection as it is.
func (c *Conn) Within(ctx context.Context) Sender { return Sender{c, ctx} }

// A Pending is a packet that may not have been answered yet. The zero value is one
// that was never sent.
type Pending struct {
	answer  answer
	refused func() []string

	roundTrip bool  // its answer comes from the broker
	behind    int64 // how many messages were sent at QoS 0 before it
}

type answer interface {
	Done() <-chan struct{}
	Error() error
}

// Refused returns the filters of a subscription that the broker did not grant.
// [Sender.Await] must have returned nil for it.
func (p Pending) Refused() []string { return p.refused() }

// Refusal returns why a message was refused, which only MQTT 5 can say, or nil.
// Before [Sender.Await] it knows of one that was not even sent, as too large.
func (p Pending) Refusal() error {
	if r, ok := p.answer.(*reply); ok && queue.IsClosed(r.done) && len(r.codes) > 0 && r.codes[0] >= firstFailure {
		return Refusal{r.codes[0], r.reason}
	}
	return nil
}

// WasNotHeld reports whether the broker has said, as only MQTT 5 can, that the
// session did not have the filter that was left. [Sender.Await] must have returned nil.
func (p Pending) WasNotHeld() bool {
	const noSubscriptionExisted = 0x11
	r, ok := p.answer.(*reply)
	return ok && len(r.codes) > 0 && r.codes[0] == noSubscriptionExisted
}

// Publish sends a message, after all that was sent before. It waits while the
// link is behind, but not for the acknowledgement, which [Sender.Await] does.
// The payload must not change afterwards.
func (s Sender) Publish(topic string, qos byte, retain bool, payload []byte) Pending {
	return s.send(func() Pending { return s.conn.protocol.publish(topic, qos, retain, payload) })
}

// Send is Publish for a message of QoS 0 or 1 that may be sent again on another
// connection: the same ID gives it the same packet id there. The caller keeps to the
// [Terms], and awaits what it gave to Publish first.
func (s Sender) Send(m Message) Pending {
	m.Duplicate = m.Duplicate && m.QoS > 0
	return s.send(func() Pending { return s.conn.protocol.send(m) })
}

// Subscribe is like Publish. [Pending.Refused] reads the answer.
func (s Sender) Subscribe(qos byte, filters ...string) Pending {
	return s.SubscribeWith(Subscription{QoS: qos}, filters...)
}

// SubscribeWith is Subscribe with the options of MQTT 5, which 3.1.1 leaves out.
func (s Sender) SubscribeWith(options Subscription, filters ...string) Pending {
	return s.send(func() Pending { return s.conn.protocol.subscribe(options, filters) })
}

// Unsubscribe is like Publish.
func (s Sender) Unsubscribe(filters ...string) Pending {
	return s.send(func() Pending { return s.conn.protocol.unsubscribe(filters) })
}

func (s Sender) send(packet func() Pending) Pending {
	out := s.conn.socket.out
	if !out.admit(s.caller) {
		return Pending{}
	}
	defer out.leave()
	behind := out.atQoS0.Load()
	p := packet()
	p.behind = behind
	return p
}

// Await waits for the acknowledgement of what was sent. Any error has ended the
// connection, or the sender's context.
func (s Sender) Await(p Pending) error {
	if p.answer == nil { // one of the two is ending
		select {
		case <-s.conn.ctx.Done():
		case <-s.caller.Done():
		}
		return s.cause()
	}
	if err := s.Until(p.answer.Done(), ErrUnanswered); err != nil {
		return err
	}
	if err := p.answer.Error(); err != nil {
		s.conn.fail(HangUpError{err})
		return s.conn.Err()
	}
	if p.roundTrip {
		s.conn.socket.pings.confirm(p.behind)
	}
	return nil
}

// Until waits for done. It ends the connection with late once limits.stall_timeout
// has passed in which no slow transfer accounts for the delay.
func (s Sender) Until(done <-chan struct{}, late error) error {
	c := s.conn
	for !queue.IsClosed(done) {
		if err := s.cause(); err != nil {
			return err
		}
		pieces := c.socket.in.pieces.Load()
		select {
		case <-done:
		case <-time.After(c.limits().StallTimeout):
			if c.socket.in.pieces.Load() == pieces && !c.socket.pings.excused() {
				c.fail(late)
			}
		case <-c.ctx.Done():
		case <-s.caller.Done():
		}
	}
	return nil
}

// cause returns why the sender may wait no longer, or nil.
func (s Sender) cause() error { return cmp.Or(context.Cause(s.caller), s.conn.Err()) }
