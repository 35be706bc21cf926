package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxUnacknowledged keeps a burst of calls within MQTT's packet identifiers.
const maxUnacknowledged = 512

// A link is one MQTT connection to one run of the waiter. When either ends so
// does the link, and with it every wait on it that is not durable.
type link struct {
	*settings
	url     *url.URL       // of its broker
	conn    *mqttconn.Conn // outlasts ctx by the time that it takes to leave
	replyTo string         // shared by waits; each other request has a topic below it

	ctx context.Context
	end context.CancelCauseFunc

	online   chan struct{} // closed once the waiter says so
	presence wire.Presence // what it said then
	// signOfLife is when it last said so again, as it does while a slow link delays its replies.
	signOfLife atomic.Pointer[time.Time]

	window    chan struct{} // a slot per unacknowledged packet
	calls     atomic.Uint64
	unsettled atomic.Int64 // non-durable waits that the waiter may still hold

	mu     sync.Mutex
	routes map[route]func(payload []byte)
}

// A route is where replies come. Only those on a shared topic need the id.
type route struct{ topic, id string }

func newLink(ctx context.Context, s *settings, u *url.URL, name string) *link {
	l := &link{
		settings: s,
		url:      u,
		replyTo:  s.prefix.ReplyTopic(s.user, name),
		online:   make(chan struct{}),
		window:   make(chan struct{}, maxUnacknowledged),
		routes:   map[route]func([]byte){},
	}
	l.ctx, l.end = context.WithCancelCause(ctx)
	return l
}

var errNoAck = errors.New("the broker acknowledges nothing")

// lose ends a link whose connection has ended.
func (l *link) lose() {
	reason := l.conn.Err()
	if hangUp, ok := errors.AsType[mqttconn.HangUpError](reason); ok {
		reason = hangUp.Cause
	} else if errors.Is(reason, mqttconn.ErrUnanswered) { // whose text names a key of the service's
		reason = errNoAck
	}
	err := interrupted("the connection to %s was lost (%v)", l.url, reason)
	if l.Name != "" { // MQTT 3.1.1 does not say why a broker hangs up
		err = fmt.Errorf("%w; another process may have taken over as %s", err, l.Name)
	}
	l.end(err)
}

func (l *link) cancelTopic() string { return l.prefix.RequestTopic(wire.OpCancel, l.user) }

// cancelAll is the request that ends this link's non-durable waits.
func (l *link) cancelAll() []byte { return fields{"reply_to": quote(l.replyTo)}.encode() }

// listen hands a route's replies to handle, in order. It must not block.
func (l *link) listen(r route, handle func(payload []byte)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routes[r] = handle
	return func() { l.unlisten(r) }
}

func (l *link) unlisten(r route) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.routes, r)
}

func (l *link) receive(topic string, payload []byte) {
	if topic == l.prefix.StatusTopic() {
		l.notePresence(payload)
		return
	}
	if l.missedTakeover(payload) {
		l.end(interrupted("a standby has taken over from the waiter"))
		return
	}
	l.mu.Lock()
	handle := l.routes[route{topic: topic}]
	if handle == nil {
		handle = l.routes[route{topic, member(payload, "id").Content()}]
	}
	l.mu.Unlock()
	if handle != nil {
		handle(payload)
	}
}

// exchange sends a packet and waits for its acknowledgement. Packets leave in the
// order of the calls, even of those that gave up waiting. It ends a link that
// fails to carry the packet, and ends with the link.
func (l *link) exchange(ctx context.Context, send func(mqttconn.Sender) mqttconn.Pending) error {
	ctx, release := within(ctx, l.ctx)
	defer release()
	select {
	case l.window <- struct{}{}:
		defer func() { <-l.window }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	out := l.conn.Within(ctx)
	switch err := out.Await(send(out)); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	l.lose()
	return context.Cause(l.ctx)
}

func (l *link) publish(ctx context.Context, topic string, payload []byte, retain bool) error {
	return l.exchange(ctx, func(out mqttconn.Sender) mqttconn.Pending { return out.Publish(topic, 1, retain, payload) })
}

// subscriptionQoS is 0 on a cluster. At 1, NATS elects a leader for each filter, which
// stalls or refuses most connections for as long as one node is down.
func (s *settings) subscriptionQoS() byte {
	if len(s.brokers) > 1 {
		return 0
	}
	return 1
}

func (l *link) subscribe(ctx context.Context, topics ...string) error {
	var suback mqttconn.Pending
	err := l.exchange(ctx, func(out mqttconn.Sender) mqttconn.Pending {
		suback = out.Subscribe(l.subscriptionQoS(), topics...)
		return suback
	})
	if err != nil {
		return err
	}
	if refused := suback.Refused(); len(refused) > 0 {
		return reject(wire.NotAuthorized, "the broker refused a subscription to %s; "+
			"check the user name, the prefix and the broker's limits", refused[0])
	}
	return nil
}

// unsubscribe has no error to return, since a failure ends the link.
func (l *link) unsubscribe(topic string) {
	_ = l.exchange(l.ctx, func(out mqttconn.Sender) mqttconn.Pending { return out.Unsubscribe(topic) })
}
