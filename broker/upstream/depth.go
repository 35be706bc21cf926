package upstream

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

const (
	// defaultDepth is Mosquitto's max_queued_messages, unless that is set.
	defaultDepth = 1000
	// maxDepth is the most that can be tried with MQTT's packet identifiers.
	maxDepth = 60_000
	// Messages at QoS 0 queue up only once the sockets are full. These hold at
	// least so many bytes, over loopback and over a network.
	localSockets  = 2 << 20
	remoteSockets = 64 << 10
)

// queueDepth is what a session has found out about the broker's queue for a client.
type queueDepth struct {
	mu      sync.Mutex
	atLeast int64
	exact   bool
}

// mayHaveOverflowed reports whether a backlog at QoS 0 could have filled the
// broker's queue. The first that is long enough has the queue measured.
func (s *session) mayHaveOverflowed(backlog mqttconn.Position) bool {
	sockets, waiting := int64(remoteSockets), backlog.Messages+markEvery
	if s.IsLocal() {
		sockets = localSockets
	}
	if !s.countsMatches || waiting < defaultDepth || backlog.Bytes < sockets {
		return false
	}
	d := &s.depth
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.atLeast < min(waiting, maxDepth) && !d.exact {
		tried := min(max(2*d.atLeast, defaultDepth+markEvery), maxDepth)
		held, err := s.tryDepth(tried)
		if err != nil {
			s.log.Warn("cannot measure the upstream broker's queue", "reason", err)
			return true
		}
		d.atLeast, d.exact = held, held < tried
	}
	return d.exact && waiting >= d.atLeast
}

// tryDepth sends a second connection n messages before that acknowledges any,
// and returns how many of them the broker kept.
func (s *session) tryDepth(n int64) (int64, error) {
	c := s.newConn(s.Context(), newName(), 1, s.sideOptions(s.url))
	defer c.Disconnect()
	var (
		filler = c.loop + "/filler"
		held   atomic.Int64
		came   = make(chan mqttconn.Message, n)
	)
	err := c.connectAside(func(m mqttconn.Message) {
		if m.Topic == filler {
			held.Add(1)
		}
		select {
		case came <- m:
		case <-c.Context().Done():
		}
	})
	if err != nil {
		return 0, err
	}
	var last mqttconn.Pending
	for range n {
		last = c.Publish(filler, 1, false, nil)
	}
	if err := c.Await(last); err != nil {
		return 0, err
	}
	for acknowledged := 0; ; acknowledged++ {
		if acknowledged%markEvery == 0 { // until one finds room behind the fillers
			c.mark(func() {})
		}
		select {
		case m := <-came:
			if isMark(m.Topic) {
				return held.Load(), nil
			}
			m.Ack()
		case <-c.Context().Done():
			return 0, c.Err()
		}
	}
}
