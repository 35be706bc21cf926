package broker

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

var errQueueEnded = errors.New("the bridge's queue cannot be read")

// A bridgeQueue reads a bridge's session, and stands in for that session's socket.
type bridgeQueue struct {
	box    *outbox.Outbox
	conn   *session.Connection
	woken  queue.Signal
	ended  chan struct{}
	unread []outbox.Message
}

func newBridgeQueue(s *session.Session) *bridgeQueue {
	q := &bridgeQueue{box: &s.Outbox, woken: queue.NewSignal(), ended: make(chan struct{})}
	q.conn = s.Attach(q)
	return q
}

func (q *bridgeQueue) Wake()                     { q.woken.Raise() }
func (q *bridgeQueue) End()                      { close(q.ended) }
func (q *bridgeQueue) SetPatience(time.Duration) {}
func (q *bridgeQueue) Idle() time.Duration       { return 0 }

func (q *bridgeQueue) Remove(id uint16)   { q.box.Acknowledged(packets.Puback, id) }
func (q *bridgeQueue) SetAside(id uint16) { q.box.SetAside(id) }
func (q *bridgeQueue) NearlyFull() bool   { return q.box.NearlyFull() }

func (q *bridgeQueue) Next(ctx context.Context) (bridge.Queued, error) {
	if err := q.fill(ctx); err != nil {
		return bridge.Queued{}, err
	}
	m := q.unread[0]
	q.unread[0] = outbox.Message{}
	q.unread = q.unread[1:]
	void := func() bool { return q.box.Void(m.Message) }
	return bridge.Queued{ID: m.ID, Duplicate: m.Duplicate, Void: void, Message: bridge.Message{
		Topic:      m.Class.Topic(),
		Payload:    m.Payload.Bytes(),
		Properties: m.Properties,
		Expires:    m.Expires,
		QoS:        m.Envelope.QoS,
		Retain:     m.Envelope.Retain,
	}}, nil
}

// fill waits until there is an unread message.
func (q *bridgeQueue) fill(ctx context.Context) error {
	for len(q.unread) == 0 {
		q.unread = q.conn.TakeMessages()
		if len(q.unread) > 0 {
			break
		}
		select {
		case <-q.woken:
		case <-q.ended:
			return errQueueEnded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (q *bridgeQueue) Close() { q.conn.Closed(io.EOF) }
