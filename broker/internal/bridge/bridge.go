// Package bridge carries messages between the embedded broker and another one.
//
// A bridge is the reader of a stored session here, and the client of a persistent
// session there. Either side forgets a QoS 1 message only once the other has it,
// so an outage loses none, and may repeat those that were on their way. The
// messages of a topic keep their order, and none returns to where it came from.
// A replay is told from a live message by the protocol, never by a pause.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// The bounds of the pause between two attempts to connect.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// A Bridge is safe for concurrent use.
type Bridge struct {
	// Changes must be told of the retained messages that are queued for the bridge.
	Changes *Changes

	config  config.Bridge
	topics  topics
	local   Local
	log     *slog.Logger
	stop    func()
	running sync.WaitGroup

	// What one connection leaves to the next.
	login       login
	suspects    suspects
	refusals    refusals
	repeats     repeats
	sessionLost bool // and the waits have yet to be told

	sent, received, dropped atomic.Int64

	catchUp  atomic.Pointer[func()]
	askedFor queue.Signal // catchUp

	mu      sync.Mutex
	state   wire.Bridge
	current *link // whose messages at QoS 0 are not yet in sent
}

// New returns a bridge that has yet to start.
func New(c config.Bridge, prefix wire.Prefix, local Local, log *slog.Logger) *Bridge {
	t := topics{service: prefix, config: c}
	return &Bridge{
		Changes:  newChanges(t),
		config:   c,
		topics:   t,
		local:    local,
		log:      log.With("bridge", c.Name),
		stop:     func() {},
		login:    login{clientID: c.ClientID},
		askedFor: queue.NewSignal(),
		state:    wire.Bridge{Name: c.Name, URL: c.URL, Since: time.Now().UTC(), Error: "connecting"},
	}
}

// Start returns without waiting for the far broker, and keeps connecting until Stop.
func (b *Bridge) Start() {
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	if far := b.local.FarSession(); far != nil && far.URL == b.config.URL {
		b.repeats.recall(slices.Concat(far.InDoubt, b.local.Arrivals()), far.Closed)
	}
	b.publishState(wire.Offline, Replayed) // a crash may have left it online
	b.running.Go(func() { b.stayConnected(ctx) })
}

// Stop gives what is on its way a moment to be acknowledged, and hangs up.
// After it, the bridge makes no call to its [Local]. It may be called again.
func (b *Bridge) Stop() {
	b.stop()
	b.running.Wait()
}

// CatchUp has done called once all that the far broker had by now has arrived. It
// does not wait. A later call, or the end of the connection, may take the place of that.
func (b *Bridge) CatchUp(done func()) {
	b.catchUp.Store(&done)
	b.askedFor.Raise()
}

// State says how the bridge is doing, but not what is queued. It never waits for the network.
func (b *Bridge) State() wire.Bridge {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.state
	s.Sent = b.sent.Load()
	s.Received = b.received.Load()
	s.Dropped = b.dropped.Load()
	if b.current != nil {
		_, confirmed := b.current.AtQoS0()
		s.Sent += confirmed
	}
	b.refusals.describe(&s)
	return s
}

func (b *Bridge) changeState(change func(*wire.Bridge)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.state)
}

// setConnected records a connection or, with an error, the lack of one.
func (b *Bridge) setConnected(err error) (changed bool) {
	b.changeState(func(s *wire.Bridge) {
		changed = s.Connected != (err == nil)
		s.Connected, s.Error = err == nil, ""
		if err != nil {
			s.Error = err.Error()
		}
		if changed {
			s.Since = time.Now().UTC()
		}
	})
	switch {
	case changed && err == nil:
		b.publishState(wire.Online, Live)
	case changed:
		b.publishState(wire.Offline, Live)
	}
	return changed
}

func (b *Bridge) publishState(state string, kind Kind) {
	if topic := b.config.StateTopic.Topic(); topic != "" {
		b.local.Publish(Message{Topic: topic, Payload: []byte(state), QoS: 1, Retain: true}, kind)
	}
}

func (b *Bridge) stayConnected(ctx context.Context) {
	defer b.setConnected(errors.New("stopped"))
	var reported string // so that a long outage is a few lines of log
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began, before := time.Now(), b.State()
		err := b.runLink(ctx)
		if ctx.Err() != nil {
			return
		}
		wasConnected := b.setConnected(err)
		switch cause := mqttconn.RootCause(err); {
		case wasConnected:
			reported = ""
			b.log.Error("a bridge lost its connection; messages for it are queued",
				"url", b.config.URL, "reason", err)
		case cause != reported:
			reported = cause
			b.log.Error("a bridge cannot connect; still trying", "url", b.config.URL, "reason", err)
		}
		after := b.State()
		progressed := after.Sent > before.Sent || after.Refused > before.Refused
		if progressed || wasConnected && time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		case <-ctx.Done():
			return
		}
	}
}
