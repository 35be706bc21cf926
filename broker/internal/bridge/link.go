package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// stopTimeout is how long a bridge that stops waits for acknowledgements.
const stopTimeout = 2 * time.Second

// A level is what is known of whether the far broker takes a bridge's protocol level.
type level struct {
	accepted bool // at some time
	hangUps  int  // in a row, with no CONNACK
}

// isRefusal judges a failed login. Some brokers refuse a level by hanging up,
// but so does one that is going down.
func (l *level) isRefusal(err error) bool {
	if !errors.Is(err, mqttconn.ErrHungUp) {
		l.hangUps = 0
		return errors.Is(err, mqttconn.ErrLevel)
	}
	l.hangUps++
	return !l.accepted && l.hangUps > 1
}

// A link is a bridge's time on one connection.
type link struct {
	*Bridge
	*mqttconn.Conn
	plain    bool // the far broker takes it for an ordinary client
	replay   *replay
	serving  chan struct{} // closed once messages may be handled
	inbox    inbox
	idle     chan struct{} // closed once the queue has been found empty
	noteIdle func()
}

// runLink serves one connection, until that fails or stop ends.
func (b *Bridge) runLink(stop context.Context) error {
	l, err := b.dial(stop, true)
	switch {
	case err == nil:
		b.level = level{accepted: true}
	case b.level.isRefusal(err):
		l, err = b.dial(stop, false)
	}
	if err != nil {
		return err
	}
	return b.refusals.explain(l.serve(stop))
}

func (b *Bridge) newLink(asBridge bool) *link {
	c := b.config
	conn := mqttconn.New(context.Background(), mqttconn.Options{
		URL:        c.URL,
		TLS:        c.TLS,
		ClientID:   c.ClientID,
		Username:   c.Username,
		Password:   c.Password,
		Persistent: len(c.Receive) > 0,
		AsBridge:   asBridge,
		Limits:     b.local.Limits,
	})
	idle := make(chan struct{})
	return &link{
		Bridge:   b,
		Conn:     conn,
		plain:    !asBridge,
		replay:   newReplay(!asBridge, b.pastReplay),
		serving:  make(chan struct{}),
		inbox:    inbox{arrivals: queue.New[arrival](maxUnacknowledged)},
		idle:     idle,
		noteIdle: sync.OnceFunc(func() { close(idle) }),
	}
}

func (b *Bridge) dial(stop context.Context, asBridge bool) (*link, error) {
	l := b.newLink(asBridge)
	defer context.AfterFunc(stop, func() { l.Fail(stop.Err()) })()

	err := l.Connect(l.receive)
	send, receive, overlap := b.topics.overlap()
	switch {
	case errors.Is(err, mqttconn.ErrLogin):
		err = fmt.Errorf("%w; check the bridge's username and password_file", err)
	case err == nil && l.plain && overlap:
		err = fmt.Errorf("the far broker does not take bridges, and would return what is sent; "+
			"so send (%s) and receive (%s) must not overlap", send, receive)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *link) serve(stop context.Context) error {
	defer l.Close()
	unsent, err := l.local.Connect()
	if err != nil {
		return err
	}
	defer unsent.Close()
	close(l.serving)

	active, quit := context.WithCancel(l.Context())
	defer quit()
	defer context.AfterFunc(stop, quit)()
	var workers sync.WaitGroup
	workers.Go(func() { l.failOn(active, l.send(active, unsent)) })
	workers.Go(func() { l.failOn(active, l.acknowledge(active)) })

	<-active.Done()
	defer time.AfterFunc(stopTimeout, func() { l.Fail(mqttconn.ErrUnanswered) }).Stop()
	workers.Wait()
	if l.Err() == nil {
		l.inbox.close()
		// Without the round trip, DISCONNECT could overtake the acknowledgements.
		if l.flushAcknowledgements() == nil && l.Sync(l.topics.unused()) == nil {
			l.Disconnect()
		}
	}
	return l.Err()
}

// failOn ends the connection for a worker's error, unless it was asked to return.
func (l *link) failOn(active context.Context, err error) {
	if err != nil && active.Err() == nil {
		l.Fail(err)
	}
}
