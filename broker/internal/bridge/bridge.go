// Package bridge carries messages between the embedded broker and another one.
//
// A bridge is the reader of a stored session here, and the client of a persistent
// session there. Either side forgets a QoS 1 message only once the other has it,
// so an outage loses none, and may repeat those that were on their way. Messages
// keep their order, and none returns to where it came from.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// The bounds of the pause between two attempts to connect.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// A Message has its local topic. The bridge adds and strips remote_prefix.
type Message struct {
	Topic   string
	Payload []byte
	QoS     byte
	Retain  bool
}

// Local is the embedded broker, as one bridge sees it.
type Local interface {
	// Connect starts handing out the stored session's queue, unacknowledged
	// messages first. The queue of an earlier call has been closed.
	Connect() (Queue, error)
	// Publish takes what came from the far side, and never echoes it to this bridge.
	// Calls do not overlap, and may block. A replayed message is a retained one that
	// may be old. stored, unless it is nil, waits until the message is safe.
	Publish(m Message, replayed bool) (stored func() error)
	// Limits returns those in force.
	Limits() *limits.Limits
}

// A Queue is what waits to be sent.
type Queue interface {
	// Next waits for a message, of which at most 1,024 are unacknowledged. The
	// acknowledgements come in order, at any QoS, and before Close.
	Next(ctx context.Context) (m Message, ack func(), err error)
	Close()
}

// A State is how a bridge is doing.
type State struct {
	Connected      bool
	Since          time.Time // when Connected last changed
	Error          string    // why it is not connected
	Sent, Received int64
	Dropped        int64 // refused for good by the far side, or too large to receive
}

// A Bridge is safe for concurrent use.
type Bridge struct {
	config config.Bridge
	topics topics
	local  Local
	log    *slog.Logger
	stop   context.CancelFunc
	done   chan struct{}

	// What one connection leaves to the next.
	level      level
	refusals   refusals
	pastReplay bool // no replayed message can still be in the far session's queue

	sent, received, dropped atomic.Int64

	mu    sync.Mutex
	state State
}

// Start returns without waiting for the far broker, and keeps connecting until Stop.
func Start(c config.Bridge, prefix wire.Prefix, local Local, log *slog.Logger) *Bridge {
	ctx, stop := context.WithCancel(context.Background())
	b := &Bridge{
		config: c,
		topics: newTopics(c, prefix),
		local:  local,
		log:    log.With("bridge", c.Name),
		stop:   stop,
		done:   make(chan struct{}),
		state:  State{Since: time.Now(), Error: "connecting"},
	}
	go b.stayConnected(ctx)
	return b
}

// Stop gives what is on its way a moment to be acknowledged, and hangs up.
// After it, the bridge makes no call to its [Local]. It may be called again.
func (b *Bridge) Stop() {
	b.stop()
	<-b.done
}

// State never waits for the network.
func (b *Bridge) State() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.state
	s.Sent, s.Received, s.Dropped = b.sent.Load(), b.received.Load(), b.dropped.Load()
	return s
}

// setState records a connection or, with an error, the lack of one.
func (b *Bridge) setState(err error) (before State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before = b.state
	b.state.Connected, b.state.Error = err == nil, ""
	if err != nil {
		b.state.Error = err.Error()
	}
	if b.state.Connected != before.Connected {
		b.state.Since = time.Now()
	}
	return before
}

func (b *Bridge) stayConnected(ctx context.Context) {
	defer close(b.done)
	defer b.setState(errors.New("stopped"))
	var reported string // so that a long outage is a few lines of log
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began, sent := time.Now(), b.sent.Load()
		err := b.runLink(ctx)
		if ctx.Err() != nil {
			return
		}
		wasConnected := b.setState(err).Connected
		switch cause := mqttconn.RootCause(err); {
		case wasConnected:
			reported = ""
			b.log.Error("a bridge lost its connection; messages for it are queued",
				"url", b.config.URL, "reason", err)
		case cause != reported:
			reported = cause
			b.log.Error("a bridge cannot connect; still trying", "url", b.config.URL, "reason", err)
		}
		if b.sent.Load() > sent || wasConnected && time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		case <-ctx.Done():
			return
		}
	}
}
