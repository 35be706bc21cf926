package bridge

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// stopTimeout is how long a bridge that stops waits for acknowledgements.
const stopTimeout = 2 * time.Second

// A link is a bridge's time on one connection.
type link struct {
	*Bridge
	*mqttconn.Conn
	mqtt5    bool
	serving  chan struct{} // closed once messages may be handled
	inbox    inbox
	labels   labels
	ids      idRun
	gapTold  map[string]bool // topics whose waits have been told of a possible repeat
	replayed atomic.Bool     // a replay has come since this was last cleared
	nextSend time.Time       // by max_rate
}

func (b *Bridge) newLink(mqtt5 bool) *link {
	return &link{
		Bridge:  b,
		Conn:    mqttconn.New(context.Background(), b.options(mqtt5)),
		mqtt5:   mqtt5,
		gapTold: map[string]bool{},
		serving: make(chan struct{}),
		inbox:   inbox{arrivals: queue.New[arrival](maxUnacknowledged)},
	}
}

// runLink serves one connection, until that fails or stop ends.
func (b *Bridge) runLink(stop context.Context) error {
	l, err := b.dial(stop)
	if err != nil {
		return err
	}
	if send, receive, overlap := b.topics.overlap(); overlap && !l.mqtt5 {
		l.Close()
		b.login.only311 = false
		return fmt.Errorf("the far broker has no MQTT 5, and would return what is sent; "+
			"so send (%s) and receive (%s) must not overlap", send, receive)
	}
	b.changeState(func(s *wire.Bridge) {
		s.Protocol = protocolName(l.mqtt5)
		b.current = l
	})
	defer l.finish()
	return l.serve(stop)
}

func (l *link) serve(stop context.Context) error {
	plan := l.planSubscriptions()
	close(l.serving)

	active, quit := context.WithCancel(l.Context())
	defer quit()
	defer context.AfterFunc(stop, quit)()
	var workers sync.WaitGroup
	workers.Go(func() { l.failOn(active, l.send(active, plan.noEcho)) })
	workers.Go(func() { l.failOn(active, l.listen(active, plan)) })

	<-active.Done()
	defer time.AfterFunc(stopTimeout, func() { l.Fail(mqttconn.ErrUnanswered) }).Stop()
	workers.Wait()
	if l.Err() == nil {
		l.leave()
	}
	return l.Err()
}

// failOn ends the connection for a worker's error, unless it was asked to return.
func (l *link) failOn(active context.Context, err error) {
	if err != nil && active.Err() == nil {
		l.Fail(err)
	}
}

// leave hangs up politely. Without the round trip, DISCONNECT could overtake the acknowledgements.
func (l *link) leave() {
	l.inbox.close()
	if l.flushAcknowledgements() == nil && l.sendState(wire.Offline) == nil && l.Sync(l.topics.unused()) == nil {
		l.Disconnect()
	}
}

// finish closes the connection, and leaves the bridge ready for the next.
func (l *link) finish() {
	l.Close()
	_ = l.flushAcknowledgements() // for what it learns of messages that could not be stored
	inDoubt, complete := l.repeats.endConnection(2 * l.timing().DeadAfter)
	if far := l.farSession(); far != nil {
		left := *far
		left.InDoubt = inDoubt
		left.Closed = complete
		l.local.SetFarSession(&left)
		l.local.ForgetArrivals()
	}

	sent, confirmed := l.AtQoS0()
	l.changeState(func(*wire.Bridge) {
		l.current = nil
		l.sent.Add(confirmed)
		l.dropped.Add(sent - confirmed)
	})
	if sent > confirmed {
		l.log.Warn("a bridge may have lost messages at QoS 0 with its connection; min_qos: 1 prevents that",
			"messages", sent-confirmed)
	}
}

// sendState says on the far broker whether the link is up.
func (l *link) sendState(state string) error {
	topic := l.topics.remoteState()
	if topic == "" {
		return nil
	}
	answer := l.sendWithinTerms(mqttconn.Message{Topic: topic, Payload: []byte(state), QoS: 1, Retain: true})
	if err := l.Await(answer); err != nil {
		return err
	}
	if refusal := answer.Refusal(); refusal != nil {
		l.log.Error("the far broker refused a bridge's state_topic", "topic", topic, "reason", refusal)
	}
	return nil
}
