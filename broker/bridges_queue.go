package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
)

var errQueueEnded = errors.New("the bridge's queue cannot be read")

// A bridgeQueue reads a bridge's session as any client would, without a socket.
type bridgeQueue struct {
	conn   *session.Connection
	woken  chan struct{}
	ended  chan struct{}
	unread []byte

	receiving sync.Mutex
}

func newBridgeQueue(s *session.Session) *bridgeQueue {
	q := &bridgeQueue{woken: make(chan struct{}, 1), ended: make(chan struct{})}
	q.conn = s.Attach(q)
	return q
}

func (q *bridgeQueue) Wake() {
	select {
	case q.woken <- struct{}{}:
	default:
	}
}

func (q *bridgeQueue) End()                      { close(q.ended) }
func (q *bridgeQueue) SetPatience(time.Duration) {}
func (q *bridgeQueue) Idle() time.Duration       { return 0 }

func (q *bridgeQueue) Next(ctx context.Context) (bridge.Message, func(), error) {
	for {
		if header, size, _ := codec.Frame(q.unread); size > 0 && size <= len(q.unread) {
			packet := bytes.Clone(q.unread[:size])
			q.unread = q.unread[size:]
			return q.decode(packet, header)
		}
		if more := q.conn.Take(); more != nil {
			q.unread = append(q.unread, more...)
			continue
		}
		select {
		case <-q.woken:
		case <-q.ended:
			return bridge.Message{}, nil, errQueueEnded
		case <-ctx.Done():
			return bridge.Message{}, nil, ctx.Err()
		}
	}
}

func (q *bridgeQueue) decode(packet []byte, header int) (bridge.Message, func(), error) {
	var pk packets.Packet
	err := codec.Decode(&pk, 4, packet, header)
	m, id := bridge.Message{Topic: pk.TopicName, Payload: pk.Payload, QoS: pk.FixedHeader.Qos, Retain: pk.FixedHeader.Retain}, pk.PacketID
	return m, func() {
		if m.QoS > 0 {
			q.receiving.Lock()
			defer q.receiving.Unlock()
			q.conn.Receive(time.Now(), codec.Peer{Version: 4}.AppendAck(nil, packets.Puback, id, packets.CodeSuccess))
		}
	}, err
}

func (q *bridgeQueue) Close() {
	q.receiving.Lock()
	defer q.receiving.Unlock()
	q.conn.Closed(io.EOF)
}
