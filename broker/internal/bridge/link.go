package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// farewell is how long a bridge that stops waits for acknowledgements.
const farewell = 2 * time.Second

// The protocol levels of MQTT 3.1.1. With the top bit, as Mosquitto's own bridge
// sets it, a broker returns nothing to its sender and keeps the retain flag.
const (
	plainLevel  = 4
	bridgeLevel = 0x84
)

// A level is what is known of whether the far broker takes bridgeLevel.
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
	plain    bool // it is at plainLevel
	replay   *replay
	serving  chan struct{} // closed once messages may be handled
	inbox    inbox
	idle     chan struct{} // closed once the queue has been found empty
	noteIdle func()
}

// runLink serves one connection, until that fails or stop ends.
func (b *Bridge) runLink(stop context.Context) error {
	l, err := b.dial(stop, bridgeLevel)
	switch {
	case err == nil:
		b.level = level{accepted: true}
	case b.level.isRefusal(err):
		l, err = b.dial(stop, plainLevel)
	}
	if err != nil {
		return err
	}
	return b.refusals.explain(l.serve(stop))
}

func (b *Bridge) dial(stop context.Context, protocolLevel uint) (*link, error) {
	c := b.config
	l := &link{Bridge: b, Conn: mqttconn.New(context.Background(), b.local.Limits), plain: protocolLevel == plainLevel}
	l.serving, l.idle = make(chan struct{}), make(chan struct{})
	l.replay, l.inbox.added = newReplay(l.plain, b.pastReplay), make(chan struct{}, 1)
	l.noteIdle = sync.OnceFunc(func() { close(l.idle) })
	options := mqtt.NewClientOptions().AddBroker(c.URL).SetProtocolVersion(protocolLevel).
		SetClientID(c.ClientID).SetUsername(c.Username).SetPassword(c.Password).SetTLSConfig(c.TLS).
		SetCleanSession(len(c.Receive) == 0)
	defer context.AfterFunc(stop, func() { l.Fail(stop.Err()) })()

	err := l.Connect(options, l.receive)
	send, receive, overlap := b.topics.overlap()
	switch {
	case errors.Is(err, mqttconn.ErrLogin):
		err = fmt.Errorf("%w; check the bridge's username and password_file", err)
	case err == nil && l.plain && overlap:
		err = fmt.Errorf("the far broker does not take bridges, and would return what is sent; so send (%s) and receive (%s) must not overlap", send, receive)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *link) serve(stop context.Context) error {
	defer l.Close()
	queue, err := l.local.Connect()
	if err != nil {
		return err
	}
	defer queue.Close()
	close(l.serving)

	active, quit := context.WithCancel(l.Context())
	defer quit()
	defer context.AfterFunc(stop, quit)()
	var workers sync.WaitGroup
	workers.Go(func() { l.failOn(active, l.send(active, queue)) })
	workers.Go(func() { l.failOn(active, l.acknowledge(active)) })

	<-active.Done()
	defer time.AfterFunc(farewell, func() { l.Fail(mqttconn.ErrUnanswered) }).Stop()
	workers.Wait()
	if l.Err() == nil {
		l.inbox.close()
		if l.flushAcknowledgements() == nil && l.Sync(l.topics.unused()) == nil { // or DISCONNECT could overtake them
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
