package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxUnacknowledged keeps a burst of calls within MQTT's packet identifiers.
const maxUnacknowledged = 512

// A link is one MQTT connection to one run of the waiter. When either ends so
// does the link, and with it every wait on it that is not durable.
type link struct {
	*settings
	mqtt    mqtt.Client
	replyTo string // shared by waits; each other request has a topic below it

	ctx    context.Context
	end    context.CancelCauseFunc
	hungUp context.Context // ends after ctx, and closes the socket
	hangUp context.CancelFunc

	online   chan struct{} // closed once the waiter says so
	presence wire.Presence // what it said then
	// signOfLife is when it last said so again, as it does while a slow link delays its replies.
	signOfLife atomic.Pointer[time.Time]

	window    chan struct{} // a slot per unacknowledged packet
	turn      chan struct{} // held while a packet is handed to paho
	calls     atomic.Uint64
	unsettled atomic.Int64 // non-durable waits that the waiter may still hold

	mu     sync.Mutex
	routes map[route]func(payload []byte)
}

// A route is where replies come. Only those on the shared topic need the id.
type route struct{ topic, id string }

func newLink(ctx context.Context, s *settings, name string) *link {
	l := &link{
		settings: s,
		replyTo:  s.prefix.ReplyTopic(s.user, name),
		online:   make(chan struct{}),
		window:   make(chan struct{}, maxUnacknowledged),
		turn:     make(chan struct{}, 1),
		routes:   map[route]func([]byte){},
	}
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.hungUp, l.hangUp = context.WithCancel(context.Background())
	return l
}

func (l *link) lose(reason error) {
	err := interrupted("the connection to %s was lost (%v)", l.url, reason)
	if l.Name != "" { // MQTT 3.1.1 does not say why a broker hangs up
		err = fmt.Errorf("%w; another process may have taken over as %s", err, l.Name)
	}
	l.end(err)
}

// cancelAll is the request that ends this link's non-durable waits.
func (l *link) cancelAll() []byte { return fields{"reply_to": quote(l.replyTo)}.encode() }

// listen hands a route's replies to handle, in order. It must not block.
func (l *link) listen(r route, handle func(payload []byte)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routes[r] = handle
	return func() { l.unlisten(r) }
}

// listenIfFree is listen for a route that may have a listener already.
func (l *link) listenIfFree(r route, handle func(payload []byte)) (stop func(), free bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.routes[r] != nil {
		return nil, false
	}
	l.routes[r] = handle
	return func() { l.unlisten(r) }, true
}

func (l *link) unlisten(r route) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.routes, r)
}

func (l *link) receive(topic string, payload []byte) {
	r := route{topic: topic}
	switch topic {
	case l.prefix.StatusTopic():
		l.notePresence(payload)
		return
	case l.replyTo:
		r.id = gjson.GetBytes(payload, "id").Str
	}
	l.mu.Lock()
	handle := l.routes[r]
	l.mu.Unlock()
	if handle != nil {
		handle(payload)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// do sends a packet and waits for its acknowledgement. Packets leave in the
// order of the calls, even of those that gave up. paho can block while it takes
// one, and knows no contexts; hence the goroutine. If the connection drops at
// that moment, paho keeps it for 30 seconds: one a link, and no caller waits.
func (l *link) do(ctx context.Context, send func() mqtt.Token) (mqtt.Token, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	taken := make(chan mqtt.Token, 1)
	go func() {
		taken <- send()
		<-l.turn
	}()
	select {
	case token := <-taken:
		select {
		case <-token.Done():
		case <-ctx.Done():
		}
		if isClosed(token.Done()) {
			return token, token.Error()
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

// exchange is do for an established link. It ends a link that fails to carry
// the packet, and ends with the link.
func (l *link) exchange(ctx context.Context, send func() mqtt.Token) (mqtt.Token, error) {
	ctx, release := within(ctx, l.ctx)
	defer release()
	select {
	case l.window <- struct{}{}:
		defer func() { <-l.window }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	timed, cancel := context.WithTimeoutCause(ctx, l.ack, errNoAck)
	defer cancel()
	token, err := l.do(timed, send)
	if err != nil && ctx.Err() == nil {
		l.lose(err)
		err = context.Cause(l.ctx)
	} else if err != nil {
		err = context.Cause(ctx)
	}
	return token, err
}

var errNoAck = errors.New("the broker acknowledges nothing")

func (l *link) publish(ctx context.Context, topic string, payload []byte, retain bool) error {
	_, err := l.exchange(ctx, func() mqtt.Token { return l.mqtt.Publish(topic, 1, retain, payload) })
	return err
}

func (l *link) subscribe(ctx context.Context, topics ...string) error {
	qos := map[string]byte{}
	for _, topic := range topics {
		qos[topic] = 1
	}
	token, err := l.exchange(ctx, func() mqtt.Token { return l.mqtt.SubscribeMultiple(qos, nil) })
	if err != nil {
		return err
	}
	const refused = 0x80 // which paho does not count as an error
	for _, topic := range topics {
		if token.(*mqtt.SubscribeToken).Result()[topic] >= refused {
			return reject(wire.NotAuthorized, "the broker refused a subscription to %s; check the user name, the prefix and the broker's limits", topic)
		}
	}
	return nil
}

func (l *link) unsubscribe(topic string) {
	_, _ = l.exchange(l.ctx, func() mqtt.Token { return l.mqtt.Unsubscribe(topic) }) // a failure ends the link
}
