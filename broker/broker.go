package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter"
)

// A Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	server *server
}

type server struct {
	service  *service.Service
	log      *slog.Logger
	stats    *stats.Stats
	engine   *mqtt.Server
	waiter   *waiter.Waiter
	instance string

	listeners     []net.Listener
	subscriptions subscriptions
	retained      retained
	queued        queued
	arriving      atomic.Int64 // bytes of large packets that are being read
	unflushed     unflushed
	scratch       [1024]byte // for a reply; the waiter sends one at a time

	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    map[*conn]struct{}
	sessions map[sessionKey]*session
}

// Start opens data_dir, resumes what it holds, and listens. cfg must come from
// [config.Load] or [config.Parse], and log must not be nil.
func Start(cfg *config.Config, log *slog.Logger) (*Broker, error) {
	shared := service.New(cfg, log)
	s := &server{
		service: shared, log: shared.Log, stats: shared.Stats, instance: rand.Text(),
		conns: map[*conn]struct{}{}, sessions: map[sessionKey]*session{},
	}
	err := errors.Join(s.startEngine(), s.listen(cfg.Listeners))
	if err == nil {
		err = shared.Start(s, s)
	}
	if err != nil {
		s.closeListeners()
		return nil, err
	}
	return &Broker{s}, nil
}

func (s *server) Restore(contents *store.Contents) error {
	s.waiter = s.service.Waiter
	s.restoreRetained(contents.Retained)
	return nil
}

func (s *server) Serve() {
	s.stopping, s.stop = context.WithCancel(context.Background())
	for i := range s.listeners {
		s.running.Go(func() { s.accept(i) })
	}
}

// Addrs returns where the broker listens, in the order of the configuration.
func (b *Broker) Addrs() []net.Addr {
	var addrs []net.Addr
	for _, l := range b.server.listeners {
		addrs = append(addrs, l.Addr())
	}
	return addrs
}

// Waiter returns the broker's waiter, for this module's own use.
func (b *Broker) Waiter() *waiter.Waiter { return b.server.waiter }

// Close interrupts the waits that are not durable, gives clients a moment to
// take what is queued for them, and stops. It publishes no wills.
func (b *Broker) Close() error { return b.server.service.Close() }

func (s *server) Stop() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.closeListeners()
	s.waiter.Suspend()
	s.awaitReaders()
	for _, c := range s.allConns() {
		c.kick(packets.ErrServerShuttingDown)
	}
	s.running.Wait()
	for _, session := range s.allSessions() {
		s.end(session, nil)
	}
}

// awaitReaders returns when connected clients have been sent all that is queued,
// have stopped taking it, or have had their time.
func (s *server) awaitReaders() {
	const patience, atMost = 500 * time.Millisecond, 5 * time.Second
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	sessions, start := s.allSessions(), time.Now()
	for before, progress := 0, start; time.Since(progress) < patience && time.Since(start) < atMost; <-tick.C {
		unsent := 0
		for _, session := range sessions {
			unsent += session.unsent()
		}
		if unsent == 0 {
			return
		}
		if unsent != before {
			before, progress = unsent, time.Now()
		}
	}
}

// after calls f on a goroutine that Close waits for, unless the broker is stopping by then.
func (s *server) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopping.Err() == nil {
			s.running.Go(func() { f(); s.Flush() })
		}
	})
}

func (s *server) limits() *limits.Limits { return &s.waiter.Settings().Limits }

func (s *server) allConns() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

func (s *server) allSessions() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.sessions))
}
