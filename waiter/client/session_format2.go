package client

// In a data_dir of format 2, a session's matches are the replies in the queue of an MQTT
// session. Only a reader can tell what is done, so they are read from there, once.

import (
	"cmp"
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An mqttQueue reads such a session to its end, and then deletes it.
type mqttQueue struct {
	name    string
	conn    *mqttconn.Conn
	replies *queue.Queue[mqttconn.Message]
	lastID  string // of the answer that follows all that was queued

	attempts int          // that a match may have; 0 for any number
	failed   *failedMatch // goes out again before any other, since acknowledgements are in order
}

// A failedMatch is one that is to have another attempt.
type failedMatch struct {
	mqttconn.Message
	attempts int
	due      time.Time
}

func (c *Client) mqttQueueID(name string) string {
	return "attesa-session/" + cmp.Or(c.user, "+") + "/" + name
}

// findEarlier opens it, if the worker is a session's and the broker has one.
func (w *Worker) findEarlier(ctx context.Context, of Queue) error {
	c, name := w.client, of.Name
	l, err := c.reachWaiter(ctx)
	if err != nil || of.Worker != name || l.presence.Mode != wire.Embedded {
		return err
	}
	found, err := l.call(ctx, wire.OpClients, fields{"client_id": quote(c.mqttQueueID(name))})
	if err != nil || !hasElements(found, "clients") {
		return err
	}
	options := l.connectionOptions(name)
	options.ClientID = c.mqttQueueID(name)
	options.Persistent = true
	options.Will = nil
	q := &mqttQueue{
		name: name, lastID: newName(), attempts: of.Attempts,
		conn: mqttconn.New(c.ctx, options), replies: queue.New[mqttconn.Message](c.backlog),
	}
	last := cancelRequest(l.replyTo, q.lastID)
	last["reply_to"] = quote(c.prefix.ReplyTopicForID(c.user, name))
	err = q.conn.Connect(func(m mqttconn.Message) { q.replies.Add(q.conn.Context(), m, len(m.Payload)) })
	if err == nil {
		err = l.publish(ctx, l.cancelTopic(), last.encode(), false)
	}
	if err != nil {
		q.conn.Close()
		return interrupted("cannot read the session's stored matches: %v", err)
	}
	w.earlier = q
	return nil
}

// nextEarlier ends in errGap, since nothing collected between that follow and the queue.
func (w *Worker) nextEarlier(ctx context.Context) (*Job, error) {
	q := w.earlier
	reading, release := within(ctx, q.conn.Context())
	defer release()
	if q.failed != nil {
		return w.retryEarlier(ctx)
	}
	for {
		m, ok := q.replies.Take(reading)
		switch {
		case !ok && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case q.conn.Err() != nil:
			return nil, errTakenOver
		case member(m.Payload, "id").Content() == q.lastID:
			q.conn.Disconnect()
			w.earlier = nil
			return nil, cmp.Or(w.client.forgetMQTTQueue(context.WithoutCancel(ctx), q.name), errGap)
		case statusOf(m.Payload) == wire.Matched:
			return q.asJob(w.client, m, 1)
		}
		m.Ack()
	}
}

// retryEarlier returns the match that has failed, after its pause.
func (w *Worker) retryEarlier(ctx context.Context) (*Job, error) {
	q := w.earlier
	var timeout <-chan time.Time
	if !w.deadline.IsZero() {
		timeout = time.After(time.Until(w.deadline))
	}
	select {
	case <-time.After(time.Until(q.failed.due)):
	case <-timeout:
		return nil, ErrTimeout
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-q.conn.Context().Done():
		return nil, errTakenOver
	}
	failed := q.failed
	q.failed = nil
	return q.asJob(w.client, failed.Message, failed.attempts+1)
}

// pauseAfter is the pause that a queue makes after so many attempts.
func pauseAfter(attempts int) time.Duration {
	return min(time.Second<<min(attempts-1, 10), 5*time.Minute)
}

// asJob gives a match a hold without a fence, which an acknowledgement releases.
func (q *mqttQueue) asJob(c *Client, m mqttconn.Message, attempt int) (*Job, error) {
	h := &Hold{ack: func(failed bool) error {
		switch {
		case q.conn.Err() != nil:
			return errTakenOver
		case failed && attempt != q.attempts:
			q.failed = &failedMatch{m, attempt, time.Now().Add(pauseAfter(attempt))}
		default:
			m.Ack()
		}
		return nil
	}}
	h.ctx, h.end = context.WithCancelCause(c.ctx)
	h.expires.Store(new(time.Now()))
	reply, err := decodeReply(m.Payload)
	return &Job{Hold: h, Reply: reply, Attempt: attempt}, err
}

func (c *Client) forgetMQTTQueue(ctx context.Context, name string) error {
	l, err := c.reachWaiter(ctx)
	if err == nil && l.presence.Mode == wire.Embedded {
		_, err = c.Disconnect(ctx, DisconnectRequest{ClientID: c.mqttQueueID(name), User: c.user, Forget: true})
	}
	return err
}
