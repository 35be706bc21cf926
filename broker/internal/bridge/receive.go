package bridge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// paceEvery is how often a message at QoS 0 waits for the disk, as nothing else
// would keep a flood of them from outrunning it.
const paceEvery = 256

// maxUnacknowledged is how many packet identifiers MQTT has.
const maxUnacknowledged = math.MaxUint16

var errTooManyUnacknowledged = errors.New("the far broker has sent more unacknowledged messages than MQTT allows")

// An inbox holds the messages that are yet to be acknowledged.
type inbox struct {
	arrivals *queue.Queue[arrival]

	mu     sync.Mutex // held while a message is handled
	closed bool
}

type arrival struct {
	stored func() error
	ack    func()
}

// close leaves later messages to the far broker, which will send them again.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// receive is the connection's handler.
func (l *link) receive(m mqttconn.Message) {
	select {
	case <-l.serving:
	case <-l.Context().Done():
		return
	}
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	if l.inbox.closed && m.QoS > 0 {
		return
	}
	stored := l.publishHere(m)
	if m.QoS == 0 {
		if stored != nil && l.received.Load()%paceEvery == 0 {
			_ = stored() // the store reports its own failure
		}
		return
	}
	if !l.inbox.arrivals.TryAdd(arrival{stored, m.Ack}, 1) {
		l.Fail(errTooManyUnacknowledged)
	}
}

func (l *link) publishHere(m mqttconn.Message) (stored func() error) {
	topic, crosses := l.topics.inward(m.Topic)
	switch {
	case !crosses:
		return nil
	case m.Skipped:
		l.dropped.Add(1)
		l.log.Warn("a bridge dropped a message that is over limits.max_packet_size", "topic", topic)
		return nil
	}
	here := Message{Topic: topic, Payload: m.Payload, QoS: min(m.QoS, 1), Retain: m.Retain}
	verdict := l.replay.judge(here)
	if verdict == returned {
		return nil
	}
	l.received.Add(1)
	return l.local.Publish(here, verdict == replayed)
}

// acknowledge subscribes, and then answers the far broker until active ends.
func (l *link) acknowledge(active context.Context) error {
	if err := l.subscribe(active); err != nil {
		return err
	}
	l.setState(nil)
	l.log.Info("a bridge is connected", "url", l.config.URL, "as_bridge", !l.plain)
	return l.acknowledgeUntil(active, nil, nil)
}

// acknowledgeUntil returns nil once done is closed or timeout fires. Either may be nil.
func (l *link) acknowledgeUntil(active context.Context, done <-chan struct{}, timeout <-chan time.Time) error {
	for {
		if err := l.flushAcknowledgements(); err != nil {
			return err
		}
		select {
		case <-l.inbox.arrivals.Added():
		case <-done:
			return nil
		case <-timeout:
			return nil
		case <-active.Done():
			return active.Err()
		}
	}
}

// flushAcknowledgements acknowledges what has come, each message once it is safe here.
func (l *link) flushAcknowledgements() error {
	for _, a := range l.inbox.arrivals.TakeAll() {
		if a.stored != nil {
			if err := a.stored(); err != nil {
				l.Fail(fmt.Errorf("a message could not be stored, and is left to the far broker: %w", err))
				return l.Err()
			}
		}
		a.ack()
	}
	return nil
}
