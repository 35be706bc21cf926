package broker

// This file is for connections past limits.max_connections, which are kept just
// long enough to be told so. A few are at a time; the rest wait in the kernel's queue.

import (
	"context"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

const (
	// maxSpares is how many may be open at once.
	maxSpares = 64
	// sparePatience is how long one may take over its CONNECT while others wait.
	sparePatience = time.Second
)

type spares struct {
	mu   sync.Mutex
	open map[*spare]struct{}
	left queue.Signal // is raised when one has closed
}

type spare struct {
	since  time.Time
	cancel context.CancelFunc
}

// A place is what an accepted connection has while it is open.
type place struct {
	ctx    context.Context // ends its handshakes and its login
	excess bool
	leave  func()
}

// awaitPlace counts a connection in, as a spare if the broker is full. It reports
// false if the broker stops first.
func (s *server) awaitPlace() (place, bool) {
	for {
		if p, ok := s.takePlace(); ok {
			return p, true
		}
		select {
		case <-s.spares.left:
		case <-time.After(sparePatience / 10):
		case <-s.stopping.Done():
			return place{}, false
		}
	}
}

// takePlace ends the spares that have had their time, if it finds no place.
func (s *server) takePlace() (place, bool) {
	all := &s.spares
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case int(s.Stats.Connections.Load())-len(all.open) < s.limits().MaxConnections:
		s.Stats.Connections.Add(1)
		return place{ctx: s.stopping, leave: func() { s.Stats.Connections.Add(-1) }}, true
	case len(all.open) < maxSpares:
		ctx, cancel := context.WithCancel(s.stopping)
		added := &spare{time.Now(), cancel}
		all.open[added] = struct{}{}
		s.Stats.Connections.Add(1)
		return place{ctx: ctx, excess: true, leave: func() { s.removeSpare(added) }}, true
	}
	for slow := range all.open {
		if time.Since(slow.since) >= sparePatience {
			slow.cancel()
		}
	}
	s.Log.Warn("connections are waiting to be told that the broker already has limits.max_connections")
	return place{}, false
}

func (s *server) removeSpare(gone *spare) {
	gone.cancel()
	all := &s.spares
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, gone)
	s.Stats.Connections.Add(-1)
	all.left.Raise()
}

func newSpares() spares { return spares{open: map[*spare]struct{}{}, left: queue.NewSignal()} }
