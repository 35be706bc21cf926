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
	"github.com/attesa-mqtt/attesa/waiter/class"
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
	id     uint16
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
	if m.QoS > 0 && l.mqtt5 {
		l.noteOverflow(m.ID)
	}
	stored := l.publishHere(&m)
	if m.QoS == 0 {
		if stored != nil && l.received.Load()%paceEvery == 0 {
			_ = stored() // the store reports its own failure
		}
		return
	}
	if !l.inbox.arrivals.TryAdd(arrival{m.ID, stored, m.Ack}, 1) {
		l.Fail(errTooManyUnacknowledged)
	}
}

func (l *link) publishHere(m *mqttconn.Message) (stored func() error) {
	topic, crosses := l.topics.inward(m.Topic)
	kind, wanted := l.labels.judge(m)
	recognised, arrival := l.recognise(m)
	switch {
	case !crosses || !wanted || recognised == repeated:
		return nil
	case m.Skipped:
		l.dropped.Add(1)
		l.log.Warn("a bridge dropped a message that is over limits.max_packet_size", "topic", topic)
		return nil
	}
	here := Message{Topic: topic, Payload: m.Payload, Properties: m.Properties, QoS: min(m.QoS, 1), Retain: m.Retain}
	here.Arrival = arrival
	here.MayRepeat = recognised == maybeRepeated && kind != Replayed
	if here.MayRepeat {
		l.reportGap(topic)
	}
	if m.Expiry > 0 {
		here.Expires = time.Now().Add(time.Duration(m.Expiry) * time.Second)
	}
	if kind == Replayed {
		here.QoS = 1 // its own is not known, and a stored session here should get the change
		l.replayed.Store(true)
	}
	l.received.Add(1)
	return l.local.Publish(here, kind)
}

func (l *link) recognise(m *mqttconn.Message) (_ recognition, arrival []byte) {
	if m.QoS == 0 {
		return fresh, nil
	}
	recognised, arrival := l.repeats.note(m)
	if arrival == nil {
		l.local.ForgetArrivals()
	}
	return recognised, arrival
}

// reportGap says the gap to the waits that a possible repeat is kept from, since it may be news after all.
func (l *link) reportGap(topic string) {
	exact, err := class.FromTopicFilter(topic)
	if err != nil || l.gapTold[topic] {
		return
	}
	if len(l.gapTold) < rememberedArrivals {
		l.gapTold[topic] = true
	}
	l.local.Missed([]class.Filter{exact}, "the far broker sent one again that may be from before this service started")
}

// flushAcknowledgements acknowledges what has come, each message once it is safe here.
func (l *link) flushAcknowledgements() (failure error) {
	for _, a := range l.inbox.arrivals.TakeAll() {
		if a.stored != nil {
			if err := a.stored(); err != nil {
				l.repeats.forget(a.id)
				l.Fail(fmt.Errorf("a message could not be stored, and is left to the far broker: %w", err))
				failure = l.Err()
			}
		}
		if l.Err() == nil {
			a.ack()
		}
	}
	return failure
}

// drain returns once the far session's queue has been empty. A broker sends as many
// messages as its window allows, so that is when a round of acknowledgements brings
// none, or fewer than the round before, or when more come without any.
func (l *link) drain(active context.Context) error {
	for before := 0; active.Err() == nil; {
		if err := l.flushAcknowledgements(); err != nil {
			return err
		}
		if err := l.Sync(l.topics.unused()); err != nil {
			return err
		}
		came := l.inbox.arrivals.Len()
		if came == 0 || came < before {
			return nil
		}
		if came == before {
			if err := l.Sync(l.topics.unused()); err != nil || l.inbox.arrivals.Len() > came {
				return err
			}
		}
		before = came
	}
	return active.Err()
}
