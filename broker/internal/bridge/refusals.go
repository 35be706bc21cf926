package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// MQTT 3.1.1 has one way to refuse a publish, which is to hang up. A message is
// taken for refused once that has happened maxHangUps times, each within
// refusalTime of its being sent alone, on a connection that had just answered.
const (
	maxHangUps  = 3
	refusalTime = 2 * time.Second
)

// refusals keeps one message that the far broker will never take from blocking the rest.
type refusals struct {
	suspects    int    // messages that were on their way at a hang-up
	hangUps     int    // on the first of them
	blamed      string // its topic, if the last connection ended on it
	lastDropped string // its topic, if no message has been taken since
}

func mayBeRefusal(err error, sent time.Time) bool {
	return errors.Is(err, mqttconn.ErrHungUp) && time.Since(sent) < refusalTime
}

// givesUp reports whether to drop the first suspect. A broker that refuses a
// second topic as well may be refusing everything for now, and keeps the queue waiting.
func (r *refusals) givesUp(topic string) bool {
	return r.hangUps >= maxHangUps && (r.lastDropped == "" || r.lastDropped == topic)
}

// sendSuspects sends them one at a time.
func (l *link) sendSuspects(active context.Context, queue Queue) error {
	answered := false // since the last message was sent
	for r := &l.refusals; r.suspects > 0; r.suspects-- {
		m, ack, err := l.next(active, queue)
		if err != nil {
			return err
		}
		if r.givesUp(m.Topic) {
			r.hangUps, r.lastDropped = 0, m.Topic
			l.dropped.Add(1)
			l.log.Error("a bridge dropped a message, because the far broker hangs up on it each time; "+
				"check its ACL and size limit", "topic", m.Topic, "bytes", len(m.Payload))
			ack()
			continue
		}
		if !answered {
			if err := l.Await(l.Unsubscribe(l.topics.unused())); err != nil {
				return err
			}
		}
		sent, d := time.Now(), l.depart(m, ack)
		if err := l.settle(d); err != nil {
			if mayBeRefusal(err, sent) {
				r.hangUps++
				r.blamed = m.Topic
			}
			return err
		}
		answered = d.qos > 0
	}
	return nil
}

// explain names the message on which a connection ended, if there is one.
func (r *refusals) explain(err error) error {
	topic := r.blamed
	r.blamed = ""
	if topic == "" {
		return err
	}
	return fmt.Errorf("the far broker hung up on a message on %q: %w", topic, err)
}
