package bridge

import (
	"context"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// paceEvery is how often a message at QoS 0 waits for the disk, as nothing else
// would keep a flood of them from outrunning it.
const paceEvery = 256

// An inbox holds the messages that are yet to be acknowledged, of which there
// can be no more than MQTT has packet identifiers.
type inbox struct {
	added chan struct{}

	mu       sync.Mutex // held while a message is handled
	arrivals []arrival
	closed   bool
}

type arrival struct {
	stored func() error
	ack    func()
}

func (in *inbox) take() []arrival {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.arrivals
	in.arrivals = nil
	return taken
}

func (in *inbox) len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.arrivals)
}

// close leaves later messages to the far broker, which will send them again.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// receive is paho's handler.
func (l *link) receive(m mqtt.Message) {
	select {
	case <-l.serving:
	case <-l.Context().Done():
		return
	}
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	if l.inbox.closed && m.Qos() > 0 {
		return
	}
	stored := l.publishHere(m)
	if m.Qos() == 0 {
		if stored != nil && l.received.Load()%paceEvery == 0 {
			_ = stored() // the store reports its own failure
		}
		return
	}
	l.inbox.arrivals = append(l.inbox.arrivals, arrival{stored, m.Ack})
	select {
	case l.inbox.added <- struct{}{}:
	default:
	}
}

func (l *link) publishHere(m mqtt.Message) (stored func() error) {
	remote, skipped := mqttconn.Topic(m)
	topic, crosses := l.topics.inward(remote)
	switch {
	case !crosses:
		return nil
	case skipped:
		l.dropped.Add(1)
		l.log.Warn("a bridge dropped a message that is over limits.max_packet_size", "topic", topic)
		return nil
	}
	here := Message{Topic: topic, Payload: m.Payload(), QoS: min(m.Qos(), 1), Retain: m.Retained()}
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
		case <-l.inbox.added:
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
	for _, a := range l.inbox.take() {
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
