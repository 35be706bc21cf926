package upstream

import (
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// packetOverhead is room for MQTT's header, and for what NATS counts beside it.
const packetOverhead = 64

// room returns how much payload fits in a packet. A broker hangs up on more than
// it allows, and counts the topic up to twice.
func (r *remote) room(topic string) int {
	return max(1, int(r.limits().MaxPacketSize)-2*len(topic)-packetOverhead)
}

func (r *remote) Send(to link.Address, reply *wire.Reply, _ *link.Receipt) link.SendResult {
	room := r.room(to.Topic)
	if to.MaxReply > 0 {
		room = min(room, to.MaxReply)
	}
	return r.queue(letter{
		topic:   to.Topic,
		payload: reply.Encode(nil, room),
		user:    to.User,
		sources: to.Sources(nil, reply),
		after:   r.term.writeBefore(reply.Status),
	})
}

// CannotStore has no objection: sessions are the other broker's business.
func (r *remote) CannotStore([]class.Class) error { return nil }

func (r *remote) Publish(copies []link.Copy, _ *link.Receipt) {
	for _, c := range copies {
		topic := c.Class.Topic()
		if c.Payload.Len() > r.room(topic) {
			r.stats.Drops[stats.TooLarge].Add(1)
			r.log.Warn("dropped a message's copy that is over limits.max_packet_size", "topic", topic)
			continue
		}
		next := letter{topic: topic, payload: c.Payload}
		if len(c.Holding) > 0 {
			next.command = &command{holding: c.Holding}
		}
		r.queue(next)
	}
}

// Flush has nothing to do: whatever is queued is on its way.
func (r *remote) Flush() {}

var errUnreachable = wire.Errorf(wire.Limit, "the waiter has no connection to the upstream broker; try again")

// PublishPlain returns at the broker's PUBACK. Waits see the message when it
// comes back, as they do a device's.
func (r *remote) PublishPlain(user, topic string, payload []byte, retain bool) (matched int, err *wire.Error) {
	return -1, r.publishPlain(user, topic, payload, retain)
}

func (r *remote) publishPlain(user, topic string, payload []byte, retain bool) *wire.Error {
	c, err := class.FromTopic(topic)
	s := r.online.Load()
	switch {
	case err != nil:
		return wire.Errorf(wire.BadRequest, "%v", err)
	case !r.prefix.IsMessage(topic):
		return wire.Errorf(wire.BadRequest, `topic %q: what is under "%s" or "$" is no message`, topic, r.prefix)
	case !r.waiter.Settings().Access.Rights(user).MayPublish(c):
		return wire.Errorf(wire.NotAuthorized, "this user may not publish on %q", topic)
	case len(payload) > r.room(topic):
		return wire.Errorf(wire.Limit, "the publish is over limits.max_packet_size (%s)", r.limits().MaxPacketSize)
	case s == nil:
		return errUnreachable
	case s.Refuses(topic):
		return s.ErrTopic("topic", topic)
	case s.Await(s.Conn.Publish(topic, 1, retain, payload)) != nil:
		return wire.Errorf(link.Unconfirmed,
			"the connection to the upstream broker ended before it acknowledged the publish, which may have been sent")
	default:
		return nil
	}
}
